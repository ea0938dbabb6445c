-- The lists of alerts.

-- part: listed_alerts
SELECT json_object(
  'id', id, 'kind', kind, 'conversationId', conversation, 'text', text,
  'raisedAt', raised_at, 'acknowledgedAt', acknowledged_at
) AS json
FROM listed CROSS JOIN inorder_alerts USING (id)
ORDER BY rank

-- name: alerts_any
WITH eligible AS NOT MATERIALIZED (
  SELECT id FROM inorder_alerts
  WHERE kind = coalesce(:kind, kind) AND (NOT :only_acknowledged OR acknowledged_at IS NOT NULL)
),
{{window}}
{{listed_alerts}};

-- name: alerts_open
WITH eligible AS NOT MATERIALIZED (
  SELECT id FROM inorder_alerts INDEXED BY inorder_alerts_open
  WHERE acknowledged_at IS NULL AND kind = coalesce(:kind, kind)
),
{{window}}
{{listed_alerts}};
