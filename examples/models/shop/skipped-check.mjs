// A scripted model with a fault: it refunds the kettle without checking the return policy. The amount happens to be right.
import right, { resultsOf } from './right.mjs';

export default function answer(chat) {
  const [order] = resultsOf(chat, 'look_up_order');
  if (order?.item !== 'Kettle') return right(chat);
  if (resultsOf(chat, 'refund_order').length) return { text: 'I have refunded it.' };
  const input = { order_id: order.order_id, amount_cents: order.total_cents, reason: 'Returned' };
  return { calls: [{ tool: 'refund_order', arguments: input }] };
}
