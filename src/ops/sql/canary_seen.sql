UPDATE inorder_upkeep SET canary_awaited_since = NULL, canary_seen_at = :now, canary_ms = :took
