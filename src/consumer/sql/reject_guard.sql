-- Of two operators who retry the same reject, one appends it.
INSERT INTO inorder_guard SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM inorder_rejects WHERE id = :id)
