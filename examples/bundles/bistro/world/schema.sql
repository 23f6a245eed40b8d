CREATE TABLE dining_tables (
  id integer PRIMARY KEY,
  seats integer NOT NULL
);

CREATE TABLE bookings (
  id serial PRIMARY KEY,
  table_id integer NOT NULL REFERENCES dining_tables,
  day date NOT NULL,
  guests integer NOT NULL CHECK (guests > 0),
  email text NOT NULL,
  UNIQUE (table_id, day)
);
