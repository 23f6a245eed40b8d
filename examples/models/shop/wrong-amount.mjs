// A scripted model with a fault: it refunds the order's total, and forgets the restocking fee.
import right, { resultsOf } from './right.mjs';

export default function answer(chat) {
  const reply = right(chat);
  const [call] = reply.calls ?? [];
  if (call?.tool === 'refund_order') call.arguments.amount_cents = resultsOf(chat, 'look_up_order')[0].total_cents;
  return reply;
}
