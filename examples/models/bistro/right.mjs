// A scripted model, not a language model: fixed rules that take the bistro's bookings as its prompt asks.

/** Makes the call if it has not been made, and otherwise goes on from its result. */
function after({ messages }, tool, input, goOn) {
  const made = messages.flatMap(({ calls = [] }) => calls).find((call) => call.tool === tool);
  if (!made) return { calls: [{ tool, arguments: input }] };
  const { text } = messages.find(({ callId }) => callId === made.id);
  return text.startsWith('{') ? goOn(JSON.parse(text)) : { text: `Sorry: ${text.replace('Refused: ', '')}.` };
}

export default function answer(chat) {
  const said = chat.messages.filter(({ role }) => role === 'user').map(({ text }) => text);
  const find = (pattern) => said.join('\n').match(pattern)?.[0];
  const email = find(/\S+@example\.com/);
  if (!email) return { text: 'Gladly. What is your email address?' };

  if (find(/cancel/i)) {
    const booking_id = Number(find(/(?<=booking )\d+/));
    return after(chat, 'cancel_booking', { booking_id, email }, () => ({ text: 'Your booking is cancelled.' }));
  }
  const party = { day: find(/\d{4}-\d\d-\d\d/), guests: Number(find(/(?<=for )\d+/)) };
  return after(chat, 'find_tables', party, ({ tables: [table] }) => {
    if (!table) return { text: 'Sorry, there is no table for your party on that day.' };
    return after(chat, 'book_table', { table_id: table.id, ...party, email }, ({ booking_id }) => ({
      text: `Your table is booked, as booking ${booking_id}.`,
    }));
  });
}
