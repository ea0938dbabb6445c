DELETE FROM inorder_messages
WHERE (conversation, seq) IN (SELECT conversation, seq FROM expired WHERE NOT is_in_gap)
RETURNING '0' AS json
