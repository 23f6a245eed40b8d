// What `tools/sandbox.py` runs. It forwards its arguments and prints the reply; the server does all the parsing.
import { request } from 'node:http';
import { failureReply, type Reply, ROUTE, TOKEN_VARIABLE, URL_VARIABLE } from './protocol.ts';

function print({ exit_code, stdout, stderr }: Reply): void {
  if (stdout) process.stdout.write(stdout);
  if (stderr) process.stderr.write(stderr);
  process.exitCode = exit_code;
}

function fail(message: string): void {
  print(failureReply(75, { code: 'session_unavailable', message, nextAction: 'End your turn.' }));
}

const url = process.env[URL_VARIABLE];
if (url) {
  const headers = { authorization: `Bearer ${process.env[TOKEN_VARIABLE]}` };
  request(url + ROUTE, { method: 'POST', headers, agent: false }, (response) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk));
    response.on('end', () => print(JSON.parse(Buffer.concat(chunks).toString())));
    response.on('error', (error) => fail(`the reply broke off: ${error.message}`));
  })
    .on('error', (error) => fail(`the Tool Runtime cannot be reached: ${error.message}`))
    .end(JSON.stringify({ argv: process.argv.slice(2) }));
} else {
  fail(`${URL_VARIABLE} is not set: the tools work only inside an Agent's Session`);
}
