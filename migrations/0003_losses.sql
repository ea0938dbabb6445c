-- Dealing with losses, and upkeep in bounded steps. No message or turn is rewritten, and the code of
-- release 0.1.0 runs on the result.

-- Bodies and replies of about 1 to 2 KB, which would otherwise take a page of 4 KB each.
CREATE TABLE inorder_texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;
-- Set where the body or the reply is there. Its own column then holds an empty string.
ALTER TABLE inorder_messages ADD COLUMN text_id INTEGER;
ALTER TABLE inorder_turns ADD COLUMN text_id INTEGER;

-- Set while a large erase is still deleting rows: the lowest seq that it has not reached. It is a
-- column because a full database takes no new row.
ALTER TABLE inorder_conversations ADD COLUMN clear_from INTEGER;
-- The erases that have rows left to delete.
CREATE INDEX inorder_conversations_clearing ON inorder_conversations (id)
  WHERE clear_from IS NOT NULL;

-- Tells a conversation from an earlier one with its id, which was forgotten. NULL if it began under
-- release 0.1.0.
ALTER TABLE inorder_conversations ADD COLUMN began_at INTEGER;

-- 1 once an operator has accepted its loss.
ALTER TABLE inorder_gaps ADD COLUMN dismissed INTEGER NOT NULL DEFAULT 0;
-- What `late` was when the gap was last known to have nothing left to replay.
ALTER TABLE inorder_gaps ADD COLUMN late_replayed INTEGER NOT NULL DEFAULT 0;
-- The gaps that may have late messages to replay.
CREATE INDEX inorder_gaps_late ON inorder_gaps (position) WHERE late > late_replayed;
-- The gaps that still miss a message, and that nobody has dismissed.
CREATE INDEX inorder_gaps_missing ON inorder_gaps (position)
  WHERE dismissed = 0 AND late < awaited + given_up;

-- The queue that it came on, which decides how a retry reads it.
ALTER TABLE inorder_rejects ADD COLUMN queue TEXT;
-- Set only for an event in its sender's own shape, which may name no conversation.
ALTER TABLE inorder_rejects ADD COLUMN stream TEXT;
-- 1 if it came as a JavaScript value, whose large numbers have been rounded.
ALTER TABLE inorder_rejects ADD COLUMN is_rounded INTEGER NOT NULL DEFAULT 0;

-- Queue messages that cannot be read until a stream's settings are corrected.
CREATE TABLE inorder_postponed (
  position INTEGER PRIMARY KEY,
  queue TEXT NOT NULL,
  message_id TEXT NOT NULL,
  is_rounded INTEGER NOT NULL CHECK (is_rounded IN (0, 1)),
  content TEXT NOT NULL
) STRICT;
-- Those of one queue, oldest first.
CREATE INDEX inorder_postponed_queue ON inorder_postponed (queue);

-- Forgetting a conversation, and listing its alerts.
CREATE INDEX inorder_alerts_conversation ON inorder_alerts (conversation)
  WHERE conversation IS NOT NULL;
-- How many alerts about rejects the last minute has had.
CREATE INDEX inorder_alerts_rejects ON inorder_alerts (raised_at) WHERE kind = 'reject';

-- The last reject that an alert has told of.
ALTER TABLE inorder_upkeep ADD COLUMN rejects_alerted INTEGER NOT NULL DEFAULT 0;
-- How many posts in a row ALERT_URL has not taken.
ALTER TABLE inorder_upkeep ADD COLUMN post_failures INTEGER NOT NULL DEFAULT 0;
-- JSON by stream: how far retention has walked, and what is known of the backlog.
ALTER TABLE inorder_upkeep ADD COLUMN walks TEXT NOT NULL DEFAULT '{}';
ALTER TABLE inorder_upkeep ADD COLUMN backlogs TEXT NOT NULL DEFAULT '{}';

UPDATE inorder_upkeep
SET rejects_alerted = (SELECT coalesce(max(id), 0) FROM inorder_rejects), retention_after = '';
