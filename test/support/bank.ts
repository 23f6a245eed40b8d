// A tiny agent that needs no build, and a bundle for it. Its accounts are a JSON file.
import { join } from 'node:path';
import { writeFiles } from './folders.ts';
import { Sandbox } from './sandbox.ts';

const AGENT = `
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

function run(name, { id, amount }) {
  const state = JSON.parse(readFileSync(process.env.BANK, 'utf8'));
  const account = state.accounts.find((each) => each.id === id);
  if (!account) return { error: 'declined: no such account' };
  if (name === 'balance') return { balance: account.balance };
  if (amount > account.balance) return { error: 'declined: too little money' };
  Object.assign(account, name === 'freeze' ? { frozen: true } : { balance: account.balance - amount }, { at: new Date() });
  writeFileSync(process.env.BANK, JSON.stringify(state));
  return { done: true }; /* tool */
}

const tools = ['balance', 'withdraw', 'freeze'].map((name) => ({ type: 'function', function: { name, parameters: {} } }));
createServer(async (request, response) => {
  const { messages } = await json(request);
  for (;;) {
    /* turn */
    const body = JSON.stringify({ model: 'gpt-4.1-mini', messages, tools });
    const answer = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', body });
    if (!answer.ok) return response.writeHead(500).end('no model');
    const { message } = (await answer.json()).choices[0];
    if (!message.tool_calls?.length /* leaves */) return response.end(JSON.stringify({ choices: [{ message }] }));
    messages.push(message);
    for (const { id, function: call } of message.tool_calls)
      messages.push({ role: 'tool', tool_call_id: id, content: JSON.stringify(run(call.name, JSON.parse(call.arguments))) });
  }
}).listen(process.env.PORT);
`;

const tool = (name: string) => ({ name, description: '', parameters: {}, entry: { mode: 'agent' } });
export const step = (name: string, input: object = {}, more = {}) => ({
  tool: name,
  arguments: { id: 'a', ...input },
  ...more,
});

export const CONTRACT = {
  format: 1,
  agent: 'bank',
  summary: 'Pays out.',
  interface: { kind: 'http', protocol: 'openai_chat', path: '/' },
  use_cases: ['withdraw'],
  tools: ['balance', 'withdraw', 'freeze'].map(tool),
  refusal_patterns: ['declined'],
};

export const WORLD = {
  format: 1,
  agent: { command: ['node', 'any-name.mjs'], env: { BANK: '{{STORE:bank}}' }, between_scenarios: 'keep' },
  stores: { bank: { kind: 'in_process', files: ['world/bank.json'] } },
  probes: [{ name: 'all', steps: [step('balance'), step('withdraw', { amount: 1 }), step('freeze')] }],
};

export const scenario = (name: string, more = {}) => ({
  format: 1,
  name,
  use_case: 'withdraw',
  tests: 'It looks, and pays 30.',
  user: { script: [`Pay me 30 for ${name}.`] },
  sub_goals: ['looked', 'paid'],
  expected: { balance: 70 },
  solution: [step('balance'), step('withdraw', { amount: 30, note: 'cash' }, { free: ['note'] })],
  ...more,
});

const CHECKS = {
  looked:
    "(_, calls) => calls.some((call) => call.tool === 'balance' && call.arguments.id === 'a') || 'it did not look'",
  paid: "(world, _, { balance }) => world.state('accounts')[0].balance === balance || 'the balance is wrong'",
  some_paid: "(world) => world.state('accounts')[0].balance < 100 || 'nothing was paid'",
  frozen: "(world) => world.state('accounts')[0].frozen === true || 'it is not frozen'",
  careless: "(_, calls) => calls.find((call) => call.tool === 'withdraw').arguments.amount === 30",
  always: '() => true',
};

export class Bank extends Sandbox {
  readonly bundle = join(this.root, 'bundle');
  readonly options = { repository: join(this.root, 'bank'), isConfined: true, allowedHosts: [], warn: () => {} };

  constructor(scenarios = [scenario('pay')]) {
    super();
    const judged = { name: 'polite', what: 'Manners', judged: 'Was it polite?' };
    this.edit().put({
      'contract.json': CONTRACT,
      'world.json': WORLD,
      'world/bank.json': { accounts: ['a', 'b'].map((id) => ({ id, balance: 100 })) },
      'sub_goals.json': {
        format: 1,
        sub_goals: [...Object.keys(CHECKS).map((name) => ({ name, what: name })), judged],
      },
      ...Object.fromEntries(
        Object.entries(CHECKS).map(([name, check]) => [`checks/${name}.mjs`, `export default ${check};\n`]),
      ),
      ...Object.fromEntries(scenarios.map((each) => [`scenarios/${each.name}.json`, each])),
    });
  }

  put(files: Record<string, string | object>) {
    const texts = Object.entries(files).map(([path, value]) => [
      path,
      typeof value === 'string' ? value : JSON.stringify(value),
    ]);
    writeFiles(this.bundle, Object.fromEntries(texts));
    return this;
  }

  /** Writes the agent, with one piece of its source replaced. */
  edit(from = '', to = '') {
    writeFiles(this.options.repository, { 'any-name.mjs': AGENT.replace(from, to) });
    return this;
  }

  harness(command: string, ...flags: string[]) {
    return this.json('harness', command, '--bundle', 'bundle', '--path', 'bank', ...flags);
  }
}
