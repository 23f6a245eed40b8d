import { z } from 'zod';
import { Task } from './task.ts';

/** A task, with the Agent's own name for what it measures. That goes into the record, and changes nothing else. */
export const Order = Task.and(z.object({ label: z.string().optional() }));
export type Order = z.infer<typeof Order>;
