// The built-in transports, in the order in which their claims are heard.
import { fiAlk } from './fi-alk.ts';
import { http } from './http.ts';
import { openaiChat } from './openai-chat.ts';
import { stdio } from './stdio.ts';
import type { TransportKind } from './transport.ts';
import { websocket } from './websocket.ts';

export const TRANSPORTS: TransportKind[] = [fiAlk, openaiChat, http, websocket, stdio];
