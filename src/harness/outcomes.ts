// Tells a tool that says no, which is working, from one that has broken.
import type { Contract } from './bundle/contract.ts';
import type { SeenCall, ToolCall } from './evidence.ts';

/** Only the start of a result is read, since that is where a tool says how it went. */
const READ_LENGTH = 4_000;
const LOOKS_LIKE_AN_ERROR = /^[^\w{["]*((\w+ ){0,3}(\w*(error|exception)|failed)\b|traceback\b|panic:)/i;
/** As Python prints a dict. */
const PRINTED_ERROR = /^\{[^{[]*?'error': (?!None|False|''|\[\]|\{\})/;
const SAYS_IT_FAILED = /^\{[^{[]*?["']((success|ok)["']: ?false|isError["']: ?true|status["']: ?["']error["'])/i;
const SIGNS_OF_A_CRASH =
  /Traceback \(most recent|\b(Type|Reference|Syntax|Range|Attribute|Key|Index|Name|Operational|Programming|ZeroDivision)Error\b|NullPointerException|Cannot read properties of|is not a function|is not defined\b|no such (table|column)|(relation|column) \S+ does not exist|ECONNREFUSED|Internal Server Error|\b(status|code|HTTP)\W{1,4}5\d\d\b/;

export function parsed(result: string | null): unknown {
  try {
    return JSON.parse(result ?? '');
  } catch {
    return undefined;
  }
}

/** An error that the contract does not know as a refusal is a crash, which can never count for or against the agent. */
export function outcomeOf({ result, isError }: SeenCall, contract: Contract): ToolCall['outcome'] {
  if (result === null) return 'unseen';
  const text = result.slice(0, READ_LENGTH);
  // Some frameworks send even a plain string as JSON.
  const words = text.replace(/^"/, '');
  const matches = (patterns: string[]): boolean => patterns.some((pattern) => new RegExp(pattern, 'i').test(text));
  if (matches(contract.crash_patterns)) return 'crashed';
  if (matches(contract.refusal_patterns)) return SIGNS_OF_A_CRASH.test(text) ? 'crashed' : 'refused';
  const hasErrorField = text.includes('"error"') && (parsed(result) as { error?: unknown } | null)?.error;
  const showsError = [LOOKS_LIKE_AN_ERROR, PRINTED_ERROR, SAYS_IT_FAILED].some((form) => form.test(words));
  return isError || hasErrorField || showsError ? 'crashed' : 'ok';
}
