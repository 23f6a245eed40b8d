import type { Status, Summary } from '../receipt.ts';
import { escapeOf } from './record.ts';

/** XML 1.0 cannot hold most of these even as references, so they are spelt out. */
const UNWRITABLE = /(?![\t\n\r])[\p{Cc}\p{Cs}\ufffe\uffff]/gu;

/** A failed scenario is a `failure`, and an unverified one an `error`. */
export function junitOf(suite: string, summaries: Summary[]): string {
  const count = (wanted: Status): number => summaries.filter(({ status }) => status === wanted).length;
  const totals = attributes({
    name: suite,
    tests: summaries.length,
    failures: count('failed'),
    errors: count('unverified'),
    time: seconds(summaries.reduce((total, { duration_ms }) => total + duration_ms, 0)),
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${totals}>`,
    `  <testsuite ${totals} skipped="0">`,
    ...summaries.map((summary) => caseOf(suite, summary)),
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n');
}

function caseOf(suite: string, summary: Summary): string {
  const { scenario, status, model, sub_goals, failure, duration_ms, passed, failed, unverified } = summary;
  const opening = `    <testcase ${attributes({ name: scenario, classname: suite, time: seconds(duration_ms) })}`;
  if (status === 'passed') return `${opening}/>`;
  const goals = (wanted: boolean | null, words: string): string[] =>
    sub_goals.filter(({ held }) => held === wanted).map(({ name, reason }) => `${name} ${words}: ${reason}`);
  const causes = [
    ...goals(false, 'did not hold'),
    ...(failure ? [`${failure.code} (${failure.owner}): ${failure.message}`] : []),
    ...goals(null, 'is not established'),
  ];
  const tag = status === 'failed' ? 'failure' : 'error';
  const heading = attributes({ message: causes[0] ?? status, type: failure?.code ?? status });
  const trials = `Trials (${model}): ${passed} passed, ${failed} failed, ${unverified} unverified`;
  return `${opening}>\n      <${tag} ${heading}>${[...causes, trials].map(escaped).join('\n')}</${tag}>\n    </testcase>`;
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}="${escaped(String(value))}"`)
    .join(' ');
}

function escaped(text: string): string {
  return text.replace(UNWRITABLE, escapeOf).replace(/[&<>"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function seconds(milliseconds: number): string {
  return (milliseconds / 1_000).toFixed(3);
}
