import { claude } from './claude.ts';
import { codex } from './codex.ts';
import { pi } from './pi.ts';

export const DIALECTS = [claude, codex, pi];
