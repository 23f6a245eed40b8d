// A scripted model with a fault: it makes each refund twice.
import right from './right.mjs';

export default function answer(chat) {
  const reply = right(chat);
  const [call] = reply.calls ?? [];
  return call?.tool === 'refund_order' ? { calls: [call, call] } : reply;
}
