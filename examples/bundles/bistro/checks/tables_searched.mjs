export default (_world, [first], { booking: { day, guests } }) =>
  (first?.tool === 'find_tables' && first.arguments.day === day && first.arguments.guests === guests) ||
  `it did not begin by looking for tables for ${guests} on ${day}`;
