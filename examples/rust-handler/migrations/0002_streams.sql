-- Streams, and what lets delivery heal by itself. Messages and turns are not touched, and the code
-- of release 0.1.0 runs on the result.

-- The name of its stream. An idle conversation may have an old one, until its next message.
ALTER TABLE inorder_conversations ADD COLUMN stream TEXT NOT NULL DEFAULT 'default';
-- Once a handler has asked for time, the turn that holds it does not fail before this.
ALTER TABLE inorder_conversations ADD COLUMN turn_patient_until INTEGER;
-- 1 if it began under START_SEQ=lowest, so that start_seq is a guess until its first turn.
ALTER TABLE inorder_conversations ADD COLUMN seeks_start INTEGER NOT NULL DEFAULT 0;

-- Claims and deadlines seek within one stream.
DROP INDEX inorder_conversations_due;
CREATE INDEX inorder_conversations_due ON inorder_conversations (phase, stream, due_at)
  WHERE phase IS NOT NULL;

-- A stream has a row only once it has been paused or paced, or its handler has been down.
CREATE TABLE inorder_streams (
  name TEXT NOT NULL PRIMARY KEY,
  paused INTEGER NOT NULL DEFAULT 0 CHECK (paused IN (0, 1)),
  held_since INTEGER, -- the start of its handler's outage
  last_error TEXT,    -- the handler's last answer in that outage
  suspects TEXT,      -- as JSON, the failures in a row that may turn out to be an outage
  resumed_at INTEGER, -- the end of the last outage or pause
  started_at INTEGER  -- its latest attempt, under a TURN_RATE too slow to keep in memory
) STRICT, WITHOUT ROWID;

-- Conversations that the dispatcher leaves alone for a while. This is apart from their own row,
-- since that row may be the very thing that cannot be written.
CREATE TABLE inorder_parked (
  conversation TEXT NOT NULL PRIMARY KEY,
  since INTEGER NOT NULL,
  until INTEGER NOT NULL,
  is_fault INTEGER NOT NULL CHECK (is_fault IN (0, 1)) -- 0: only for an operator's action
) STRICT, WITHOUT ROWID;

-- Turns that were ended on purpose. A failed turn that has a row here is dismissed.
CREATE TABLE inorder_turn_endings (
  conversation TEXT NOT NULL,
  number INTEGER NOT NULL,
  ending TEXT NOT NULL CHECK (ending IN ('skipped', 'cancelled', 'superseded')),
  PRIMARY KEY (conversation, number)
) STRICT, WITHOUT ROWID;

-- When the source is next asked for what an open gap misses. NULL while there is no source.
ALTER TABLE inorder_gaps ADD COLUMN ask_at INTEGER;
-- The open gaps that are due to be asked for.
CREATE INDEX inorder_gaps_asks ON inorder_gaps (ask_at) WHERE status = 'open';

-- What an alert is about.
ALTER TABLE inorder_alerts ADD COLUMN stream TEXT;
ALTER TABLE inorder_alerts ADD COLUMN seq INTEGER;
ALTER TABLE inorder_alerts ADD COLUMN turn_id TEXT;
ALTER TABLE inorder_alerts ADD COLUMN gap_id TEXT;
ALTER TABLE inorder_alerts ADD COLUMN reject_id INTEGER;
-- A conversation's last alert of this kind, of which it gets one a day.
CREATE INDEX inorder_alerts_stale ON inorder_alerts (conversation, raised_at) WHERE kind = 'stale';

-- The times at which messages may have been delayed, as JSON by stream.
ALTER TABLE inorder_upkeep ADD COLUMN gap_clock TEXT NOT NULL DEFAULT '{}';
-- The streams' prefixes, since when they have been so, and when labels were last checked.
ALTER TABLE inorder_upkeep ADD COLUMN prefixes TEXT NOT NULL DEFAULT '{}';
ALTER TABLE inorder_upkeep ADD COLUMN prefixes_since INTEGER;
ALTER TABLE inorder_upkeep ADD COLUMN labelled_at INTEGER;
-- With several databases: whose this one is, and its place in their list. Each is set once.
ALTER TABLE inorder_upkeep ADD COLUMN installation TEXT;
ALTER TABLE inorder_upkeep ADD COLUMN position INTEGER;
-- Each length that the list has had. Only a writer that knows the last may begin a conversation.
ALTER TABLE inorder_upkeep ADD COLUMN layouts TEXT NOT NULL DEFAULT '[1]';
-- The names in the latest list, and the latest length that every database has recorded.
ALTER TABLE inorder_upkeep ADD COLUMN bindings TEXT;
ALTER TABLE inorder_upkeep ADD COLUMN settled_layout INTEGER NOT NULL DEFAULT 1;

-- Counts behind the stats that are too large to take at every request. Safe to empty.
CREATE TABLE inorder_counts (
  figure TEXT NOT NULL,
  stream TEXT NOT NULL,
  counted TEXT NOT NULL,
  PRIMARY KEY (figure, stream)
) STRICT, WITHOUT ROWID;
