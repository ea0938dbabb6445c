WITH eligible AS NOT MATERIALIZED (
  SELECT id FROM inorder_alerts
  WHERE kind = coalesce(:kind, kind) AND (NOT :only_acknowledged OR acknowledged_at IS NOT NULL)
)
