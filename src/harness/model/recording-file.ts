// A recording on disk: a header, and then a line for each exchange. docs/harness/recordings.md describes it.
import { readFileSync, statSync } from 'node:fs';
import { codeOf, InputError, messageOf } from '../../system/errors.ts';
import { decodeText, replaceFile } from '../../system/files.ts';
import { isRow, type Row } from '../evidence.ts';
import type { Speaker } from './chat.ts';
import { type Edit, edited, editsBetween, sizeOf } from './edits.ts';
import { apiNamed } from './routes.ts';

export type Label = 'live' | 'script';
export type Exchange = { speaker: Speaker; route: string; request: Row; status: number; response: unknown };
export type Recorded = Exchange & { line: number };

const FORMAT = 1;
const MAX_BYTES = 256 * 2 ** 20;
/** How many of a speaker's earlier requests are tried as the one to follow. */
const MAX_BASES = 8;
const SPEAKERS: unknown[] = ['agent', 'user', 'judge'];

export async function writeRecording(path: string, label: Label, exchanges: Exchange[]): Promise<void> {
  const lines = exchanges.map(({ speaker, route, status, response }, index) => ({
    speaker,
    route,
    ...shortestForm(exchanges, index),
    ...(status !== 200 && { status }),
    response,
  }));
  const text = [{ format: FORMAT, model: label }, ...lines].map((line) => `${JSON.stringify(line)}\n`).join('');
  if (Buffer.byteLength(text) > MAX_BYTES)
    throw new InputError(`The recording ${path} would exceed the limit of 256 MiB`);
  await replaceFile(path, text);
}

/** Null if there is no such file. */
export async function readRecording(path: string): Promise<{ label: Label; exchanges: Recorded[] } | null> {
  const text = textIn(path);
  if (text === null) return null;
  let label: Label | undefined;
  const exchanges: Recorded[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    if (!line.trim()) continue;
    try {
      const fields: unknown = JSON.parse(line);
      if (!isRow(fields)) throw new Error('it is not a JSON object');
      if (label) exchanges.push(exchangeIn(fields, exchanges, index + 1));
      else label = labelIn(fields);
    } catch (error) {
      throw new InputError(`The recording ${path} cannot be used, at line ${index + 1}: ${messageOf(error)}`);
    }
  }
  if (!label) throw new InputError(`The recording ${path} is empty`);
  return { label, exchanges };
}

function textIn(path: string): string | null {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_BYTES) throw new Error('it is larger than the limit of 256 MiB');
    return decodeText(readFileSync(path));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw new InputError(`The recording ${path} cannot be read: ${codeOf(error) ?? messageOf(error)}`);
  }
}

function shortestForm(exchanges: Exchange[], index: number): Row {
  const { speaker, route, request } = exchanges[index] as Exchange;
  let shortest: Row = { request };
  let least = sizeOf(shortest);
  for (let back = 1, tried = 0; back <= index && tried < MAX_BASES; back++) {
    const base = exchanges[index - back] as Exchange;
    if (base.speaker !== speaker || base.route !== route) continue;
    tried++;
    const form = { follows: back, edits: editsBetween(base.request, request) };
    const size = sizeOf(form);
    if (size < least) [shortest, least] = [form, size];
    // The latest request that this one only adds to is the one that it continues.
    if (form.edits.every(({ add, cut }) => add && !cut)) break;
  }
  return shortest;
}

function labelIn({ format, model }: Row): Label {
  if (typeof format === 'number' && format > FORMAT) throw new Error(`its format, ${format}, needs a newer Assay`);
  if (format === FORMAT && (model === 'live' || model === 'script')) return model;
  throw new Error('it must begin with {"format":1,"model":"live"} or {"format":1,"model":"script"}');
}

function exchangeIn(fields: Row, earlier: Recorded[], line: number): Recorded {
  const { speaker, route, status = 200, response } = fields;
  if (!SPEAKERS.includes(speaker)) throw new Error('"speaker" must be agent, user or judge');
  if (typeof route !== 'string') throw new Error('"route" is missing');
  if (!isCount(status) || (status !== 200 && (status < 400 || status > 599)))
    throw new Error('"status" must be 200, or 400 to 599');
  if (!isRow(response) || (status === 200 && apiNamed(route)?.isResponse(response) === false))
    throw new Error(`"response" is not one of ${route}`);
  const request = fields.request ?? followingRequest(fields, earlier);
  if (!isRow(request)) throw new Error('"request" must be an object');
  return { speaker: speaker as Speaker, route, request, status, response, line };
}

function followingRequest({ follows, edits }: Row, earlier: Recorded[]): unknown {
  const base = isCount(follows) ? earlier[earlier.length - follows] : undefined;
  if (!base) throw new Error('it has no "request", and "follows" names no earlier exchange');
  if (!Array.isArray(edits) || !edits.every(isEdit)) throw new Error('"edits" must be a list of edits');
  return edits.reduce<unknown>((request, edit) => edited(request, edit), base.request);
}

function isEdit(value: unknown): value is Edit {
  return isRow(value) && Array.isArray(value.at) && isCount(value.from ?? 0) && isCount(value.cut ?? 0);
}

function isCount(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0;
}
