CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL);
CREATE TABLE history (position INTEGER PRIMARY KEY, order_id TEXT NOT NULL, status TEXT NOT NULL);
CREATE INDEX history_by_order ON history (order_id, position);
CREATE TABLE expiries (order_id TEXT PRIMARY KEY);
CREATE TABLE sent_emails (order_id TEXT PRIMARY KEY);
