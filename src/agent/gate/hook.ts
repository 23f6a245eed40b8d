// What an agent runs before each tool call. It asks the Session's gate, and denies the call if it gets no decision.
import { buffer } from 'node:stream/consumers';
import { post } from '../../system/post.ts';
import { denying, GATE_PASS_VARIABLE, GATE_URL_VARIABLE } from './protocol.ts';

buffer(process.stdin)
  .then((call) => post(process.env[GATE_URL_VARIABLE] ?? '', process.env[GATE_PASS_VARIABLE], call))
  .then((decision) => JSON.parse(decision))
  .catch(() => denying('Assay cannot be asked whether this call is granted. End your turn.'))
  .then((decision) => console.log(JSON.stringify(decision)));
