CREATE TABLE products AS
  SELECT id, 'Product ' || id AS name, 500 + id * 37 % 9000 AS price_cents
  FROM generate_series(1, 5000) id;
ALTER TABLE products ADD PRIMARY KEY (id);

CREATE TABLE stock_movements AS
  SELECT 'SKU-' || product AS sku, 1 + product % 40 AS quantity
  FROM generate_series(1, 5000) product, generate_series(1, 120);
CREATE INDEX stock_movements_sku_idx ON stock_movements (lower(sku));

CREATE TABLE orders (id serial, customer text, total_cents int, confirmed bool DEFAULT false);
INSERT INTO orders (customer, total_cents)
  SELECT 'Customer-' || customer, 1999 FROM generate_series(1, 60000) customer, generate_series(1, 10);
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX orders_customer_idx ON orders (lower(customer));

CREATE ROLE inventory LOGIN PASSWORD 'inventory-pw';
CREATE ROLE orders LOGIN PASSWORD 'orders-pw';
CREATE ROLE mailer LOGIN PASSWORD 'mailer-pw';
CREATE ROLE reporting LOGIN PASSWORD 'reporting-pw';
GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC;
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO PUBLIC;
ANALYZE;
