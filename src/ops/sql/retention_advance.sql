UPDATE inorder_upkeep SET retention_after = :after
