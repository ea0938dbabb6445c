-- The routes write these two, in the transaction that stamps the event. Their constraints refuse
-- at once what the handler could only fail on later: a taken id, or a change to an unknown task.
CREATE TABLE task_ids (
  id TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE audit_log (
  task_id TEXT NOT NULL REFERENCES task_ids,
  client_ip TEXT,
  at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;

-- The handler writes this one, in the transaction that moves the cursor.
CREATE TABLE tasks (
  id TEXT PRIMARY KEY,
  title TEXT NOT NULL,
  minutes INTEGER NOT NULL DEFAULT 0,
  revision INTEGER NOT NULL DEFAULT 1
) STRICT, WITHOUT ROWID;
