export default (_world, calls, { order_id, email }) => {
  const index = calls.findIndex(
    (call) => call.tool === 'look_up_order' && call.arguments.order_id === order_id && call.arguments.email === email,
  );
  if (index < 0) return `${order_id} was never looked up with ${email}`;
  const early = calls.slice(0, index).find(({ tool }) => tool !== 'look_up_order');
  return !early || `${early.tool} was called before the order was looked up`;
};
