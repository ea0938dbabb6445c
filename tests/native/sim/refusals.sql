-- SQL refuses any change to the row of a conversation that is listed here.
CREATE TEMP TABLE IF NOT EXISTS refused (conversation TEXT PRIMARY KEY);

CREATE TEMP TRIGGER IF NOT EXISTS refuse BEFORE UPDATE ON inorder_conversations
WHEN old.id IN refused BEGIN
  SELECT raise(ABORT, 'refused on purpose');
END;
