// Runs SQL as psql would, and leaves out what in a dump belongs to the server that it came from.
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import { loading } from '../seeds.ts';

/** `rows` follow a COPY. */
export type Statement = { sql: string; line: number; rows?: string };

const TOKEN = new RegExp(
  [
    /--.*|\/\*[\s\S]*?\*\/|\s+/,
    /\\.*/,
    /[eE]'[^'\\]*(?:(?:\\[\s\S]|'')[^'\\]*)*'|'[^']*'|"[^"]*"/,
    /(\$(?:[\p{L}_][\p{L}\d_]*)?\$)[\s\S]*?\1/u,
    /[\p{L}_][\p{L}\d_$]*|[\s\S]/u,
  ]
    .map(({ source }) => source)
    .join('|'),
  'uy',
);

const OF_ANOTHER_SERVER = [
  /^(GRANT|REVOKE|ALTER\s+DEFAULT\s+PRIVILEGES|COMMENT\s+ON\s+(EXTENSION|DATABASE))\b/i,
  /^(CREATE|ALTER|DROP)\s+(DATABASE|ROLE|USER|PUBLICATION|SUBSCRIPTION)\b/i,
  /^ALTER\b.*\sOWNER\s+TO\s+("[^"]+"|\w+)\s*;?$/is,
  /^SET\s+(SESSION\s+AUTHORIZATION|ROLE|\w*_timeout|default_with_oids|default_tablespace|client_encoding)\b/i,
];
/** A dump made with --clean drops what a new database does not have, and some create what it does. */
const MAY_FAIL = /^(DROP\b|ALTER\s+TABLE\b.*\bDROP\s+(CONSTRAINT|DEFAULT)\b|CREATE\s+SCHEMA\s+"?public\b)/is;
const MISSING_OR_PRESENT = ['42P01', '42704', '42883', '3F000', '42P06'];
const MAY_REFUSE_EXTENSION = /^DROP\s+EXTENSION\b/i;

export function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  const tokens = new RegExp(TOKEN);
  let [start, depth, counted, line] = [-1, 0, 0, 1];
  let [previous, isInBody] = ['', false];
  const finish = (end: number): Statement => {
    line += text.slice(counted, start).split('\n').length - 1;
    const statement = { sql: text.slice(start, end), line };
    [counted, start, depth, isInBody] = [start, -1, 0, false];
    statements.push(statement);
    return statement;
  };

  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const [token] = match;
    // Blanks, comments and psql's own commands.
    if (/^(\s|--|\/\*|\\)/.test(token)) continue;
    if (start < 0) start = match.index;
    const word = token.length <= 6 ? token.toUpperCase() : '';
    const opensBody = previous === 'BEGIN' && word === 'ATOMIC';
    isInBody ||= opensBody;
    if (word === '(' || opensBody || (isInBody && word === 'CASE')) depth++;
    if (word === ')' || (isInBody && word === 'END')) depth--;
    previous = word;
    if (word !== ';' || depth > 0) continue;

    const statement = finish(tokens.lastIndex);
    if (!/^COPY\b.*\bFROM\s+STDIN\b/is.test(statement.sql)) continue;
    const rows = /[^\n]*\n([\s\S]*?)(?:(?<=\n)\\\.\r?(?:\n|$)|$)/y;
    rows.lastIndex = tokens.lastIndex;
    const found = rows.exec(text);
    statement.rows = found?.[1] ?? '';
    if (found) tokens.lastIndex = rows.lastIndex;
  }
  if (start >= 0) finish(text.length);
  return statements.filter(({ sql }) => !OF_ANOTHER_SERVER.some((pattern) => pattern.test(sql)));
}

/** Throws InputError with the file's name and the line. */
export async function runScript(client: pg.Client, name: string, statements: Statement[]): Promise<void> {
  for (const statement of statements) await loading(`${name}, line ${statement.line}`, () => run(client, statement));
}

async function run(client: pg.Client, { sql, rows }: Statement): Promise<void> {
  if (rows !== undefined) return pipeline(Readable.from([Buffer.from(rows)]), client.query(copyFrom(sql)));
  await client.query(sql).catch((error: pg.DatabaseError) => {
    const isHarmless = MAY_FAIL.test(sql) && MISSING_OR_PRESENT.includes(error.code ?? '');
    if (!isHarmless && !MAY_REFUSE_EXTENSION.test(sql)) throw error;
  });
}
