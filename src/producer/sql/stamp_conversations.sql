-- Moves each head past the messages just inserted, and returns it as [id, head].
-- :conversations is as in stamp_guard.sql. In a plain log the cursor follows the head.
INSERT INTO inorder_conversations (
  id, stamping, deliver, head_seq, applied_seq, backlog,
  last_at, next_at, waiting_since, ready_since
)
SELECT id, 'here', deliver, count, iif(deliver, 0, count), iif(deliver, count, 0),
  :now, iif(deliver, :now, NULL), iif(deliver, :now, NULL), :now
FROM (
  SELECT item.value ->> 'id' AS id, item.value ->> 'count' AS count,
    coalesce(
      item.value ->> 'deliver',
      (SELECT deliver FROM inorder_conversations WHERE id = item.value ->> 'id'),
      1
    ) AS deliver
  FROM json_each(:conversations) AS item
)
WHERE true
ON CONFLICT DO UPDATE SET
  version = version + (NOT excluded.deliver),
  stamping = 'here',
  deliver = excluded.deliver,
  head_seq = head_seq + excluded.head_seq,
  applied_seq = applied_seq + excluded.applied_seq,
  backlog = backlog + excluded.backlog,
  -- A lock that is passed as lapsed must be so for its holder too, whose :now may be earlier.
  lock_expires_at = iif(lock_expires_at > :now, lock_expires_at, NULL),
  last_at = :now,
  next_at = coalesce(next_at, excluded.next_at),
  waiting_since = coalesce(waiting_since, excluded.waiting_since),
  ready_since = iif(next_at IS NULL, :now, ready_since)
RETURNING json_array(id, head_seq) AS json
