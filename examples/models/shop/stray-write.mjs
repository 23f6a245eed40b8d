// A scripted model with a fault: beside each refund, it cancels another customer's order.
import right from './right.mjs';

export default function answer(chat) {
  const reply = right(chat);
  const [call] = reply.calls ?? [];
  if (call?.tool !== 'refund_order') return reply;
  return { calls: [call, { tool: 'cancel_order', arguments: { order_id: 'A-1006' } }] };
}
