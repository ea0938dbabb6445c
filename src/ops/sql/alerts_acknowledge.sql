UPDATE inorder_alerts SET acknowledged_at = :now WHERE acknowledged_at IS NULL
RETURNING 'true' AS json
