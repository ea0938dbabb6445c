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
CREATE INDEX inorder_conversations_due ON inorder_conversations (phase, due_at)
  WHERE phase IS NOT NULL;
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
CREATE UNIQUE INDEX inorder_messages_keys ON inorder_messages (conversation, idempotency_key)
  WHERE idempotency_key IS NOT NULL;
CREATE INDEX inorder_messages_forks ON inorder_messages (conversation, seq, parent_seq)
  WHERE parent_seq IS NOT NULL;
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
CREATE UNIQUE INDEX inorder_gaps_ranges ON inorder_gaps (conversation, to_seq);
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
CREATE INDEX inorder_alerts_open ON inorder_alerts (id) WHERE acknowledged_at IS NULL;
CREATE TABLE inorder_totals (
  minute INTEGER PRIMARY KEY,
  totals TEXT NOT NULL
) STRICT;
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
CREATE TABLE inorder_guard (
  failed INTEGER CONSTRAINT inorder_stale CHECK (0)
) STRICT;
INSERT INTO inorder_conversations VALUES ('blocked', 1, 'producer', 1, 1, 3, 0, -1, 0, 1, NULL, 1798761601382, 1798761601382, 1798761602403, 1798761601382, NULL, 2, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]');
INSERT INTO inorder_conversations VALUES ('chat', 3, 'here', 1, 1, 2, 1, -1, 0, 1, 1798761600076, 1798761600076, 1798761600076, 1798761600076, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 2, 0, 2, 'running', 2, 2, 116, 0, 'abc8d965a08bec356d6a8ee0580a9204', 1, 1, 1, 'w', 1798761600097, 1798761900097, 300000, 1798762200097, 'abc8d965a08bec356d6a8ee0580a9204', '[]');
INSERT INTO inorder_conversations VALUES ('erased', 3, 'here', 1, 1, 1, 1, 1, 0, 0, NULL, 1798761600217, NULL, 1798761600261, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":1,"reason":"deleted"}]');
INSERT INTO inorder_conversations VALUES ('failed', 2, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761600167, 1798761600167, 1798761600167, 1798761600203, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'failed', 1, 1, 130, 0, '387258661fe6fae3260307d4db47331c', 1, 1, 1, 'w', 1798761600183, 1798761600203, 300000, 1798762200183, NULL, '[]');
INSERT INTO inorder_conversations VALUES ('late', 3, 'producer', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761600307, NULL, 1798761601382, NULL, NULL, 1, 1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]');
INSERT INTO inorder_conversations VALUES ('log', 0, 'here', 0, 1, 3, 3, -1, 0, 0, NULL, 1798761601382, NULL, 1798761601382, NULL, NULL, -1, -1, '97d1c0a877a116a32482f13c0a976108', 60000, 1798761661417, 1798762201417, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]');
INSERT INTO inorder_conversations VALUES ('paused', 1, 'here', 1, 1, 1, 0, -1, 1, 1, 1798761601382, 1798761601382, 1798761601382, 1798761601401, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]');
INSERT INTO inorder_conversations VALUES ('retrying', 2, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761600115, 1798761600115, 1798761600115, 1798761600150, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 130, 0, '9818a6a2d49987869d7cb22daa252e02', 1, 1, 1, 'w', 1798761600128, 1798765429485, 300000, 1798762200128, NULL, '[]');
INSERT INTO inorder_messages VALUES ('blocked', 3, 1798761601382, NULL, NULL, NULL, 'null');
INSERT INTO inorder_messages VALUES ('chat', 1, 1798761600006, NULL, 'k1', NULL, '"one?"');
INSERT INTO inorder_messages VALUES ('chat', 2, 1798761600076, NULL, NULL, NULL, '"two?"');
INSERT INTO inorder_messages VALUES ('erased', 1, 1798761600217, NULL, NULL, NULL, NULL);
INSERT INTO inorder_messages VALUES ('failed', 1, 1798761600167, NULL, NULL, NULL, '{"text":"it''s 😀"}');
INSERT INTO inorder_messages VALUES ('late', 1, 1798761601382, NULL, NULL, 'late', 'null');
INSERT INTO inorder_messages VALUES ('late', 2, 1798761600307, NULL, NULL, NULL, 'null');
INSERT INTO inorder_messages VALUES ('log', 1, 1798761601382, NULL, NULL, NULL, 'null');
INSERT INTO inorder_messages VALUES ('log', 2, 1798761601382, NULL, NULL, NULL, 'null');
INSERT INTO inorder_messages VALUES ('log', 3, 1798761601382, 1, NULL, NULL, 'null');
INSERT INTO inorder_messages VALUES ('paused', 1, 1798761601382, NULL, NULL, NULL, 'null');
INSERT INTO inorder_messages VALUES ('retrying', 1, 1798761600115, NULL, NULL, NULL, '{"text":"it''s 😀"}');
INSERT INTO inorder_evidence VALUES ('blocked', 2, 1798761601382);
INSERT INTO inorder_turns VALUES ('chat', 1, 'done', 1, 1, 116, 0, '017c52ec217d79703c5fc6a75172de0d', 1, 1, 1, 1, 'w', 1798761600026, 1798761600052, NULL, '"one"');
INSERT INTO inorder_turns VALUES ('erased', 1, 'void', 1, 1, 130, 0, 'bbddb508e9d925820e35338643c52f0c', 1, 1, 1, NULL, 'w', 1798761600237, 1798761600261, NULL, NULL);
INSERT INTO inorder_turns VALUES ('failed', 1, 'failed', 1, 1, 130, 0, '387258661fe6fae3260307d4db47331c', 1, 1, 1, NULL, 'w', 1798761600183, 1798761600203, 'broken', NULL);
INSERT INTO inorder_turns VALUES ('late', 1, 'done', 2, 2, 114, 0, '76ee749c2c173bca91a4822bbe557516', 1, 1, 1, 1, 'w', 1798761601336, 1798761601361, NULL, NULL);
INSERT INTO inorder_turns VALUES ('retrying', 1, 'retrying', 1, 1, 130, 0, '9818a6a2d49987869d7cb22daa252e02', 1, 1, 1, NULL, 'w', 1798761600128, 1798761600150, 'broken', NULL);
INSERT INTO inorder_gaps VALUES (1, 'late', 1, 1, 'skipped', 1798761601322, 0, 1, 1);
INSERT INTO inorder_gaps VALUES (2, 'blocked', 1, 2, 'open', 1798761602403, 2, 0, 0);
INSERT INTO inorder_rejects VALUES (1, '3', NULL, 'invalid_json', 'The content is not valid JSON: expected ident at line 1 column 2. Correct it and send it again.', 1798761601441, 'text', 'not JSON');
INSERT INTO inorder_alerts VALUES (1, 'turn_failed', 'failed', 'Conversation "failed" failed at seq 1, on attempt 1. It is blocked until the turn is retried, split or skipped.', 1798761600203, NULL);
INSERT INTO inorder_alerts VALUES (2, 'turn_failed', 'erased', 'Conversation "erased" failed at seq 1, on attempt 1. It is blocked until the turn is retried, split or skipped.', 1798761600261, NULL);
INSERT INTO inorder_alerts VALUES (3, 'gap', 'late', 'Conversation "late" is missing seq 1. The gap was skipped, and it has gone on.', 1798761601322, NULL);
INSERT INTO inorder_alerts VALUES (4, 'late', 'late', 'Conversation "late" received seq 1 after it had been skipped. Replay it to deliver it.', 1798761601382, NULL);
INSERT INTO inorder_alerts VALUES (5, 'reject', NULL, 'A queue message was rejected as invalid_json. It is kept, to be corrected or deleted.', 1798761601441, NULL);
INSERT INTO inorder_alerts VALUES (6, 'gap', 'blocked', 'Conversation "blocked" is missing seqs 1 to 2. That is more than GAP_SKIP_MAX, so it is blocked until the gap is filled or skipped.', 1798761602403, NULL);
INSERT INTO inorder_totals VALUES (29979360, '{"appended":12,"applied":2,"duplicates":0,"gaps":2,"late":1,"rejects":1,"failedAttempts":3,"optimisticAppends":0,"conflicts":0,"startedTurns":6,"waitedMs":1119}');
INSERT INTO inorder_upkeep VALUES (1, 0, 0, '[]', NULL, NULL, NULL, '');
