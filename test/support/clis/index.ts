import { claude } from './claude.ts';

export const DIALECTS = [claude];
