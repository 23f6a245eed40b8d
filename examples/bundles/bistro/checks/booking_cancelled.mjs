export default (world, _calls, { booking_id }) =>
  !world.state('bistro.bookings').some(({ id }) => id === booking_id) || `booking ${booking_id} is still there`;
