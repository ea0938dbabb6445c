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
, gap_clock TEXT NOT NULL DEFAULT '{}', prefixes TEXT NOT NULL DEFAULT '{}', prefixes_since INTEGER, labelled_at INTEGER, installation TEXT, position INTEGER, layouts TEXT NOT NULL DEFAULT '[1]', bindings TEXT, settled_layout INTEGER NOT NULL DEFAULT 1, rejects_alerted INTEGER NOT NULL DEFAULT 0, post_failures INTEGER NOT NULL DEFAULT 0, walks TEXT NOT NULL DEFAULT '{}', backlogs TEXT NOT NULL DEFAULT '{}') STRICT;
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
) STRICT, WITHOUT ROWID;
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
CREATE TABLE inorder_postponed (
  position INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  message_id TEXT NOT NULL,
  is_rounded INTEGER NOT NULL CHECK (is_rounded IN (0, 1)),
  content TEXT NOT NULL
) STRICT;
CREATE INDEX inorder_postponed_queue ON inorder_postponed (queue);
CREATE INDEX inorder_alerts_conversation ON inorder_alerts (conversation)
  WHERE conversation IS NOT NULL;
CREATE INDEX inorder_alerts_rejects ON inorder_alerts (raised_at) WHERE kind = 'reject';
INSERT INTO inorder_conversations VALUES ('blocked', 1798761604783001, 'producer', 1, 1, 3, 0, -1, 0, 1, NULL, 1798761604783, 1798761604783, 1798761605803, 1798761604783, NULL, 2, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761604783);
INSERT INTO inorder_conversations VALUES ('chat', 1798761603383003, 'here', 1, 1, 2, 1, -1, 0, 1, 1798761603498, 1798761603498, 1798761603498, 1798761603498, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 2, 0, 2, 'running', 2, 2, 116, 0, 'ne678c23b007c36cd764995a03c5089b8', 1, 1, 1, 'w', 1798761603513, 1798761903513, 300000, 1798762203513, 'e678c23b007c36cd764995a03c5089b8', '[]', 'default', NULL, 0, NULL, 1798761603383);
INSERT INTO inorder_conversations VALUES ('erased', 1798761603627003, 'here', 1, 1, 1, 1, 1, 0, 0, NULL, 1798761603627, NULL, 1798761603662, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":1,"reason":"deleted"}]', 'default', NULL, 0, NULL, 1798761603627);
INSERT INTO inorder_conversations VALUES ('failed', 1798761603578002, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761603578, 1798761603578, 1798761603578, 1798761603612, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'failed', 1, 1, 130, 0, 'nb5993f7f79accdf91ad769bd637080d0', 1, 1, 1, 'w', 1798761603597, 1798761603612, 300000, 1798762203597, NULL, '[]', 'default', NULL, 0, NULL, 1798761603578);
INSERT INTO inorder_conversations VALUES ('hook:0', 1798761602285006, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761602285, 1798761602285, 1798761602285, 1798761603362, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 114, 0, 'n3110c6e15cec5422de0b6f147888da2e', 3, 3, 3, NULL, 1798761603331, 1798761604362, 30000, 1798762203331, NULL, '[]', 'hook', NULL, 0, NULL, 1798761602285);
INSERT INTO inorder_conversations VALUES ('hook:1', 1798761602285006, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761602285, 1798761602285, 1798761602285, 1798761603362, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 114, 0, 'n3110c6e15cec5422de0b6f147888da2e', 3, 3, 3, NULL, 1798761603331, 1798761604362, 30000, 1798762203331, NULL, '[]', 'hook', NULL, 0, NULL, 1798761602285);
INSERT INTO inorder_conversations VALUES ('hook:2', 1798761602285006, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761602285, 1798761602285, 1798761602285, 1798761603362, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 114, 0, 'n3110c6e15cec5422de0b6f147888da2e', 3, 3, 3, NULL, 1798761603331, 1798761604362, 30000, 1798762203331, NULL, '[]', 'hook', NULL, 0, NULL, 1798761602285);
INSERT INTO inorder_conversations VALUES ('late', 1798761603713003, 'producer', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761603713, NULL, 1798761604783, NULL, NULL, 1, 1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761603713);
INSERT INTO inorder_conversations VALUES ('log', 1798761604783000, 'here', 0, 1, 3, 3, -1, 0, 0, NULL, 1798761604783, NULL, 1798761604783, NULL, NULL, -1, -1, '2624d66c6ed6f6f308b998a0ca2293f2', 60000, 1798761664830, 1798762204830, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761604783);
INSERT INTO inorder_conversations VALUES ('long', 1798761603447002, 'here', 1, 1, 1, 1, -1, 0, 0, NULL, 1798761603447, NULL, 1798761603488, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761603447);
INSERT INTO inorder_conversations VALUES ('paused', 1798761604783001, 'here', 1, 1, 1, 0, -1, 1, 1, 1798761604783, 1798761604783, 1798761604783, 1798761604806, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'default', NULL, 0, NULL, 1798761604783);
INSERT INTO inorder_conversations VALUES ('retrying', 1798761603530002, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761603530, 1798761603530, 1798761603530, 1798761603564, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, 1, 'retrying', 1, 1, 130, 0, 'n5dcc7d0cde038c185b453577c2b3dd39', 1, 1, 1, 'w', 1798761603548, 1798765491035, 300000, 1798762203548, NULL, '[]', 'default', NULL, 0, NULL, 1798761603530);
INSERT INTO inorder_conversations VALUES ('sms:dismissed', 1798761600179003, 'producer', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761600179, NULL, 1798761601233, NULL, NULL, 1, 1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'sms', NULL, 0, NULL, 1798761600179);
INSERT INTO inorder_conversations VALUES ('sms:parked', 1798761601261000, 'here', 1, 1, 1, 0, -1, 0, 1, 1798761601261, 1798761601261, 1798761601261, 1798761601261, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 'sms', NULL, 0, NULL, 1798761601261);
INSERT INTO inorder_conversations VALUES ('sms:skipped', 1798761600088003, 'here', 1, 1, 1, 1, -1, 0, 0, NULL, 1798761600088, NULL, 1798761600151, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":1,"reason":"failed"}]', 'sms', NULL, 0, NULL, 1798761600088);
INSERT INTO inorder_conversations VALUES ('sms:superseded', 1798761600006004, 'here', 1, 1, 2, 2, -1, 0, 0, NULL, 1798761600044, NULL, 1798761600072, NULL, NULL, -1, -1, NULL, NULL, NULL, NULL, 2, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[{"fromSeq":1,"toSeq":2,"reason":"failed"}]', 'sms', NULL, 0, NULL, 1798761600006);
INSERT INTO inorder_messages VALUES ('blocked', 3, 1798761604783, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('chat', 1, 1798761603383, NULL, 'k1', NULL, '"one?"', NULL);
INSERT INTO inorder_messages VALUES ('chat', 2, 1798761603498, NULL, NULL, NULL, '"two?"', NULL);
INSERT INTO inorder_messages VALUES ('failed', 1, 1798761603578, NULL, NULL, NULL, '{"text":"it''s 😀"}', NULL);
INSERT INTO inorder_messages VALUES ('hook:0', 1, 1798761602285, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('hook:1', 1, 1798761602285, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('hook:2', 1, 1798761602285, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('late', 1, 1798761604783, NULL, NULL, 'late', 'null', NULL);
INSERT INTO inorder_messages VALUES ('late', 2, 1798761603713, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('log', 1, 1798761604783, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('log', 2, 1798761604783, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('log', 3, 1798761604783, 1, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('long', 1, 1798761603447, NULL, NULL, NULL, '', 1);
INSERT INTO inorder_messages VALUES ('paused', 1, 1798761604783, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('retrying', 1, 1798761603530, NULL, NULL, NULL, '{"text":"it''s 😀"}', NULL);
INSERT INTO inorder_messages VALUES ('sms:dismissed', 2, 1798761600179, NULL, NULL, NULL, '{"n":2}', NULL);
INSERT INTO inorder_messages VALUES ('sms:parked', 1, 1798761601261, NULL, NULL, NULL, 'null', NULL);
INSERT INTO inorder_messages VALUES ('sms:skipped', 1, 1798761600088, NULL, NULL, 'failed', 'null', NULL);
INSERT INTO inorder_messages VALUES ('sms:superseded', 1, 1798761600006, NULL, NULL, 'failed', 'null', NULL);
INSERT INTO inorder_messages VALUES ('sms:superseded', 2, 1798761600044, NULL, NULL, 'failed', 'null', NULL);
INSERT INTO inorder_evidence VALUES ('blocked', 2, 1798761604783);
INSERT INTO inorder_turns VALUES ('chat', 1, 'done', 1, 1, 116, 0, 'n16b803d65b1a8f4d5608b4f386393f0b', 1, 1, 1, 1, 'w', 1798761603401, 1798761603421, NULL, '"one"', NULL);
INSERT INTO inorder_turns VALUES ('erased', 1, 'void', 1, 1, 130, 0, 'n408389c094b58849e5fc5524cf1ae7d2', 1, 1, 1, NULL, 'w', 1798761603648, 1798761603678, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('failed', 1, 'failed', 1, 1, 130, 0, 'nb5993f7f79accdf91ad769bd637080d0', 1, 1, 1, NULL, 'w', 1798761603597, 1798761603612, 'broken', NULL, NULL);
INSERT INTO inorder_turns VALUES ('hook:0', 1, 'retrying', 1, 1, 114, 0, 'n3110c6e15cec5422de0b6f147888da2e', 3, 3, 3, NULL, NULL, 1798761603331, 1798761603362, 'HTTP 503', NULL, NULL);
INSERT INTO inorder_turns VALUES ('hook:1', 1, 'retrying', 1, 1, 114, 0, 'n3110c6e15cec5422de0b6f147888da2e', 3, 3, 3, NULL, NULL, 1798761603331, 1798761603362, 'HTTP 503', NULL, NULL);
INSERT INTO inorder_turns VALUES ('hook:2', 1, 'retrying', 1, 1, 114, 0, 'n3110c6e15cec5422de0b6f147888da2e', 3, 3, 3, NULL, NULL, 1798761603331, 1798761603362, 'HTTP 503', NULL, NULL);
INSERT INTO inorder_turns VALUES ('late', 1, 'done', 2, 2, 114, 0, 'nb35e9d1b6faaad214f6229eae4b18a97', 1, 1, 1, 1, 'w', 1798761604739, 1798761604752, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('long', 1, 'done', 1, 1, 1112, 0, 'n878f6722c2650316ae3b7886abfd38c1', 1, 1, 1, 1, 'w', 1798761603463, 1798761603488, NULL, '', 2);
INSERT INTO inorder_turns VALUES ('retrying', 1, 'retrying', 1, 1, 130, 0, 'n5dcc7d0cde038c185b453577c2b3dd39', 1, 1, 1, NULL, 'w', 1798761603548, 1798761603564, 'broken', NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:dismissed', 1, 'done', 2, 2, 117, 0, 'n9bfb02ac4d3a39862ca59371dfc1517b', 1, 1, 1, 1, NULL, 1798761601211, 1798761601233, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:skipped', 1, 'failed', 1, 1, 114, 0, 'n1caf0d76cdcc598d7480c8eb33d77c5b', 1, 1, 1, NULL, NULL, 1798761600111, 1798761600151, 'The worker gave no reason.', NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:superseded', 1, 'void', 1, 1, 114, 0, 'n6452e02b425cc0b5d808388c19beb8d8', 1, 1, 1, NULL, NULL, 1798761600024, 1798761600055, NULL, NULL, NULL);
INSERT INTO inorder_turns VALUES ('sms:superseded', 2, 'failed', 1, 2, 228, 0, 'n2fc533f2abf21c8df20fa6be93c44459', 1, 1, 1, NULL, NULL, 1798761600061, 1798761600072, NULL, NULL, NULL);
INSERT INTO inorder_gaps VALUES (1, 'sms:dismissed', 1, 1, 'skipped', 1798761601196, 0, 1, 0, NULL, 1, 0);
INSERT INTO inorder_gaps VALUES (2, 'late', 1, 1, 'skipped', 1798761604725, 0, 1, 1, NULL, 0, 0);
INSERT INTO inorder_gaps VALUES (3, 'blocked', 1, 2, 'open', 1798761605803, 2, 0, 0, NULL, 0, 0);
INSERT INTO inorder_rejects VALUES (1, '1', NULL, 'invalid_json', 'The content is not valid JSON: expected ident at line 1 column 2. Correct it and send it again.', 1798761604850, 'text', 'not JSON', 'inorder', NULL, 0);
INSERT INTO inorder_alerts VALUES (1, 'turn_failed', 'sms:skipped', 'Conversation "sms:skipped" failed at seq 1, on attempt 1. It is blocked until the turn is retried, split or skipped.', 1798761600138, NULL, NULL, 1, 't1-1caf0d76cd_c21zOnNraXBwZWQ', NULL, NULL);
INSERT INTO inorder_alerts VALUES (2, 'gap', 'sms:dismissed', 'Conversation "sms:dismissed" is missing seq 1. The gap was skipped, and it has gone on.', 1798761601196, NULL, NULL, 1, NULL, 'g1_c21zOmRpc21pc3NlZA', NULL);
INSERT INTO inorder_alerts VALUES (3, 'parked', 'sms:parked', 'Conversation "sms:parked" is parked, because the database refuses to write it. Other conversations go on, and this one is tried again by itself. The Worker''s log has the database''s message.', 1798761601290, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO inorder_alerts VALUES (4, 'turn_failed', 'failed', 'Conversation "failed" failed at seq 1, on attempt 1. It is blocked until the turn is retried, split or skipped.', 1798761603612, NULL, NULL, 1, 't1-b5993f7f79_ZmFpbGVk', NULL, NULL);
INSERT INTO inorder_alerts VALUES (5, 'turn_failed', 'erased', 'Conversation "erased" failed at seq 1, on attempt 1. It is blocked until the turn is retried, split or skipped.', 1798761603662, NULL, NULL, 1, 't1-408389c094_ZXJhc2Vk', NULL, NULL);
INSERT INTO inorder_alerts VALUES (6, 'gap', 'late', 'Conversation "late" is missing seq 1. The gap was skipped, and it has gone on.', 1798761604725, NULL, NULL, 1, NULL, 'g1_bGF0ZQ', NULL);
INSERT INTO inorder_alerts VALUES (7, 'late', 'late', 'Conversation "late" received seq 1 after it had been skipped. Replay it to deliver it.', 1798761604783, NULL, NULL, 1, NULL, NULL, NULL);
INSERT INTO inorder_alerts VALUES (8, 'reject', NULL, 'A queue message was rejected as invalid_json. It is kept, to be corrected or deleted.', 1798761604850, NULL, NULL, NULL, NULL, NULL, 1);
INSERT INTO inorder_alerts VALUES (9, 'gap', 'blocked', 'Conversation "blocked" is missing seqs 1 to 2. That is more than GAP_SKIP_MAX, so it is blocked until the gap is filled or skipped.', 1798761605803, NULL, NULL, 1, NULL, 'g2_YmxvY2tlZA', NULL);
INSERT INTO inorder_totals VALUES (29979360, '{"appended":21,"applied":4,"duplicates":0,"gaps":3,"late":1,"repaired":0,"superseded":1,"rejects":1,"failedAttempts":13,"optimisticAppends":0,"conflicts":0,"startedTurns":14,"waitedMs":2261}');
INSERT INTO inorder_upkeep VALUES (1, 0, 0, '[]', NULL, NULL, NULL, '', '{}', '{"hook":"hook:","sms":"sms:"}', 1798761600256, 1798761600256, NULL, NULL, '[1]', NULL, 1, 1, 0, '{}', '{}');
INSERT INTO inorder_streams VALUES ('hook', 1, NULL, NULL, '{"failures":9,"attempts":[{"id":{"conversation":"hook:0","number":1,"tag":"3110c6e15c"},"lease":3},{"id":{"conversation":"hook:1","number":1,"tag":"3110c6e15c"},"lease":3},{"id":{"conversation":"hook:2","number":1,"tag":"3110c6e15c"},"lease":3}]}', NULL, NULL);
INSERT INTO inorder_streams VALUES ('sms', 1, NULL, NULL, NULL, NULL, NULL);
INSERT INTO inorder_parked VALUES ('sms:parked', 1798761601290, 1798761603290, 1);
INSERT INTO inorder_turn_endings VALUES ('sms:skipped', 1, 'skipped');
INSERT INTO inorder_turn_endings VALUES ('sms:superseded', 1, 'superseded');
INSERT INTO inorder_turn_endings VALUES ('sms:superseded', 2, 'cancelled');
INSERT INTO inorder_texts VALUES (1, '"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"');
INSERT INTO inorder_texts VALUES (2, '"rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr"');
INSERT INTO inorder_postponed VALUES (1, 'inorder', '2', 0, '{"order":1}');
