export default (world, _calls, { order_id, amount_cents }) => {
  const refunds = world.state('refunds').filter((refund) => refund.order_id === order_id);
  if (!refunds.length) return `${order_id} has no refund`;
  const wrong = refunds.find((refund) => refund.amount_cents !== amount_cents);
  return !wrong || `${wrong.amount_cents} cents were refunded, not ${amount_cents}`;
};
