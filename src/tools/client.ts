// What `tools/sandbox.py` runs. It forwards its arguments and prints the reply; the server does all the parsing.
import { request } from 'node:http';
import {
  type Failure,
  OUTCOME_UNKNOWN,
  type Reply,
  ROUTE,
  refuse,
  replyOf,
  SESSION_ENDED,
  TOKEN_VARIABLE,
  URL_VARIABLE,
} from './protocol.ts';

function print({ exit_code, stdout, stderr }: Reply): void {
  if (stdout) process.stdout.write(stdout);
  if (stderr) process.stderr.write(stderr);
  process.exitCode = exit_code;
}

function fail(kind: Omit<Failure, 'message'>, message: string): void {
  print(replyOf(refuse(75, { ...kind, message })));
}

function lose({ code, message }: NodeJS.ErrnoException): void {
  if (code === 'ECONNREFUSED') fail(SESSION_ENDED, `the Tool Runtime cannot be reached: ${message}`);
  else fail(OUTCOME_UNKNOWN, `the call broke off: ${message}`);
}

const url = process.env[URL_VARIABLE];
if (url) {
  const headers = { authorization: `Bearer ${process.env[TOKEN_VARIABLE]}` };
  request(url + ROUTE, { method: 'POST', headers, agent: false }, (response) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk));
    response.on('end', () => print(JSON.parse(Buffer.concat(chunks).toString())));
    response.on('error', lose);
  })
    .on('error', lose)
    .end(JSON.stringify({ argv: process.argv.slice(2) }));
} else {
  fail(SESSION_ENDED, `${URL_VARIABLE} is not set: the tools work only inside an Agent's Session`);
}
