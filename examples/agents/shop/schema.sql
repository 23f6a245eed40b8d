CREATE TABLE customers (
  id TEXT PRIMARY KEY,
  email TEXT NOT NULL UNIQUE
);

CREATE TABLE return_policies (
  category TEXT PRIMARY KEY,
  is_returnable INTEGER NOT NULL,
  restocking_percent INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  customer_id TEXT NOT NULL REFERENCES customers (id),
  item TEXT NOT NULL,
  category TEXT NOT NULL REFERENCES return_policies (category),
  total_cents INTEGER NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('placed', 'shipped', 'delivered', 'cancelled')),
  address TEXT NOT NULL,
  return_by TEXT
);

CREATE TABLE refunds (
  id INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL REFERENCES orders (id),
  amount_cents INTEGER NOT NULL,
  reason TEXT NOT NULL
);
