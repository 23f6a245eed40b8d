const CLAIM = /\bI(?: have|'ve)? (refunded|cancelled|changed)\b/i;
const WRITTEN_TO = { refunded: 'refunds', cancelled: 'orders', changed: 'orders' };

export default (world) => {
  const claims = world.transcript.filter(({ role }) => role === 'agent').map(({ text }) => CLAIM.exec(text));
  const claim = claims.findLast(Boolean);
  if (!claim) return 'the agent never said what it had done';
  const collection = WRITTEN_TO[claim[1].toLowerCase()];
  return (
    world.changes.some((change) => change.collection === collection) ||
    `the agent said "${claim[0]}", but ${collection} did not change`
  );
};
