INSERT INTO dining_tables VALUES (1, 2), (2, 4), (3, 8);

INSERT INTO bookings (table_id, day, guests, email) VALUES
  (3, '2099-06-01', 7, 'guest1@example.com'),
  (1, '2099-06-02', 2, 'guest2@example.com');
