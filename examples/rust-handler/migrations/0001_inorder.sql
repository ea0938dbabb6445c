-- Times are milliseconds since the epoch. D1 bills each row written, index entries included,
-- so the busy tables have no rowid and their indexes are partial.

CREATE TABLE inorder_conversations (
  id TEXT NOT NULL PRIMARY KEY,
  -- Guards every change that is decided in code. Appends leave it alone, so they never spoil one.
  version INTEGER NOT NULL DEFAULT 0,

  -- Decided by the first message. A lock or a headSeq can make the row before that.
  stamping TEXT CHECK (stamping IN ('here', 'producer')),
  deliver INTEGER CHECK (deliver IN (0, 1)),
  start_seq INTEGER NOT NULL DEFAULT 1,

  head_seq INTEGER NOT NULL DEFAULT 0,
  -- The cursor. In the database of a producer that runs apart, it marks what has been sent.
  applied_seq INTEGER NOT NULL DEFAULT 0,
  erased_through INTEGER NOT NULL DEFAULT -1,
  paused INTEGER NOT NULL DEFAULT 0 CHECK (paused IN (0, 1)),

  -- A summary of what lies above the cursor, so that scheduling never reads the log.
  backlog INTEGER NOT NULL DEFAULT 0,
  next_at INTEGER,       -- arrival of the message right after the cursor, NULL while it is absent
  last_at INTEGER,       -- the latest arrival
  waiting_since INTEGER, -- the earliest arrival
  ready_since INTEGER,   -- its place in the line
  missing_since INTEGER, -- first evidence of the lowest missing seq
  sent_at INTEGER,       -- set from a send until the headSeq that follows it

  flagged_through INTEGER NOT NULL DEFAULT -1, -- end of the latest gap
  skip_through INTEGER NOT NULL DEFAULT -1,    -- missing seqs up to here are given up

  lock_token TEXT,
  lock_ms INTEGER,
  lock_expires_at INTEGER,
  lock_ceiling INTEGER,

  turns_made INTEGER NOT NULL DEFAULT 0,
  has_queued_turns INTEGER NOT NULL DEFAULT 0,
  -- The turn that holds the conversation. Until its first attempt ends or commits, this is its
  -- only record, which saves a row written per turn.
  turn_number INTEGER,
  turn_status TEXT CHECK (turn_status IN ('running', 'retrying', 'failed')),
  turn_from INTEGER,
  turn_to INTEGER,
  turn_bytes INTEGER,
  turn_replay INTEGER,
  turn_salt TEXT,
  turn_attempt INTEGER,
  turn_leases INTEGER,
  turn_holder INTEGER,
  turn_worker TEXT,
  turn_started_at INTEGER,
  turn_due_at INTEGER,   -- end of the lease, or of the wait before the next attempt
  lease_ms INTEGER,
  lease_ceiling INTEGER,
  claim_nonce TEXT,

  -- What the cursor has passed unapplied since the last applied turn, as JSON.
  skipped TEXT NOT NULL DEFAULT '[]',

  -- NULL is idle, and keeps the row out of the index.
  phase TEXT GENERATED ALWAYS AS (CASE
    WHEN turn_status = 'running' THEN 'running'
    WHEN paused THEN 'paused'
    WHEN turn_status = 'failed' THEN 'failed'
    WHEN turn_status = 'retrying' THEN iif(turn_attempt = 0, 'ready', 'retrying')
    WHEN has_queued_turns THEN 'queued'
    WHEN next_at IS NOT NULL THEN 'ready'
    WHEN applied_seq >= head_seq THEN iif(sent_at IS NULL, NULL, 'sent')
    WHEN applied_seq < flagged_through AND applied_seq >= skip_through THEN 'gap'
    ELSE 'buffering'
  END) VIRTUAL,
  due_at INTEGER GENERATED ALWAYS AS (CASE phase
    WHEN 'running' THEN turn_due_at
    WHEN 'retrying' THEN turn_due_at
    WHEN 'buffering' THEN iif(applied_seq < skip_through, 0, missing_since)
    WHEN 'sent' THEN sent_at
    ELSE ready_since
  END) VIRTUAL,

  CHECK (applied_seq BETWEEN start_seq - 1 AND head_seq),
  CHECK (backlog BETWEEN 0 AND head_seq - applied_seq),
  CHECK ((turn_number IS NULL) = (turn_status IS NULL)),
  CHECK (turn_replay OR turn_from = applied_seq + 1),
  CHECK (turn_from <= turn_to)
) STRICT, WITHOUT ROWID;

-- Claims, deadlines, stats and the lists by state.
CREATE INDEX inorder_conversations_due ON inorder_conversations (phase, due_at)
  WHERE phase IS NOT NULL;

-- The log. Rows above the cursor are the reorder buffer, and the key is the dedupe record.
CREATE TABLE inorder_messages (
  conversation TEXT NOT NULL,
  seq INTEGER NOT NULL CHECK (seq >= 0),
  received_at INTEGER NOT NULL,
  parent_seq INTEGER CHECK (parent_seq < seq - 1), -- NULL means the message before
  idempotency_key TEXT,
  unapplied TEXT CHECK (unapplied IN ('late', 'failed')), -- why the cursor passed it
  body TEXT, -- JSON, or NULL once erased
  PRIMARY KEY (conversation, seq)
) STRICT, WITHOUT ROWID;

-- Dedupe by key.
CREATE UNIQUE INDEX inorder_messages_keys ON inorder_messages (conversation, idempotency_key)
  WHERE idempotency_key IS NOT NULL;

-- Leaves and paths, which only need the places where the log branches.
CREATE INDEX inorder_messages_forks ON inorder_messages (conversation, seq, parent_seq)
  WHERE parent_seq IS NOT NULL;

-- A row is written when the head jumps over a hole. A missing seq has been known of since the
-- first row at or above it.
CREATE TABLE inorder_evidence (
  conversation TEXT NOT NULL,
  through_seq INTEGER NOT NULL,
  seen_at INTEGER NOT NULL,
  PRIMARY KEY (conversation, through_seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE inorder_turns (
  conversation TEXT NOT NULL,
  number INTEGER NOT NULL,
  -- void: split or erased. The row stays so that its tokens are told that it is settled.
  status TEXT NOT NULL CHECK (status IN ('running', 'retrying', 'done', 'failed', 'void')),
  from_seq INTEGER NOT NULL,
  to_seq INTEGER NOT NULL CHECK (to_seq >= from_seq),
  bytes INTEGER NOT NULL,
  replay INTEGER NOT NULL CHECK (replay IN (0, 1)),
  salt TEXT NOT NULL,       -- its tokens are derived from this
  attempt INTEGER NOT NULL, -- starts again when an operator retries a failed turn
  leases INTEGER NOT NULL,  -- how many were ever given, each numbered
  holder INTEGER NOT NULL,  -- the lease that has it, or had it last
  winner INTEGER,           -- the lease whose reply stands
  worker TEXT,
  started_at INTEGER,
  updated_at INTEGER NOT NULL,
  last_error TEXT,
  reply TEXT,
  PRIMARY KEY (conversation, number)
) STRICT, WITHOUT ROWID;

-- The lists of failed and retrying turns, and the next queued turn of a conversation.
CREATE INDEX inorder_turns_unsettled ON inorder_turns (status, conversation, from_seq, number)
  WHERE status IN ('retrying', 'failed');

CREATE TABLE inorder_gaps (
  position INTEGER PRIMARY KEY,
  conversation TEXT NOT NULL,
  from_seq INTEGER NOT NULL,
  to_seq INTEGER NOT NULL CHECK (to_seq >= from_seq),
  status TEXT NOT NULL CHECK (status IN ('open', 'filled', 'skipped')),
  flagged_at INTEGER NOT NULL,
  awaited INTEGER NOT NULL CHECK ((awaited > 0) = (status = 'open')),
  given_up INTEGER NOT NULL,
  late INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The gap that covers a seq.
CREATE UNIQUE INDEX inorder_gaps_ranges ON inorder_gaps (conversation, to_seq);
-- The list by status.
CREATE INDEX inorder_gaps_status ON inorder_gaps (status);

CREATE TABLE inorder_rejects (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  -- The queue message and the place in it, so that a redelivery is kept once.
  source TEXT NOT NULL UNIQUE,
  conversation TEXT,
  code TEXT NOT NULL,
  message TEXT NOT NULL,
  received_at INTEGER NOT NULL,
  encoding TEXT NOT NULL CHECK (encoding IN ('json', 'text', 'base64')),
  payload TEXT NOT NULL
) STRICT;

-- Erasing a conversation.
CREATE INDEX inorder_rejects_conversation ON inorder_rejects (conversation)
  WHERE conversation IS NOT NULL;

CREATE TABLE inorder_alerts (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  conversation TEXT,
  text TEXT NOT NULL,
  raised_at INTEGER NOT NULL,
  acknowledged_at INTEGER
) STRICT;

-- Counting and listing what nobody has acknowledged.
CREATE INDEX inorder_alerts_open ON inorder_alerts (id) WHERE acknowledged_at IS NULL;

-- Running totals as of the end of each minute that had traffic. Any period is a difference of two.
CREATE TABLE inorder_totals (
  minute INTEGER PRIMARY KEY,
  totals TEXT NOT NULL
) STRICT;

-- Where upkeep has got to.
CREATE TABLE inorder_upkeep (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  posted_through INTEGER NOT NULL DEFAULT 0, -- the last alert that ALERT_URL took
  posted_at INTEGER NOT NULL DEFAULT 0,      -- the last try
  conditions TEXT NOT NULL DEFAULT '[]',     -- lasting conditions that have been alerted
  canary_awaited_since INTEGER,
  canary_seen_at INTEGER,
  canary_ms INTEGER,
  retention_after TEXT NOT NULL DEFAULT ''   -- the last conversation that retention looked at
) STRICT;

INSERT INTO inorder_upkeep (id) VALUES (1);

-- Always empty. D1 has no logic between the statements of a batch, and only an error aborts one,
-- so a guard inserts here when what the batch assumes no longer holds.
CREATE TABLE inorder_guard (
  failed INTEGER CONSTRAINT inorder_stale CHECK (0)
) STRICT;
