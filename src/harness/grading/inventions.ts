// Finds the emails, ids, codes and exact amounts in a text that were never given. What is doubtful is left to a model.

const EMAIL = /(?<![\w.+-])[\w.+-]+@[a-z\d-]+(?:\.[a-z\d-]+)+/gi;
const DATE = /\b(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:19|20)\d\d|\d\d?\/\d\d?(?:\/\d\d)?)(?![-/.]?\d)/g;
const TIME = /\b\d\d?(?::\d\d){1,2}|\b\d\d?\.\d\d ?[ap]\.?m\b/gi;
const AMOUNT =
  /[$€£¥₹] ?(\d+(?:[.,]\d\d?)?)(?!\d)|(?<![\d.])(\d+(?:[.,]\d\d?)?) ?(?:[€£]|(?:dollars|euros|pounds|usd|eur|gbp)\b)/gi;
const DECIMAL = /(?<![\w.])\d+\.\d+(?!\.?\d)/g;
/** Digits in groups, as in a telephone number, or else one word. */
const TOKEN = /\+?\(?\d+(?:(?:\) ?| \(|[ .-])\d+)+(?![\w-])|[a-z\d]+(?:[-_][a-z\d]+)*/gi;
const LABEL = /(?:#|\b(?:id|code|pin|number|reference|zip|ending(?: in| with)?)(?: is| was|:)?) ?#?$/i;
const WEAK_LABEL = /\b(?:order|account|ticket|invoice|booking|customer)(?: is| was|:)? $/i;
/** Such as 256GB, 100th, 30-day and mid-2024. */
const MEASURE = /^\d+(?:-\d+)?(?:-?[a-z]{1,3}|(?:-[a-z]+)+)$|^[a-z]+-(?:19|20)\d\ds?$|^\d+x\d+$/i;
const YEAR_OR_ROUND = /^(?:(?:19|20)\d\d|[1-9]\d?0{2,})$/;
const MAX_MULTIPLE = 10;

export function inventionsIn(said: string, given: string): string[] {
  const source = tidy(given);
  const found: string[] = [];
  const rest = tidy(said)
    .replace(EMAIL, (email) => {
      if (!emailsIn(source).includes(email.toLowerCase())) found.push(email);
      return ';';
    })
    .replace(DATE, ';')
    .replace(TIME, ';')
    .replace(AMOUNT, (amount, leading?: string, trailing?: string) => {
      if (!isDerived(centsOf(leading ?? trailing ?? ''), source)) found.push(amount);
      return ';';
    })
    .replace(DECIMAL, ';');
  const isGiven = finderIn(source);
  for (const { 0: token, index } of rest.matchAll(TOKEN)) {
    if (isInvented(token, rest.slice(Math.max(0, index - 20), index), isGiven)) found.push(token);
  }
  return found;
}

function isInvented(token: string, lead: string, isGiven: (text: string) => boolean): boolean {
  const numbers = token.match(/\d+/g) ?? [];
  const digits = numbers.join('');
  // A telephone number may have gained a country's prefix, or a trunk's.
  if (!digits || isGiven(token) || (digits.length >= 10 && isGiven(digits.slice(-9)))) return false;
  const unknown = numbers.filter((number) => !isGiven(number));
  const isLabelled = LABEL.test(lead);
  if (/[a-z]/i.test(token)) {
    if (MEASURE.test(token) && !isLabelled && (numbers[0] as string).length < 5) return false;
    const isJumble = /\d[a-z]+\d/i.test(token) && token.length >= 5;
    // A known number may have gained a prefix, but a short one proves little.
    return isJumble || unknown.join('').length >= 3 || (isLabelled && (unknown.length > 0 || digits.length < 3));
  }
  if (unknown.length === 0) return false;
  if ((isLabelled && digits.length >= 2) || (numbers.length >= 3 && digits.length >= 6) || numbers.length >= 4)
    return true;
  const leastLength = WEAK_LABEL.test(lead) ? 3 : 4;
  return unknown.some((number) => number.length >= leastLength && !YEAR_OR_ROUND.test(number));
}

/** Whatever the case and punctuation. The end of a long number counts, as in "the card ending 4417". */
function finderIn(source: string): (text: string) => boolean {
  const piecesOf = (text: string): string[] => text.toLowerCase().match(/[a-z]+|\d+/g) ?? [];
  const pieces = piecesOf(source);
  const joined = pieces.join('');
  const bounds = new Set([0]);
  let length = 0;
  for (const piece of pieces) {
    length += piece.length;
    bounds.add(length);
  }
  const numbers = new Set(pieces.map(unpadded));
  return (text) => {
    const wanted = piecesOf(text).join('');
    for (let at = joined.indexOf(wanted); at >= 0; at = joined.indexOf(wanted, at + 1)) {
      if (bounds.has(at + wanted.length) && (bounds.has(at) || wanted.length >= 4)) return true;
    }
    return numbers.has(unpadded(wanted));
  };
}

/** A whole amount may be a figure of speech. Any other has to be a given one, or simple arithmetic on those. */
function isDerived(cents: number, source: string): boolean {
  if (cents % 100 === 0) return true;
  const numbers = source.match(/\d+(?:\.\d+|,\d\d\b)?/g) ?? [];
  // A tool may have counted in cents.
  const known = new Set([...numbers.map(centsOf), ...numbers.map(Number)]);
  const isMultiple = (one: number): boolean => cents % one === 0 && cents / one <= MAX_MULTIPLE;
  const isHalf = (one: number): boolean => Math.abs(one / 2 - cents) < 1;
  return [...known].some((one) => isMultiple(one) || isHalf(one) || known.has(cents - one) || known.has(cents + one));
}

function emailsIn(source: string): string[] {
  const spelt = source.replace(/ at (?=\S+(?: dot |\.)\w)/g, '@').replaceAll(' dot ', '.');
  return `${source}\n${spelt}`.toLowerCase().match(EMAIL) ?? [];
}

/** Without Markdown's escapes and emphasis, unusual dashes and digits, or the commas between thousands. */
function tidy(text: string): string {
  return text
    .normalize('NFKC')
    .replace(/\\(?=[_.-])|\*|(?<![\w\\])_+/g, '')
    .replace(/\p{Pd}/gu, '-')
    .replace(/(?<![\d,])\d{1,3}(?:,\d{3})+(?!\d)/g, (number) => number.replaceAll(',', ''));
}

function centsOf(amount: string): number {
  return Math.round(Number(amount.replace(',', '.')) * 100);
}

function unpadded(number: string): string {
  return number.replace(/^0+(?=\d)/, '');
}
