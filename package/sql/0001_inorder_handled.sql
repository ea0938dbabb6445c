-- How far a handler has applied each conversation. See `guard` in the inorder client.
CREATE TABLE inorder_handled (
  conversation_id TEXT NOT NULL,
  -- Empty for the conversation's own mark. Otherwise a replay turn that was let through.
  replay_id TEXT NOT NULL,
  -- The guard writes -1 to abort its batch: a statement that merely matches no row aborts nothing.
  applied_seq INTEGER NOT NULL CONSTRAINT inorder_turn_is_new CHECK (applied_seq >= 0),
  PRIMARY KEY (conversation_id, replay_id)
) STRICT, WITHOUT ROWID;
