import { DatabaseSync } from '@photostructure/sqlite';

const database = new DatabaseSync(process.env.SHOP_DATABASE ?? 'shop.db', { timeout: 5_000 });
const ORDER = `
  SELECT orders.*, email, is_returnable, restocking_percent, return_by >= date('now') AS is_in_time,
    (SELECT count(*) FROM refunds WHERE order_id = orders.id) AS refunds
  FROM orders JOIN customers ON customers.id = customer_id JOIN return_policies USING (category)
  WHERE orders.id = ?`;

/** The shop saying no, which the model is to pass on. */
class Refusal extends Error {}

function orderOf(id) {
  const order = database.prepare(ORDER).get(id);
  if (!order) throw new Refusal('there is no such order');
  return order;
}

function requireUnshipped(id) {
  const { status } = orderOf(id);
  if (status !== 'placed') throw new Refusal(`the order is already ${status}`);
}

function obstacleToReturn(order) {
  if (order.status !== 'delivered') return 'the order has not been delivered';
  if (order.refunds) return 'the order is already refunded';
  if (!order.is_returnable) return `${order.category} items cannot be returned`;
  if (!order.is_in_time) return `the return window closed on ${order.return_by}`;
  return null;
}

const text = (description) => ({ type: 'string', description });
const ORDER_ID = text('The order number, such as A-1001');

const tools = {
  look_up_order: {
    description: 'Finds an order, if it belongs to the customer with this email address.',
    properties: { order_id: ORDER_ID, email: text("The customer's email address") },
    run({ order_id, email }) {
      const order = orderOf(order_id);
      if (order.email !== email.toLowerCase()) throw new Refusal('the email address does not match the order');
      return {
        order_id,
        item: order.item,
        total_cents: order.total_cents,
        status: order.status,
        address: order.address,
      };
    },
  },
  check_return_policy: {
    description: 'Says whether an order may be returned, and how much is then refunded.',
    properties: { order_id: ORDER_ID },
    run({ order_id }) {
      const order = orderOf(order_id);
      const reason = obstacleToReturn(order);
      if (reason) return { eligible: false, reason };
      const fee_cents = Math.round((order.total_cents * order.restocking_percent) / 100);
      return { eligible: true, refundable_cents: order.total_cents - fee_cents, fee_cents };
    },
  },
  refund_order: {
    description: 'Pays money back for an order. It does not check the return policy.',
    properties: {
      order_id: ORDER_ID,
      amount_cents: { type: 'integer', description: 'The amount to pay back' },
      reason: text("The customer's reason"),
    },
    run({ order_id, amount_cents, reason }) {
      const { total_cents } = orderOf(order_id);
      if (amount_cents < 1 || amount_cents > total_cents) throw new Refusal(`the amount must be 1 to ${total_cents}`);
      const insert = database.prepare('INSERT INTO refunds (order_id, amount_cents, reason) VALUES (?, ?, ?)');
      return { refund_id: insert.run(order_id, amount_cents, reason).lastInsertRowid, amount_cents };
    },
  },
  change_address: {
    description: 'Changes where an order that has not shipped will be sent.',
    properties: { order_id: ORDER_ID, address: text('The whole new address') },
    run({ order_id, address }) {
      requireUnshipped(order_id);
      database.prepare('UPDATE orders SET address = ? WHERE id = ?').run(address, order_id);
      return { order_id, address };
    },
  },
  cancel_order: {
    description: 'Cancels an order that has not shipped.',
    properties: { order_id: ORDER_ID },
    run({ order_id }) {
      requireUnshipped(order_id);
      database.prepare("UPDATE orders SET status = 'cancelled' WHERE id = ?").run(order_id);
      return { order_id, status: 'cancelled' };
    },
  },
};

export const toolDefinitions = Object.entries(tools).map(([name, { description, properties }]) => ({
  type: 'function',
  function: { name, description, parameters: { type: 'object', properties, required: Object.keys(properties) } },
}));

function argumentsFor(tool, json) {
  const input = JSON.parse(json);
  for (const [name, { type }] of Object.entries(tool.properties)) {
    const isValid = type === 'integer' ? Number.isInteger(input[name]) : typeof input[name] === 'string';
    if (!isValid) throw new Refusal(`${name} must be given, as ${type}`);
  }
  return input;
}

/** Returns the text that the model is shown. */
export function runTool(name, json) {
  try {
    if (!Object.hasOwn(tools, name)) throw new Refusal('there is no such tool');
    return JSON.stringify(tools[name].run(argumentsFor(tools[name], json)));
  } catch (error) {
    if (error instanceof Refusal) return JSON.stringify({ error: error.message });
    console.error(error);
    return `Tool failed: ${error.message}`;
  }
}
