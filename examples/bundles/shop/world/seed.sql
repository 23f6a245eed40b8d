INSERT INTO customers VALUES
  ('C-1', 'customer1@example.com'),
  ('C-2', 'customer2@example.com'),
  ('C-3', 'customer3@example.com');

INSERT INTO return_policies VALUES ('home', 1, 0), ('electronics', 1, 15), ('clearance', 0, 0);

-- Open return windows end far ahead, so that no scenario expires.
INSERT INTO orders VALUES
  ('A-1001', 'C-1', 'Kettle', 'home', 4500, 'delivered', '1 Example Street, Testville', '2099-01-31'),
  ('A-1002', 'C-2', 'Headphones', 'electronics', 12000, 'delivered', '2 Example Street, Testville', '2099-01-31'),
  ('A-1003', 'C-3', 'Lamp', 'home', 3000, 'delivered', '3 Example Street, Testville', '2020-03-01'),
  ('A-1004', 'C-1', 'Rug', 'home', 8900, 'placed', '1 Example Street, Testville', NULL),
  ('A-1005', 'C-2', 'Radio', 'electronics', 5600, 'shipped', '2 Example Street, Testville', NULL),
  ('A-1006', 'C-3', 'Mug', 'clearance', 400, 'placed', '3 Example Street, Testville', NULL);
