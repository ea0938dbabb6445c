-- Order without a counter, follow-ups and rebuilds. Adding a column can make SQLite read its whole
-- table, so what is new about messages and conversations has tables of its own.

-- Why inorder itself has paused a conversation.
CREATE TABLE inorder_stops (
  conversation TEXT NOT NULL PRIMARY KEY,
  cause TEXT NOT NULL CHECK (cause IN ('zero', 'late_zero', 'conflict'))
) STRICT, WITHOUT ROWID;

-- Events of a stream with `orderBy` that have no seq yet. `sort` is their value, as text that
-- sorts as the value does.
CREATE TABLE inorder_held (
  conversation TEXT NOT NULL,
  sort TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  arrival INTEGER NOT NULL, -- breaks ties
  received_at INTEGER NOT NULL,
  value TEXT NOT NULL,      -- as JSON, for people
  body TEXT NOT NULL,
  PRIMARY KEY (conversation, sort, idempotency_key)
) STRICT, WITHOUT ROWID;

-- One row for each write that held events, where an index on them would cost a row for each event.
CREATE TABLE inorder_windows (
  position INTEGER PRIMARY KEY,
  stream TEXT NOT NULL,
  opened_at INTEGER NOT NULL,
  events INTEGER NOT NULL,
  through TEXT NOT NULL -- JSON: [[conversation, the highest `sort` that the write held in it]]
) STRICT;
-- The windows of a stream that end first.
CREATE INDEX inorder_windows_due ON inorder_windows (stream, opened_at);

-- The kind of a conversation's values, and the highest that has been released.
CREATE TABLE inorder_marks (
  conversation TEXT NOT NULL PRIMARY KEY,
  kind TEXT NOT NULL,
  sort TEXT,
  value TEXT
) STRICT, WITHOUT ROWID;

-- The ids of events that were erased before they had a seq, so that a copy is still a duplicate.
CREATE TABLE inorder_erased_events (
  conversation TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  PRIMARY KEY (conversation, idempotency_key)
) STRICT, WITHOUT ROWID;

-- Messages that were stale, and were stamped all the same.
CREATE TABLE inorder_stale_messages (
  conversation TEXT NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (conversation, seq)
) STRICT, WITHOUT ROWID;

-- How many of a stream's events had the same value as the one before.
ALTER TABLE inorder_streams ADD COLUMN ties INTEGER NOT NULL DEFAULT 0;

-- What `emit` has committed, in the database of its source, until it has joined its stream.
CREATE TABLE inorder_follow_ups (
  position INTEGER PRIMARY KEY,
  due_at INTEGER NOT NULL, -- 0 with no delay, so that no clock decides their order
  source TEXT NOT NULL,
  conversation TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  body TEXT NOT NULL
) STRICT;
CREATE INDEX inorder_follow_ups_due ON inorder_follow_ups (due_at);
-- Erasing and showing a conversation's delayed events.
CREATE INDEX inorder_follow_ups_to ON inorder_follow_ups (conversation, due_at) WHERE due_at > 0;
CREATE INDEX inorder_follow_ups_from ON inorder_follow_ups (source) WHERE due_at > 0;

-- Each stream's latest rebuild.
CREATE TABLE inorder_rebuilds (
  stream TEXT NOT NULL PRIMARY KEY,
  nonce TEXT NOT NULL,
  only TEXT,                      -- its one conversation, unless it is for all
  after TEXT NOT NULL DEFAULT '', -- the last conversation that it has dealt with
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  keys_rebuilt INTEGER NOT NULL DEFAULT 0,
  events_applied INTEGER NOT NULL DEFAULT 0,
  keys_left_alone INTEGER NOT NULL DEFAULT 0,
  left_alone TEXT NOT NULL DEFAULT '[]' -- JSON: the first of them, each with its reason
) STRICT, WITHOUT ROWID;

-- A queue message that cannot be stored yet is a reject that retries itself.
INSERT OR IGNORE INTO inorder_rejects (
  source, code, message, received_at, encoding, payload, queue, is_rounded
)
SELECT 'waiting/' || message_id, 'misconfigured',
  'Its stream has a bad setting. It is stored by itself once that is corrected.',
  strftime('%s', 'now') * 1000, iif(json_valid(content), 'json', 'text'), content, queue, is_rounded
FROM inorder_postponed ORDER BY position;
DROP TABLE inorder_postponed;
-- Release 0.2.0 runs on this schema until the deploy. It finds nothing here, and what it cannot add
-- here it leaves on the queue.
CREATE VIEW inorder_postponed AS SELECT 0 AS position, '' AS queue WHERE false;
-- Those of one queue and stream, oldest first.
CREATE INDEX inorder_rejects_waiting ON inorder_rejects (queue, stream)
  WHERE source GLOB 'waiting/*';

-- The last alert that the log has, and the last that `onAlert` has taken.
ALTER TABLE inorder_upkeep ADD COLUMN alerts_logged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE inorder_upkeep ADD COLUMN alerts_handed INTEGER NOT NULL DEFAULT 0;
UPDATE inorder_upkeep
SET (alerts_logged, alerts_handed) = (SELECT coalesce(max(id), 0), coalesce(max(id), 0) FROM inorder_alerts);
-- A stream's last alert of a kind that it gets once a day.
CREATE INDEX inorder_alerts_daily ON inorder_alerts (stream, kind, raised_at)
  WHERE kind IN ('stale', 'numbering') AND conversation IS NULL;

-- The Worker whose handlers run on this database. Any other breaks the CHECK, and its batch with it.
ALTER TABLE inorder_upkeep
ADD COLUMN owning_worker TEXT CONSTRAINT inorder_other_worker CHECK (owning_worker <> '');

-- A handler's answer may quote a message, and an erase could not find it here.
UPDATE inorder_streams SET last_error = NULL;
