import type { Adapter } from '../adapter.ts';
import { claude } from './claude/adapter.ts';
import { codex } from './codex/adapter.ts';
import { pi } from './pi/adapter.ts';
import { qoder } from './qoder/adapter.ts';
import { tuner } from './tuner/adapter.ts';

export const ADAPTERS: Record<string, Adapter> = { claude, codex, pi, qodercli: qoder, tuner };
