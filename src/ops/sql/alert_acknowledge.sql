UPDATE inorder_alerts SET acknowledged_at = :now WHERE id = :id AND acknowledged_at IS NULL
