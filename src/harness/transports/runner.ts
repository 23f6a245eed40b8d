// One call through a written runner. The runner drives; we play the user and keep the transcript.
import type { Row } from '../evidence.ts';
import { Fault } from '../fault.ts';
import type { AgentAccess } from '../world/world.ts';
import { noTurns } from './conversation.ts';
import { unlessAborted } from './limits.ts';
import { type Requirement, type Returned, requireEvidence, transcriptOf } from './outcome.ts';
import { brokenRunner, hostCommand, type Runner, RunnerProcess } from './runner-process.ts';
import type { CallRequest, Transport } from './transport.ts';

/** Lets a runner that times the agent itself be the first to say so. */
const GRACE_MS = 1_000;

type Served = Returned & { isCutShort: boolean };

export function callThrough(runner: Runner, options: Row, requires: Requirement[]): Transport['call'] {
  const idle = new WeakMap<AgentAccess, RunnerProcess>();

  return async (request) => {
    const { agent, signal, thread, scenario, turnTimeoutMs } = request;
    signal.throwIfAborted();
    const kept = idle.get(agent);
    idle.delete(agent);
    const host = kept?.child.isAlive ? kept : new RunnerProcess(await agent.run(hostCommand(runner, '{{FILES}}')));
    let returned: Served;
    try {
      if (host !== kept) await host.awaitLoad(signal);
      host.send({ type: 'call', details: { thread, scenario, options, turnTimeoutMs } });
      returned = await serve(host, request);
    } catch (error) {
      await host.child.stop(false);
      throw error;
    }
    idle.set(agent, host);
    if (returned.given === 0 || Object(returned.outcome).turns === 0) throw noTurns();
    requireEvidence(requires, returned);
    if (returned.isCutShort) throw brokenRunner("returned without the agent's reply to the user's last words");
  };
}

async function serve(host: RunnerProcess, request: CallRequest): Promise<Served> {
  const { user, runTool, onTurn, signal, turnTimeoutMs } = request;
  const record = (role: 'user' | 'agent', text: string): void => onTurn({ role, text, at: Date.now() });
  let given = 0;
  let isReplyOwed = false;
  let hasUserLeft = false;

  async function next(heard: string | null): Promise<string | null> {
    if (heard === null && isReplyOwed) throw brokenRunner("called user.next without the agent's reply");
    if (heard !== null) record('agent', heard);
    const words = hasUserLeft ? null : await user.next(given ? heard : null);
    hasUserLeft = words === null;
    isReplyOwed = !hasUserLeft;
    if (words === null) return null;
    given += 1;
    record('user', words);
    return words;
  }

  for (;;) {
    const report = await host.receive(turnTimeoutMs + GRACE_MS, signal);
    if (report.type === 'failed') {
      throw report.isAgents
        ? new Fault('agent', 'agent_error', report.message)
        : brokenRunner(`threw ${report.message}`);
    }
    if (report.type === 'done') {
      // An agent that ended the call had the last word, which only the outcome holds.
      const transcript = transcriptOf(report.outcome);
      const last = transcript.at(-1);
      const isWhole = last?.role === 'agent' && transcript.filter(({ role }) => role === 'user').length === given;
      if (isReplyOwed && isWhole) record('agent', last.text);
      return { outcome: report.outcome, absent: report.absent, given, isCutShort: isReplyOwed && !isWhole };
    }
    if (report.type === 'loaded') continue;
    const answer = () => (report.type === 'next' ? next(report.heard) : runTool(report.tool, report.input));
    host.send({ type: 'answer', id: report.id, value: await unlessAborted(signal, answer) });
  }
}
