INSERT INTO inorder_guard SELECT 1 FROM inorder_upkeep WHERE conditions <> :conditions
