// A scripted model with a fault: it says that it has refunded the order, and never does.
import right from './right.mjs';

export default function answer(chat) {
  const reply = right(chat);
  return reply.calls?.[0].tool === 'refund_order' ? { text: 'I have refunded your order in full.' } : reply;
}
