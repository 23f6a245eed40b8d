import type { Adapter } from '../adapter.ts';
import { claude } from './claude/adapter.ts';
import { qoder } from './qoder/adapter.ts';
import { tuner } from './tuner/adapter.ts';

export const ADAPTERS: Record<string, Adapter> = { claude, qodercli: qoder, tuner };
