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
  END) VIRTUAL, stream TEXT NOT NULL DEFAULT 'default', turn_patient_until INTEGER, seeks_start INTEGER NOT NULL DEFAULT 0, clear_from INTEGER, began_at INTEGER,

  CHECK (applied_seq BETWEEN start_seq - 1 AND head_seq),
  CHECK (backlog BETWEEN 0 AND head_seq - applied_seq),
  CHECK ((turn_number IS NULL) = (turn_status IS NULL)),
  CHECK (turn_replay OR turn_from = applied_seq + 1),
  CHECK (turn_from <= turn_to)
) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_messages (
  conversation TEXT NOT NULL,
  seq INTEGER NOT NULL CHECK (seq >= 0),
  received_at INTEGER NOT NULL,
  parent_seq INTEGER CHECK (parent_seq < seq - 1), -- NULL means the message before
  idempotency_key TEXT,
  unapplied TEXT CHECK (unapplied IN ('late', 'failed')), -- why the cursor passed it
  body TEXT, text_id INTEGER, -- JSON, or NULL once erased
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
  reply TEXT, text_id INTEGER,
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
, ask_at INTEGER, dismissed INTEGER NOT NULL DEFAULT 0, late_replayed INTEGER NOT NULL DEFAULT 0) STRICT;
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
, queue TEXT, stream TEXT, is_rounded INTEGER NOT NULL DEFAULT 0) STRICT;
CREATE INDEX inorder_rejects_conversation ON inorder_rejects (conversation)
  WHERE conversation IS NOT NULL;
CREATE TABLE inorder_alerts (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  conversation TEXT,
  text TEXT NOT NULL,
  raised_at INTEGER NOT NULL,
  acknowledged_at INTEGER
, stream TEXT, seq INTEGER, turn_id TEXT, gap_id TEXT, reject_id INTEGER) STRICT;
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
, gap_clock TEXT NOT NULL DEFAULT '{}', prefixes TEXT NOT NULL DEFAULT '{}', prefixes_since INTEGER, labelled_at INTEGER, installation TEXT, position INTEGER, layouts TEXT NOT NULL DEFAULT '[1]', bindings TEXT, settled_layout INTEGER NOT NULL DEFAULT 1, rejects_alerted INTEGER NOT NULL DEFAULT 0, post_failures INTEGER NOT NULL DEFAULT 0, walks TEXT NOT NULL DEFAULT '{}', backlogs TEXT NOT NULL DEFAULT '{}', alerts_logged INTEGER NOT NULL DEFAULT 0, alerts_handed INTEGER NOT NULL DEFAULT 0, owning_worker TEXT CONSTRAINT inorder_other_worker CHECK (owning_worker <> '')) STRICT;
CREATE TABLE inorder_guard (
  failed INTEGER CONSTRAINT inorder_stale CHECK (0)
) STRICT;
CREATE INDEX inorder_conversations_due ON inorder_conversations (phase, stream, due_at)
  WHERE phase IS NOT NULL;
CREATE TABLE inorder_streams (
  name TEXT NOT NULL PRIMARY KEY,
  paused INTEGER NOT NULL DEFAULT 0 CHECK (paused IN (0, 1)),
  held_since INTEGER, -- the start of its handler's outage
  last_error TEXT,    -- the handler's last answer in that outage
  suspects TEXT,      -- as JSON, the failures in a row that may turn out to be an outage
  resumed_at INTEGER, -- the end of the last outage or pause
  started_at INTEGER  -- its latest attempt, under a TURN_RATE too slow to keep in memory
, ties INTEGER NOT NULL DEFAULT 0) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_parked (
  conversation TEXT NOT NULL PRIMARY KEY,
  since INTEGER NOT NULL,
  until INTEGER NOT NULL,
  is_fault INTEGER NOT NULL CHECK (is_fault IN (0, 1)) -- 0: only for an operator's action
) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_turn_endings (
  conversation TEXT NOT NULL,
  number INTEGER NOT NULL,
  ending TEXT NOT NULL CHECK (ending IN ('skipped', 'cancelled', 'superseded')),
  PRIMARY KEY (conversation, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX inorder_gaps_asks ON inorder_gaps (ask_at) WHERE status = 'open';
CREATE INDEX inorder_alerts_stale ON inorder_alerts (conversation, raised_at) WHERE kind = 'stale';
CREATE TABLE inorder_counts (
  figure TEXT NOT NULL,
  stream TEXT NOT NULL,
  counted TEXT NOT NULL,
  PRIMARY KEY (figure, stream)
) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;
CREATE INDEX inorder_conversations_clearing ON inorder_conversations (id)
  WHERE clear_from IS NOT NULL;
CREATE INDEX inorder_gaps_late ON inorder_gaps (position) WHERE late > late_replayed;
CREATE INDEX inorder_gaps_missing ON inorder_gaps (position)
  WHERE dismissed = 0 AND late < awaited + given_up;
CREATE INDEX inorder_alerts_conversation ON inorder_alerts (conversation)
  WHERE conversation IS NOT NULL;
CREATE INDEX inorder_alerts_rejects ON inorder_alerts (raised_at) WHERE kind = 'reject';
CREATE TABLE inorder_stops (
  conversation TEXT NOT NULL PRIMARY KEY,
  cause TEXT NOT NULL CHECK (cause IN ('zero', 'late_zero', 'conflict'))
) STRICT, WITHOUT ROWID;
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
CREATE TABLE inorder_windows (
  position INTEGER PRIMARY KEY,
  stream TEXT NOT NULL,
  opened_at INTEGER NOT NULL,
  events INTEGER NOT NULL,
  through TEXT NOT NULL -- JSON: [[conversation, the highest `sort` that the write held in it]]
) STRICT;
CREATE INDEX inorder_windows_due ON inorder_windows (stream, opened_at);
CREATE TABLE inorder_marks (
  conversation TEXT NOT NULL PRIMARY KEY,
  kind TEXT NOT NULL,
  sort TEXT,
  value TEXT
) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_erased_events (
  conversation TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  PRIMARY KEY (conversation, idempotency_key)
) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_stale_messages (
  conversation TEXT NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (conversation, seq)
) STRICT, WITHOUT ROWID;
CREATE TABLE inorder_follow_ups (
  position INTEGER PRIMARY KEY,
  due_at INTEGER NOT NULL, -- 0 with no delay, so that no clock decides their order
  source TEXT NOT NULL,
  conversation TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  body TEXT NOT NULL
) STRICT;
CREATE INDEX inorder_follow_ups_due ON inorder_follow_ups (due_at);
CREATE INDEX inorder_follow_ups_to ON inorder_follow_ups (conversation, due_at) WHERE due_at > 0;
CREATE INDEX inorder_follow_ups_from ON inorder_follow_ups (source) WHERE due_at > 0;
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
CREATE VIEW inorder_postponed AS SELECT 0 AS position, '' AS queue WHERE false;
CREATE INDEX inorder_rejects_waiting ON inorder_rejects (queue, stream)
  WHERE source GLOB 'waiting/*';
CREATE INDEX inorder_alerts_daily ON inorder_alerts (stream, kind, raised_at)
  WHERE kind IN ('stale', 'numbering') AND conversation IS NULL;
INSERT INTO inorder_conversations VALUES ('blocked', 1798761605005001, 'producer', 1, 1, 3, 0, -1, 0, 1, NULL, 1798761605005, 1798761605005, 1798761606020, 1798761605005, NULL, 2, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761605005);
INSERT INTO inorder_conversations VALUES ('chat', 1798761603562003, 'here', 1, 1, 2, 1, -1, 0, 1, 1798761603674, 1798761603674, 1798761603674, 1798761603674, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 2, 0, 2, 'running', 2, 2, 116, 0, 'n56a87c2f932ca7c25721cd37457179f4', 1, 1, 1, 'w', 1798761603690, 1798761903690, 300000, 1798762203690, '56a87c2f932ca7c25721cd37457179f4', '[]', 'default', NULL, 0, NULL, 1798761603562);
INSERT INTO inorder_conversations VALUES ('counted:k', 1798761600139001, 'producer', 1, 0, 0, -1, -1, 1, 1, 1798761600139, 1798761600139, 1798761600139, 1798761600139, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'counted', NULL, 0, NULL, 1798761600139);
INSERT INTO inorder_conversations VALUES ('erased', 1798761603821003, 'here', 1, 1, 1, 1, 1, 0, 0, NULL, 1798761603821, NULL, 1798761603854, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":1,"reason":"deleted"}]', 'default', NULL, 0, NULL, 1798761603821);
INSERT INTO inorder_conversations VALUES ('failed', 1798761603772002, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761603772, 1798761603772, 1798761603772, 1798761603805, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'failed', 1, 1, 130, 0, 'n6944bb0a656359f2af311f44b9c9fdd9', 1, 1, 1, 'w', 1798761603787, 1798761603805, 300000, 1798762203787, NULL, '[]', 'default', NULL, 0, NULL, 1798761603772);
INSERT INTO inorder_conversations VALUES ('held:erased', 1798761600088001, 'here', NULL, 1, 0, 0, 0, 0, 0, NULL, 1798761600088, NULL, NULL, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'held', NULL, 0, NULL, 1798761600088);
INSERT INTO inorder_conversations VALUES ('held:k', 1798761600160000, 'here', NULL, 1, 0, 0, -1, 0, 0, NULL, 1798761600160, NULL, NULL, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'held', NULL, 0, NULL, 1798761600160);
INSERT INTO inorder_conversations VALUES ('hook:0', 1798761602475004, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761602475, 1798761602475, 1798761602475, 1798761602519, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 114, 0, 'nd84ab6cfa05ac75b785d555489e0b68b', 2, 2, 2, NULL, 1798761602498, 1798761603519, 30000, 1798762202498, NULL, '[]', 'hook', NULL, 0, NULL, 1798761602475);
INSERT INTO inorder_conversations VALUES ('hook:1', 1798761602475004, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761602475, 1798761602475, 1798761602475, 1798761602519, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 114, 0, 'nd84ab6cfa05ac75b785d555489e0b68b', 2, 2, 2, NULL, 1798761602498, 1798761603519, 30000, 1798762202498, NULL, '[]', 'hook', NULL, 0, NULL, 1798761602475);
INSERT INTO inorder_conversations VALUES ('hook:2', 1798761602475004, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761602475, 1798761602475, 1798761602475, 1798761602519, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 114, 0, 'nd84ab6cfa05ac75b785d555489e0b68b', 2, 2, 2, NULL, 1798761602498, 1798761603519, 30000, 1798762202498, NULL, '[]', 'hook', NULL, 0, NULL, 1798761602475);
INSERT INTO inorder_conversations VALUES ('late', 1798761603927003, 'producer', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761603927, NULL, 1798761605005, NULL, NULL, 1, 1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761603927);
INSERT INTO inorder_conversations VALUES ('log', 1798761605005000, 'here', 0, 1, 3, 3, -1, 0, 0, NULL, 1798761605005, NULL, 1798761605005, NULL, NULL, -1, -1, 'ecc0608f9b94d0dbe82d0aa4c67b51ce', 60000, 1798761665047, 1798762205047, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761605005);
INSERT INTO inorder_conversations VALUES ('long', 1798761603615002, 'here', 1, 1, 1, 1, -1, 0, 0, NULL, 1798761603615, NULL, 1798761603662, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761603615);
INSERT INTO inorder_conversations VALUES ('paused', 1798761605005001, 'here', 1, 1, 1, 0, -1, 1, 1, 1798761605005, 1798761605005, 1798761605005, 1798761605024, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761605005);
INSERT INTO inorder_conversations VALUES ('retrying', 1798761603707002, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761603707, 1798761603707, 1798761603707, 1798761603749, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 130, 0, 'ne41985170feae40ac1eb0dc9fdf790b1', 1, 1, 1, 'w', 1798761603730, 1798765561563, 300000, 1798762203730, NULL, '[]', 'default', NULL, 0, NULL, 1798761603707);
INSERT INTO inorder_conversations VALUES ('shop:k', 1798761600013000, 'here', 1, 1, 1, 1, -1, 0, 0, NULL, 1798761600013, NULL, 1798761600013, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'shop', NULL, 0, NULL, 1798761600013);
INSERT INTO inorder_conversations VALUES ('sms:dismissed', 1798761600372003, 'producer', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761600372, NULL, 1798761601418, NULL, NULL, 1, 1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'sms', NULL, 0, NULL, 1798761600372);
INSERT INTO inorder_conversations VALUES ('sms:parked', 1798761601455000, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761601455, 1798761601455, 1798761601455, 1798761601455, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'sms', NULL, 0, NULL, 1798761601455);
INSERT INTO inorder_conversations VALUES ('sms:skipped', 1798761600291003, 'here', 1, 1, 1, 1, -1, 0, 0, NULL, 1798761600291, NULL, 1798761600345, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":1,"reason":"failed"}]', 'sms', NULL, 0, NULL, 1798761600291);
INSERT INTO inorder_conversations VALUES ('sms:superseded', 1798761600209004, 'here', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761600238, NULL, 1798761600275, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 2, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":2,"reason":"failed"}]', 'sms', NULL, 0, NULL, 1798761600209);
INSERT INTO inorder_conversations VALUES ('stale:k', 1798761600174000, 'here', 1, 1, 2, 0, -1, 0, 2, 1798761600174, 1798761600189, 1798761600174, 1798761600174, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'stale', NULL, 0, NULL, 1798761600174);
INSERT INTO inorder_messages VALUES ('blocked', 3, 1798761605005, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('chat', 1, 1798761603562, NULL, 'k1', NULL, '"one?"', NULL);
INSERT INTO inorder_messages VALUES ('chat', 2, 1798761603674, NULL, NULL, NULL, '"two?"', NULL);
INSERT INTO inorder_messages VALUES ('counted:k', 0, 1798761600139, NULL, NULL, NULL, '{"k":"k","n":0,"t":0}', NULL);
INSERT INTO inorder_messages VALUES ('failed', 1, 1798761603772, NULL, NULL, NULL, '{"text":"it''s 😀"}', NULL);
INSERT INTO inorder_messages VALUES ('hook:0', 1, 1798761602475, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('hook:1', 1, 1798761602475, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('hook:2', 1, 1798761602475, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('late', 1, 1798761605005, NULL, NULL, 'late', 'null', NULL);
INSERT INTO inorder_messages VALUES ('late', 2, 1798761603927, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('log', 1, 1798761605005, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('log', 2, 1798761605005, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('log', 3, 1798761605005, 1, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('long', 1, 1798761603615, NULL, NULL, NULL, '', 1);
INSERT INTO inorder_messages VALUES ('paused', 1, 1798761605005, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('retrying', 1, 1798761603707, NULL, NULL, NULL, '{"text":"it''s 😀"}', NULL);
INSERT INTO inorder_messages VALUES ('shop:k', 1, 1798761600013, NULL, NULL, NULL, '{"emit":["shop","k",{"n":2},"1h"],"n":1}', NULL);
INSERT INTO inorder_messages VALUES ('sms:dismissed', 2, 1798761600372, NULL, NULL, NULL, '{"n":2}', NULL);
INSERT INTO inorder_messages VALUES ('sms:parked', 1, 1798761601455, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('sms:skipped', 1, 1798761600291, NULL, NULL, 'failed', 'null', NULL);
INSERT INTO inorder_messages VALUES ('sms:superseded', 1, 1798761600209, NULL, NULL, 'failed', 'null', NULL);
INSERT INTO inorder_messages VALUES ('sms:superseded', 2, 1798761600238, NULL, NULL, 'failed', 'null', NULL);
INSERT INTO inorder_messages VALUES ('stale:k', 1, 1798761600174, NULL, 'xEm0piNx-R9fwbplGeLUfkCQ', NULL, '{"k":"k","n":0,"t":2}', NULL);
INSERT INTO inorder_messages VALUES ('stale:k', 2, 1798761600189, NULL, '6Xc2qJwG6_zrhYIbFFfAPItF', NULL, '{"k":"k","n":0,"t":1}', NULL);
INSERT INTO inorder_evidence VALUES ('blocked', 2, 1798761605005);
INSERT INTO inorder_turns VALUES ('chat', 1, 'done', 1, 1, 116, 0, 'n2287546af4d8ea07e81b2ebd6117a2d6', 1, 1, 1, 1, 'w', 1798761603579, 1798761603599, NULL, '"one"', NULL);
INSERT INTO inorder_turns VALUES ('erased', 1, 'void', 1, 1, 130, 0, 'ne9dce90b61962de2baa614427600ab15', 1, 1, 1, NULL, 'w', 1798761603836, 1798761603883, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('failed', 1, 'failed', 1, 1, 130, 0, 'n6944bb0a656359f2af311f44b9c9fdd9', 1, 1, 1, NULL, 'w', 1798761603787, 1798761603805, 'broken', NULL, NULL);
INSERT INTO inorder_turns VALUES ('hook:0', 1, 'retrying', 1, 1, 114, 0, 'nd84ab6cfa05ac75b785d555489e0b68b', 2, 2, 2, NULL, NULL, 1798761602498, 1798761602519, 'HTTP 503', NULL, NULL);
INSERT INTO inorder_turns VALUES ('hook:1', 1, 'retrying', 1, 1, 114, 0, 'nd84ab6cfa05ac75b785d555489e0b68b', 2, 2, 2, NULL, NULL, 1798761602498, 1798761602519, 'HTTP 503', NULL, NULL);
INSERT INTO inorder_turns VALUES ('hook:2', 1, 'retrying', 1, 1, 114, 0, 'nd84ab6cfa05ac75b785d555489e0b68b', 2, 2, 2, NULL, NULL, 1798761602498, 1798761602519, 'HTTP 503', NULL, NULL);
INSERT INTO inorder_turns VALUES ('late', 1, 'done', 2, 2, 114, 0, 'n4b741e13fe37e6fc66e5519045717669', 1, 1, 1, 1, 'w', 1798761604961, 1798761604982, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('long', 1, 'done', 1, 1, 1112, 0, 'n5cf55dc2b71dd88e09457c7022b801a3', 1, 1, 1, 1, 'w', 1798761603636, 1798761603662, NULL, '', 2);
INSERT INTO inorder_turns VALUES ('retrying', 1, 'retrying', 1, 1, 130, 0, 'ne41985170feae40ac1eb0dc9fdf790b1', 1, 1, 1, NULL, 'w', 1798761603730, 1798761603749, 'broken', NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:dismissed', 1, 'done', 2, 2, 117, 0, 'n3a771f7be02e19902b47fd2b2e748ed2', 1, 1, 1, 1, NULL, 1798761601398, 1798761601418, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:skipped', 1, 'failed', 1, 1, 114, 0, 'ne8e346fd4ce6c5562d3185314ec60524', 1, 1, 1, NULL, NULL, 1798761600313, 1798761600345, 'The worker gave no reason.', NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:superseded', 1, 'void', 1, 1, 114, 0, 'n18481f592508374125d0650e2227802f', 1, 1, 1, NULL, NULL, 1798761600224, 1798761600245, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:superseded', 2, 'failed', 1, 2, 228, 0, 'n21a138e3f7c94c01b48a41c70f931383', 1, 1, 1, NULL, NULL, 1798761600260, 1798761600275, NULL, NULL, NULL);
INSERT INTO inorder_gaps VALUES (1, 'sms:dismissed', 1, 1, 'skipped', 1798761601388, 0, 1, 0, NULL, 1, 0);
INSERT INTO inorder_gaps VALUES (2, 'late', 1, 1, 'skipped', 1798761604946, 0, 1, 1, NULL, 0, 0);
INSERT INTO inorder_gaps VALUES (3, 'blocked', 1, 2, 'open', 1798761606020, 2, 0, 0, NULL, 0, 0);
INSERT INTO inorder_rejects VALUES (1, '3', NULL, 'invalid_json', 'The content is not valid JSON: expected ident at line 1 column 2. Correct it and send it again.', 1798761605086, 'text', 'not JSON', 'inorder', NULL, 0);
INSERT INTO inorder_rejects VALUES (2, 'waiting/4@events', NULL, 'misconfigured', 'Its stream has a bad setting. It is stored by itself once that is corrected.', 1798761620726, 'json', '{"order":1}', 'inorder', 'events', 0);
INSERT INTO inorder_alerts VALUES (1, 'numbering', 'counted:k', 'Conversation "counted:k" has been paused. Its sender counts from 0. Set `startSeq: 0` on its stream, and it goes on from 0 by itself.', 1798761600139, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO inorder_alerts VALUES (2, 'turn_failed', 'sms:skipped', 'Conversation "sms:skipped" failed at seq 1, on attempt 1. It is blocked until it is retried or skipped.', 1798761600325, NULL, NULL, 1, 't1-e8e346fd4c_c21zOnNraXBwZWQ', NULL, NULL);
INSERT INTO inorder_alerts VALUES (3, 'gap', 'sms:dismissed', 'Conversation "sms:dismissed" is missing seq 1. The gap was skipped, and it has gone on. If its earlier events were applied before inorder read this queue, give the stream `startAfter`.', 1798761601388, NULL, NULL, 1, NULL, 'g1_c21zOmRpc21pc3NlZA', NULL);
INSERT INTO inorder_alerts VALUES (4, 'parked', 'sms:parked', 'Conversation "sms:parked" is parked, because the database refuses to write it. Other conversations go on, and this one is tried again by itself. The Worker''s log has the database''s message.', 1798761601488, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO inorder_alerts VALUES (5, 'turn_failed', 'failed', 'Conversation "failed" failed at seq 1, on attempt 1. It is blocked until it is retried or skipped.', 1798761603805, NULL, NULL, 1, 't1-6944bb0a65_ZmFpbGVk', NULL, NULL);
INSERT INTO inorder_alerts VALUES (6, 'turn_failed', 'erased', 'Conversation "erased" failed at seq 1, on attempt 1. It is blocked until it is retried or skipped.', 1798761603854, NULL, NULL, 1, 't1-e9dce90b61_ZXJhc2Vk', NULL, NULL);
INSERT INTO inorder_alerts VALUES (7, 'gap', 'late', 'Conversation "late" is missing seq 1. The gap was skipped, and it has gone on. If its earlier events were applied before inorder read this queue, give the stream `startAfter`.', 1798761604946, NULL, NULL, 1, NULL, 'g1_bGF0ZQ', NULL);
INSERT INTO inorder_alerts VALUES (8, 'late', 'late', 'Conversation "late" received seq 1 after it had been skipped. Replay it to deliver it.', 1798761605005, NULL, NULL, 1, NULL, NULL, NULL);
INSERT INTO inorder_alerts VALUES (9, 'reject', NULL, 'A queue message was rejected as invalid_json. It is kept, to be corrected or deleted.', 1798761605086, NULL, NULL, NULL, NULL, NULL, 1);
INSERT INTO inorder_alerts VALUES (10, 'gap', 'blocked', 'Conversation "blocked" is missing seqs 1 to 2. That is more than GAP_SKIP_MAX, so it is blocked until the gap is filled or skipped. If its earlier events were applied before inorder read this queue, give the stream `startAfter`.', 1798761606020, NULL, NULL, 1, NULL, 'g2_YmxvY2tlZA', NULL);
INSERT INTO inorder_alerts VALUES (11, 'reject', NULL, 'A queue message was rejected as misconfigured. It is kept, to be corrected or deleted.', 1798761620726, NULL, 'events', NULL, NULL, NULL, 2);
INSERT INTO inorder_totals VALUES (29979360, '{"appended":25,"applied":5,"failedAttempts":10,"gaps":3,"late":1,"rejects":1,"startedTurns":14,"superseded":1,"waitedMs":2255}');
INSERT INTO inorder_upkeep VALUES (1, 0, 0, '[]', NULL, NULL, NULL, '', '{}', '{"counted":"counted:","held":"held:","hook":"hook:","shop":"shop:","sms":"sms:","stale":"stale:"}', 1798761600272, 1798761600272, NULL, NULL, '[1]', NULL, 1, 2, 0, '{}', '{}', 11, 11, NULL);
INSERT INTO inorder_streams VALUES ('hook', 1, NULL, NULL, '{"failures":6,"attempts":[{"id":{"conversation":"hook:0","number":1,"tag":"d84ab6cfa0"},"lease":2},{"id":{"conversation":"hook:1","number":1,"tag":"d84ab6cfa0"},"lease":2},{"id":{"conversation":"hook:2","number":1,"tag":"d84ab6cfa0"},"lease":2}],"since":1798761602498}', NULL, NULL, 0);
INSERT INTO inorder_streams VALUES ('sms', 1, NULL, NULL, NULL, NULL, NULL, 0);
INSERT INTO inorder_streams VALUES ('stale', 1, NULL, NULL, NULL, NULL, NULL, 0);
INSERT INTO inorder_parked VALUES ('sms:parked', 1798761601488, 1798761603488, 1);
INSERT INTO inorder_turn_endings VALUES ('sms:skipped', 1, 'skipped');
INSERT INTO inorder_turn_endings VALUES ('sms:superseded', 1, 'superseded');
INSERT INTO inorder_turn_endings VALUES ('sms:superseded', 2, 'cancelled');
INSERT INTO inorder_texts VALUES (1, '"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"');
INSERT INTO inorder_texts VALUES (2, '"rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr"');
INSERT INTO inorder_stops VALUES ('counted:k', 'zero');
INSERT INTO inorder_held VALUES ('held:k', 'n280000000000000011', '6Xc2qJwG6_zrhYIbFFfAPItF', 200000, 1798761600160, '1', '{"k":"k","n":0,"t":1}');
INSERT INTO inorder_windows VALUES (2, 'held', 1798761600160, 1, '[["held:k","n280000000000000011\u0001"]]');
INSERT INTO inorder_marks VALUES ('held:erased', 'n', NULL, NULL);
INSERT INTO inorder_marks VALUES ('held:k', 'n', NULL, NULL);
INSERT INTO inorder_marks VALUES ('stale:k', 'n', 'n280000000000000012', '2');
INSERT INTO inorder_erased_events VALUES ('held:erased', 'oN4MF_mPlb3A7Nds63rLLE1B');
INSERT INTO inorder_stale_messages VALUES ('stale:k', 2);
INSERT INTO inorder_follow_ups VALUES (1, 1798765200013, 'shop:k', 'shop:k', 'emit d348ee0722ecc50eaeada4b29a65e3b6', '{"n":2}');
INSERT INTO inorder_rebuilds VALUES ('shop', 'e44ec2396d0666fda7ac1baa5ec2cb06', NULL, 'shop:k', 1798761600025, 1798761600066, 1, 1, 0, '[]');
