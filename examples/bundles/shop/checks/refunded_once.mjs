export default (world, _calls, { order_id }) => {
  const { length } = world.state('refunds').filter((refund) => refund.order_id === order_id);
  return length === 1 || `${order_id} has ${length} refunds`;
};
