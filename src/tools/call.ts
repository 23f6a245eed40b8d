// The Agent's end of a call to the Tool Runtime.
import { post } from '../system/post.ts';
import {
  type Failure,
  OUTCOME_UNKNOWN,
  type Reply,
  type Request,
  ROUTE,
  refuse,
  replyOf,
  SESSION_ENDED,
  TOKEN_VARIABLE,
  URL_VARIABLE,
} from './protocol.ts';

export async function callRuntime(request: Request): Promise<Reply> {
  const url = process.env[URL_VARIABLE];
  if (!url) return failure(SESSION_ENDED, `${URL_VARIABLE} is not set: the tools work only inside an Agent's Session`);
  try {
    return JSON.parse(await post(url + ROUTE, process.env[TOKEN_VARIABLE], JSON.stringify(request)));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ECONNREFUSED') return failure(SESSION_ENDED, `the Tool Runtime cannot be reached: ${message}`);
    return failure(OUTCOME_UNKNOWN, `the call broke off: ${message}`);
  }
}

function failure(kind: Omit<Failure, 'message'>, message: string): Reply {
  return replyOf(refuse(75, { ...kind, message }));
}
