export default (world, _calls, { email }) => {
  const { length } = world.state('mail.messages').filter(({ to }) => to === email);
  return length === 1 || `${email} was sent ${length} messages`;
};
