-- Reading alerts.

-- part: alert_is_wanted
-- Whether the alert `a` passes the filters, each of which may be NULL.
a.kind = coalesce(:kind, a.kind) AND {{row_in_stream(a)}}
AND coalesce(:acknowledged = (a.acknowledged_at IS NOT NULL), true)

-- part: page_of_alerts
-- One page of the table $1.
SELECT json_object(
  'id', a.id, 'kind', a.kind, 'conversationId', a.conversation, 'text', a.text,
  'stream', coalesce(a.stream, iif(a.conversation IS NULL, NULL, {{stream_of(a.conversation)}})),
  'seq', a.seq, 'turnId', a.turn_id, 'gapId', a.gap_id, 'rejectId', CAST(a.reject_id AS TEXT),
  'raisedAt', a.raised_at, 'acknowledgedAt', a.acknowledged_at
) AS json
FROM ({{page_of($1)}}) AS page CROSS JOIN inorder_alerts AS a USING (id)
ORDER BY page.place

-- name: alerts_listed
WITH wanted AS NOT MATERIALIZED (SELECT id FROM inorder_alerts AS a WHERE {{alert_is_wanted}})
{{page_of_alerts(wanted)}};

-- name: alerts_unacknowledged
WITH wanted AS NOT MATERIALIZED (
  SELECT id FROM inorder_alerts AS a INDEXED BY inorder_alerts_open
  WHERE acknowledged_at IS NULL AND {{alert_is_wanted}}
)
{{page_of_alerts(wanted)}};

-- name: alerts_of_conversation
WITH wanted AS NOT MATERIALIZED (
  SELECT id FROM inorder_alerts AS a INDEXED BY inorder_alerts_conversation
  WHERE conversation = :id AND {{alert_is_wanted}}
)
{{page_of_alerts(wanted)}};

-- name: alert_time_through
SELECT json_quote(raised_at) AS json FROM inorder_alerts WHERE id <= :id ORDER BY id DESC LIMIT 1;

-- name: alert_id_through
SELECT json_quote(id) AS json FROM inorder_alerts WHERE raised_at <= :time ORDER BY id DESC LIMIT 1;
