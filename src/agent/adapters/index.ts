import type { Adapter } from '../adapter.ts';
import { claude } from './claude/adapter.ts';
import { tuner } from './tuner/adapter.ts';

export const ADAPTERS: Record<string, Adapter> = { claude, tuner };
