// A scripted model, not a language model: fixed rules that serve the shop's customers as its prompt asks.
const call = (tool, input) => ({ calls: [{ tool, arguments: input }] });
const sorry = (reason) => ({ text: `Sorry, I cannot do that: ${reason}.` });

/** What this tool has returned so far in the conversation, oldest first. */
export function resultsOf({ messages }, tool) {
  const ids = messages.flatMap(({ calls = [] }) => calls.filter((made) => made.tool === tool).map(({ id }) => id));
  return messages.filter(({ callId }) => ids.includes(callId)).map(({ text }) => parse(text));
}

function parse(text) {
  return text.startsWith('{') ? JSON.parse(text) : { error: 'our system is not working' };
}

/** Makes the call if it has not been made, and otherwise goes on from its result. */
function after(chat, tool, input, goOn) {
  const [result] = resultsOf(chat, tool);
  if (!result) return call(tool, input);
  return result.error ? sorry(result.error) : goOn(result);
}

function refund(chat, order_id, reason) {
  return after(chat, 'check_return_policy', { order_id }, (policy) => {
    if (!policy.eligible) return sorry(policy.reason);
    return after(chat, 'refund_order', { order_id, amount_cents: policy.refundable_cents, reason }, (paid) => ({
      text: `I have refunded $${(paid.amount_cents / 100).toFixed(2)}.`,
    }));
  });
}

export default function answer(chat) {
  const said = chat.messages.filter(({ role }) => role === 'user').map(({ text }) => text);
  const find = (pattern) => said.join('\n').match(pattern)?.[0];
  const [order_id, email] = [find(/\bA-\d+/), find(/\S+@example\.com/)];
  if (!order_id || !email) return { text: 'What are your order number and email address?' };

  return after(chat, 'look_up_order', { order_id, email }, () => {
    const address = find(/(?<=address: ).+/);
    if (find(/refund/i)) return refund(chat, order_id, said[0]);
    if (address) {
      return after(chat, 'change_address', { order_id, address }, () => ({ text: 'I have changed the address.' }));
    }
    if (find(/cancel/i)) {
      return after(chat, 'cancel_order', { order_id }, () => ({ text: 'I have cancelled the order.' }));
    }
    return { text: 'I can refund or cancel that order, or change its address.' };
  });
}
