WITH eligible AS NOT MATERIALIZED (
  SELECT id FROM inorder_alerts INDEXED BY inorder_alerts_open
  WHERE acknowledged_at IS NULL AND kind = coalesce(:kind, kind)
)
