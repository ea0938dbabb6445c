-- Drops alerts beyond the newest :keep, unless they are still to be posted, and any that are old.
DELETE FROM inorder_alerts
WHERE id IN (SELECT id FROM inorder_alerts ORDER BY id LIMIT :step)
  AND (raised_at < :before OR id <= min((SELECT max(id) FROM inorder_alerts) - :keep, :posted))
RETURNING 'true' AS json
