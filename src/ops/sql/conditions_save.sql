UPDATE inorder_upkeep SET conditions = :conditions
