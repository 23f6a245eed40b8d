// What `tools/sandbox.py` runs. It forwards its arguments and prints the reply; the server does all the parsing.
import { callRuntime } from './call.ts';

void callRuntime({ argv: process.argv.slice(2) }).then(({ exit_code, stdout, stderr }) => {
  if (stdout) process.stdout.write(stdout);
  if (stderr) process.stderr.write(stderr);
  process.exitCode = exit_code;
});
