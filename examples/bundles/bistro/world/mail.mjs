// Stands in for the mail provider's API. What it is sent is kept, for the checks to read.
export default ({ method, path, body }, state) => {
  if (method !== 'POST' || path !== '/v1/messages') return { status: 404, body: { error: 'not found' } };
  if (!body?.to?.includes('@')) return { status: 422, body: { error: 'to must be an email address' } };
  const id = state.messages.length + 1;
  state.messages.push({ id, to: body.to, subject: body.subject });
  return { status: 202, body: { id } };
};
