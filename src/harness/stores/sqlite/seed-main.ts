// Runs the SQL on stdin in a database, and prints what is wrong with it.
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../../../system/errors.ts';
import { loadInto } from './build.ts';

const [path = '', name = ''] = process.argv.slice(2);
await loadInto(path, { name, bytes: await buffer(process.stdin) }).catch((error: unknown) => {
  process.stdout.write(messageOf(error));
  process.exitCode = 1;
});
