CREATE TABLE orders (
  id TEXT PRIMARY KEY,
  email TEXT NOT NULL,
  status TEXT NOT NULL
);

-- Each event as it was applied. It has no unique key, and needs none: inorder writes each row once.
CREATE TABLE order_history (
  position INTEGER PRIMARY KEY,
  order_id TEXT NOT NULL,
  version INTEGER NOT NULL,
  status TEXT NOT NULL
);
CREATE INDEX order_history_by_order ON order_history (order_id, position);

-- Stands in for a mail provider.
CREATE TABLE sent_emails (
  order_id TEXT PRIMARY KEY,
  recipient TEXT NOT NULL
);
