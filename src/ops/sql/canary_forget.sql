UPDATE inorder_upkeep SET canary_awaited_since = NULL
