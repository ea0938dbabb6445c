-- Held events and follow-ups whose time has come, and those that are still to come.

-- name: windows_ended
SELECT json_object('position', position, 'events', events, 'through', json(through)) AS json
FROM inorder_windows WHERE stream = :stream AND opened_at <= :opened_by
ORDER BY opened_at LIMIT :step;

-- name: held_through
-- The first :step of the events that the windows release, to one past :bytes, in each key's order.
-- :through is [[id, the highest `sort`]].
SELECT json_object(
  'conversation', conversation, 'key', idempotency_key, 'body', json(body),
  'order', json_object('sort', sort, 'value', value)
) AS json
FROM (
  SELECT h.conversation, h.sort, h.idempotency_key, row_number() OVER line AS place,
    sum(octet_length(h.body)) OVER line - octet_length(h.body) AS before
  FROM json_each(:through) AS item
  CROSS JOIN inorder_held AS h ON h.conversation = item.value ->> 0 AND h.sort <= coalesce((
    SELECT sort FROM inorder_held WHERE conversation = item.value ->> 0 AND sort <= item.value ->> 1
    ORDER BY sort LIMIT 1 OFFSET :step
  ), item.value ->> 1)
  WINDOW line AS (ORDER BY h.conversation, h.sort, h.arrival ROWS UNBOUNDED PRECEDING)
)
CROSS JOIN inorder_held USING (conversation, sort, idempotency_key)
WHERE place <= :step AND before <= :bytes
ORDER BY place;

-- name: windows_close
-- A window goes once nothing that it releases is held.
DELETE FROM inorder_windows
WHERE position IN (SELECT value FROM json_each(:positions)) AND NOT EXISTS (
  SELECT 1 FROM json_each(through) AS item
  CROSS JOIN inorder_held AS h ON h.conversation = item.value ->> 0 AND h.sort <= item.value ->> 1
);

-- name: follow_ups_due
-- Those after the one with :due_at, :position and :key. If that one has gone, its position may have been
-- given to a follow-up that the rest must not overtake, so it gives no rows.
SELECT json_object(
  'position', position, 'due_at', due_at, 'conversation', conversation, 'key', idempotency_key,
  'body', json(body)
) AS json
FROM (
  SELECT position, sum(bytes) OVER (ORDER BY due_at, position) - bytes AS before FROM (
    SELECT position, due_at, octet_length(body) AS bytes FROM inorder_follow_ups
    WHERE due_at <= :now AND (due_at, position) > (:due_at, :position)
      AND (:position = 0 OR :key = (SELECT idempotency_key FROM inorder_follow_ups WHERE position = :position))
    ORDER BY due_at, position LIMIT :step
  )
)
CROSS JOIN inorder_follow_ups USING (position)
WHERE before <= :bytes
ORDER BY due_at, position;

-- name: follow_ups_delete
-- :sent is [[position, idempotency key]]. A position alone may have been used again.
DELETE FROM inorder_follow_ups
WHERE position IN (
  SELECT f.position FROM json_each(:sent) AS item
  CROSS JOIN inorder_follow_ups AS f ON f.position = item.value ->> 0
  WHERE f.idempotency_key = item.value ->> 1
);
