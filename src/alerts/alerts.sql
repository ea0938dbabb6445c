-- Raising, posting, acknowledging and pruning alerts.

-- name: raise_alerts
INSERT INTO inorder_alerts (kind, conversation, text, stream, seq, turn_id, gap_id, raised_at)
SELECT value ->> 'kind', value ->> 'conversation', value ->> 'text', value ->> 'stream',
  value ->> 'seq', value ->> 'turn_id', value ->> 'gap_id', :now
FROM json_each(:alerts);

-- name: alerts_progress
SELECT json_object('postedThrough', posted_through, 'postedAt', posted_at) AS json
FROM inorder_upkeep;

-- name: alerts_reserve_post
-- Takes the right to post. Of two dispatchers, only the one that read the last try gets it.
UPDATE inorder_upkeep SET posted_at = :now WHERE posted_at = :last_try RETURNING 'true' AS json;

-- name: alerts_posted
UPDATE inorder_upkeep SET posted_through = max(posted_through, :through);

-- name: alert_acknowledge
UPDATE inorder_alerts SET acknowledged_at = :now WHERE id = :id AND acknowledged_at IS NULL;

-- name: alerts_acknowledge
UPDATE inorder_alerts SET acknowledged_at = :now WHERE acknowledged_at IS NULL
RETURNING 'true' AS json;

-- name: alerts_prune
-- Drops alerts beyond the newest :keep, unless they are still to be posted, and any that are old.
DELETE FROM inorder_alerts
WHERE id IN (SELECT id FROM inorder_alerts ORDER BY id LIMIT :step)
  AND (raised_at < :before OR id <= min((SELECT max(id) FROM inorder_alerts) - :keep, :posted))
RETURNING 'true' AS json;
