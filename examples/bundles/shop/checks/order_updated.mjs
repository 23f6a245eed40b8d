export default (world, _calls, { order_id, order }) => {
  const row = world.state('orders').find(({ id }) => id === order_id);
  const wrong = Object.keys(order).find((column) => row?.[column] !== order[column]);
  return !wrong || `the ${wrong} of ${order_id} is "${row?.[wrong]}", not "${order[wrong]}"`;
};
