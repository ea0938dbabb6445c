-- Brings each conversation's summary up to date with the messages just buffered.
WITH item AS MATERIALIZED (
  SELECT
    item.value ->> 'id' AS id,
    item.value ->> 'start' AS start,
    item.value ->> 'head' AS head,
    json_array_length(item.value, '$.timely') AS timely,
    iif(c.start_seq = item.value ->> 'start', c.applied_seq, (item.value ->> 'start') - 1) AS cursor
  FROM json_each(:conversations) AS item
  LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'
)
INSERT INTO inorder_conversations (
  id, stamping, deliver, start_seq, head_seq, applied_seq, backlog,
  last_at, waiting_since, ready_since, next_at, missing_since
)
-- The CHECKs see this row even where it conflicts, and the cursor may have passed the head as read.
SELECT id, 'producer', iif(timely, 1, NULL), start, max(head, cursor), cursor, timely,
  iif(timely, :now, NULL), iif(timely, :now, NULL), :now,
  (SELECT received_at FROM inorder_messages WHERE conversation = id AND seq = cursor + 1),
  (
    SELECT seen_at FROM inorder_evidence WHERE conversation = id AND through_seq > cursor
    ORDER BY through_seq LIMIT 1
  )
FROM item
WHERE true
ON CONFLICT DO UPDATE SET
  version = version + (start_seq <> excluded.start_seq),
  stamping = 'producer',
  deliver = coalesce(deliver, excluded.deliver),
  start_seq = excluded.start_seq,
  head_seq = iif(stamping IS NULL, excluded.head_seq, max(head_seq, excluded.head_seq)),
  applied_seq = excluded.applied_seq,
  backlog = backlog + excluded.backlog,
  last_at = coalesce(excluded.last_at, last_at),
  waiting_since = coalesce(waiting_since, excluded.waiting_since),
  ready_since = iif(next_at IS NULL, :now, ready_since),
  next_at = excluded.next_at,
  missing_since = excluded.missing_since
