UPDATE inorder_upkeep SET canary_awaited_since = coalesce(canary_awaited_since, :now)
