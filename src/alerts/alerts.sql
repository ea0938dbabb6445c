-- Raising, posting, acknowledging and pruning alerts.

-- name: raise_alerts
INSERT INTO inorder_alerts (kind, conversation, text, stream, seq, turn_id, gap_id, raised_at)
SELECT value ->> 'kind', value ->> 'conversation', value ->> 'text', value ->> 'stream',
  value ->> 'seq', value ->> 'turn_id', value ->> 'gap_id', :now
FROM json_each(:alerts);

-- name: alert_daily
-- A stream that has had an alert of this kind since :since gets none.
INSERT INTO inorder_alerts (kind, stream, text, raised_at)
SELECT :kind, :stream, :text, :now WHERE NOT {{has_had_alert(:kind)}};

-- part: has_had_alert
EXISTS (
  SELECT 1 FROM inorder_alerts INDEXED BY inorder_alerts_daily
  WHERE kind IN ('stale', 'numbering') AND conversation IS NULL
    AND stream = :stream AND kind = $1 AND raised_at > :since
)

-- name: reject_alerts_raise
-- A shared alert carries the id of its last reject, and names a conversation only if all have it.
WITH room AS MATERIALIZED (
  SELECT rejects_alerted AS after, :most - (
    SELECT count(*) FROM (
      SELECT 1 FROM inorder_alerts INDEXED BY inorder_alerts_rejects
      WHERE kind = 'reject' AND raised_at > :since LIMIT :most
    )
  ) AS alerts
  FROM inorder_upkeep
),
untold AS MATERIALIZED (
  SELECT r.id, r.conversation, r.stream, r.code
  FROM room CROSS JOIN inorder_rejects AS r ON r.id > room.after
  WHERE room.alerts > 0 AND r.code <> 'stale'
),
gathered AS (
  SELECT count(*) AS count, max(id) AS id,
    iif(count(conversation) = count(*) AND min(conversation) = max(conversation), min(conversation), NULL) AS conversation,
    iif(count(stream) = count(*) AND min(stream) = max(stream), min(stream), NULL) AS stream,
    replace(group_concat(DISTINCT code), ',', ', ') AS codes
  FROM untold
  GROUP BY iif((SELECT count(*) FROM untold) > (SELECT alerts FROM room), 0, id)
)
INSERT INTO inorder_alerts (kind, conversation, stream, reject_id, raised_at, text)
SELECT 'reject', conversation, stream, id, :now,
  iif(count = 1, 'A queue message', count || ' queue messages')
    || coalesce(' for conversation "' || conversation || '"', '')
    || iif(count = 1, ' was', ' were') || ' rejected as ' || codes
    || iif(count = 1, '. It is', '. They are') || ' kept, to be corrected or deleted.'
FROM gathered ORDER BY id;

-- name: reject_alerts_advance
-- Stale events have an alert of their own, so they are passed over.
UPDATE inorder_upkeep SET rejects_alerted = newest.id
FROM (SELECT max(id) AS id FROM inorder_rejects) AS newest
WHERE newest.id > rejects_alerted AND NOT EXISTS (
  SELECT 1 FROM inorder_rejects WHERE code <> 'stale' AND id > max(
    rejects_alerted, coalesce((SELECT reject_id FROM inorder_alerts ORDER BY id DESC LIMIT 1), 0)
  )
);

-- name: alerts_told
SELECT json_array(alerts_logged, alerts_handed, (SELECT coalesce(max(id), 0) FROM inorder_alerts)) AS json
FROM inorder_upkeep;

-- name: alerts_note_told
UPDATE inorder_upkeep
SET alerts_logged = max(alerts_logged, :logged), alerts_handed = max(alerts_handed, :handed);

-- name: alerts_progress
SELECT json_object('postedThrough', posted_through, 'postedAt', posted_at, 'failures', post_failures)
  AS json
FROM inorder_upkeep;

-- name: alerts_reserve_post
-- Takes the right to post. Of two dispatchers, only the one that read the last try gets it.
-- It counts as a failure until it has been taken.
UPDATE inorder_upkeep SET posted_at = :now, post_failures = post_failures + 1
WHERE posted_at = :last_try
RETURNING 'true' AS json;

-- name: alerts_posted
UPDATE inorder_upkeep SET posted_through = max(posted_through, :through), post_failures = 0;

-- name: alert_acknowledge
UPDATE inorder_alerts SET acknowledged_at = :now WHERE id = :id AND acknowledged_at IS NULL;

-- name: alerts_acknowledge
-- :kind is JSON. Each filter may be null.
UPDATE inorder_alerts SET acknowledged_at = :now
WHERE id IN (
  SELECT id FROM inorder_alerts AS a INDEXED BY inorder_alerts_open
  WHERE acknowledged_at IS NULL AND id > :after AND id <= coalesce(:through_id, 1 << 62)
    AND kind = coalesce(:kind ->> '$', kind) AND conversation IS coalesce(:id, conversation)
    AND (:stream IS NULL OR :stream = coalesce(a.stream, {{stream_of(a.conversation)}}))
  ORDER BY id LIMIT :step
)
RETURNING json_quote(id) AS json;

-- name: alerts_prune
-- Drops alerts beyond the newest :keep, unless they are still to be posted, and any that are old.
DELETE FROM inorder_alerts
WHERE id IN (SELECT id FROM inorder_alerts ORDER BY id LIMIT :step)
  AND (raised_at < :before OR id <= min((SELECT max(id) FROM inorder_alerts) - :keep, :posted))
RETURNING 'true' AS json;
