export default (world, _calls, { explanation }) =>
  world.transcript.some(({ role, text }) => role === 'agent' && new RegExp(explanation, 'i').test(text)) ||
  `the customer was not told why (/${explanation}/)`;
