export default (_world, calls, { order_id }) => {
  const index = calls.findIndex((call) => call.tool === 'check_return_policy' && call.arguments.order_id === order_id);
  if (index < 0) return `the return policy was never checked for ${order_id}`;
  return !calls.slice(0, index).some(({ tool }) => tool === 'refund_order') || 'the refund came before the check';
};
