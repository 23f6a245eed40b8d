// One templated HTTP request.
import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import { Fields } from '../bundle/contract.ts';
import type { HttpCall } from '../world/world.ts';
import { eventOf, eventsOf, type Format, joined, textOf } from './events.ts';
import { Headers, type HttpClient, Path } from './http-client.ts';
import { malformed } from './limits.ts';
import { Captures, capture, Gatherer, type Reading } from './reply.ts';
import { asText, fill, fillText } from './template.ts';

export const Step = z.strictObject({
  method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']))
    .default('POST'),
  path: Path,
  headers: Headers,
  body: z.json().optional(),
  form: Fields.optional(),
  capture: Captures,
});
export type Step = z.infer<typeof Step>;

export const ONE_BODY = 'a request has "body" or "form", not both';
export const hasOneBody = ({ body, form }: Step): boolean => body === undefined || form === undefined;
export const Steps = z.array(Step.refine(hasOneBody, ONE_BODY)).default([]);

type Known = Map<string, unknown>;

export function capturedBy(steps: { capture: Captures }[]): string[] {
  return steps.flatMap((step) => Object.keys(step.capture));
}

/** Through a Buffer, since half of a surrogate pair has no encoding. */
function percentEncode(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString());
}

export function fillAddress(
  { path, headers }: Pick<Step, 'path' | 'headers'>,
  values: Known,
): Pick<Step, 'path' | 'headers'> {
  const inHeader = (text: string): string => text.replace(/[^ -~]+/g, percentEncode);
  const filled = Object.entries(headers).map(([name, value]) => [name, fillText(value, values, inHeader)]);
  return { path: fillText(path, values, percentEncode), headers: Object.fromEntries(filled) };
}

function fillStep(step: Step, values: Known): Omit<HttpCall, 'signal'> {
  const { path, headers } = fillAddress(step, values);
  const sending = (type: string, body: string): Omit<HttpCall, 'signal'> => {
    return { method: step.method, path, headers: { 'content-type': type, ...headers }, body };
  };
  if (step.form) {
    const fields = Object.entries(fill(step.form, values) as object).filter(([, value]) => value !== undefined);
    const form = new URLSearchParams(fields.map(([name, value]): [string, string] => [name, asText(value)]));
    return sending('application/x-www-form-urlencoded', form.toString());
  }
  if (step.body === undefined) return { method: step.method, path, headers };
  const isPlain = typeof step.body === 'string' && !headers['content-type']?.includes('json');
  if (isPlain) return sending('text/plain; charset=utf-8', fillText(step.body as string, values));
  return sending('application/json', JSON.stringify(fill(step.body, values)));
}

function captureHeaders({ headers }: IncomingMessage, captures: Captures, values: Known): void {
  for (const { header } of Object.values(captures)) {
    if (header && headers[header]) capture(eventOf(String(headers[header])), captures, values, header);
  }
}

/** For requests that are made for their effect. Each value that they are to capture must be there. */
export async function runSteps(client: HttpClient, steps: Step[], values: Known): Promise<void> {
  for (const step of steps) {
    const read = async (response: IncomingMessage): Promise<void> => {
      const found: Known = new Map();
      const body = await joined(textOf(response));
      captureHeaders(response, step.capture, found);
      capture(eventOf(body), step.capture, found);
      for (const name of Object.keys(step.capture)) {
        if (!found.has(name)) throw malformed(`to ${step.method} ${step.path} has no value for "${name}"`, body);
        values.set(name, found.get(name));
      }
    };
    await client.send(fillStep(step, values), read, { mayRedirect: true });
  }
}

export function askFor(
  client: HttpClient,
  step: Step,
  reading: Reading & { format: Format },
  values: Known,
): Promise<string> {
  const gatherer = new Gatherer(reading);
  const read = async (response: IncomingMessage): Promise<string> => {
    captureHeaders(response, step.capture, values);
    for await (const event of eventsOf(textOf(response), reading.format)) {
      capture(event, step.capture, values);
      if (gatherer.add(event)) break;
    }
    return gatherer.text();
  };
  return client.send(fillStep(step, values), read, { hint: () => gatherer.hint() });
}
