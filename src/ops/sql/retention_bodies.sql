UPDATE inorder_messages SET body = NULL
WHERE (conversation, seq) IN (SELECT conversation, seq FROM expired WHERE is_in_gap)
RETURNING '0' AS json
