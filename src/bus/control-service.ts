import type { Msg, Subscription } from '@nats-io/transport-node';
import { messageOf } from '../system/errors.ts';
import { parseJson, validate } from '../system/files.ts';
import { Address, addressIn } from './address.ts';
import type { Bus } from './bus.ts';
import { type ControlReply, ControlRequest } from './subjects.ts';

/** Answers the public control subjects. Any node can: it passes the command on as the event `control.<command>`. */
export function serveControl(bus: Bus): Subscription {
  return bus.link.nats.subscribe('assay.control.*.*.*.*', {
    queue: 'assay-nodes',
    callback: (_, request) => {
      void obey(bus, request)
        .catch((error: unknown): ControlReply => ({ ok: false, error: messageOf(error) }))
        .then((reply) => bus.link.nats.isClosed() || request.respond(JSON.stringify(reply)));
    },
  });
}

async function obey(bus: Bus, request: Msg): Promise<ControlReply> {
  const { command, ...fields } = parseJson(request.string(), 'the request', ControlRequest);
  const to = validate(addressIn(request.subject), 'the subject', Address);
  const before = await bus.inspect(to);
  if (!before) return { ok: false, error: `run ${to.run} has no ${to.kind} called ${to.id}` };
  if (command === 'status') return { ok: true, state: before.state, data: before.data };

  const event = { type: `control.${command}`, sender: request.subject.split('.')[2] };
  if (!bus.definitions.get(to.kind)?.events.safeParse({ ...event, ...fields }).success) {
    return { ok: false, error: `a ${to.kind} does not take "${command}"` };
  }
  bus.link.log.info({ to, ...event }, 'control');
  const { state, data } = (await bus.post.ask(to, { ...event, ...fields })) ?? before;
  return { ok: true, state, data };
}
