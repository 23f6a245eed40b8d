export default (world, _calls, { booking }) => {
  const isRight = (row) => Object.entries(booking).every(([column, value]) => row[column] === value);
  const { length } = world.state('bistro.bookings').filter(isRight);
  return length === 1 || `${length} bookings are ${JSON.stringify(booking)}`;
};
