-- Reading a conversation's messages. Erasing takes several steps, so rows at or below
-- `erased_through` may still have their bodies, and no statement here shows them.

-- name: head
SELECT json_quote(head_seq) AS json FROM inorder_conversations WHERE id = :id;

-- name: messages
-- The first :limit messages in :ranges, which is [[from, to]] in ascending order. It stops one
-- message past :bytes, which tells the caller that there are more.
WITH listed AS (
  SELECT seq, sum(bytes) OVER (ORDER BY seq) - bytes AS before FROM (
    SELECT m.seq, {{bytes_of(m, body)}} AS bytes
    FROM inorder_conversations AS c
    CROSS JOIN json_each(:ranges) AS span
    CROSS JOIN inorder_messages AS m ON m.conversation = c.id
      AND m.seq BETWEEN max(span.value ->> 0, c.erased_through + 1) AND span.value ->> 1
    WHERE c.id = :id AND m.body IS NOT NULL
    LIMIT :limit
  )
)
SELECT json_object(
  'seq', m.seq,
  'receivedAt', m.received_at,
  'parentSeq', coalesce(m.parent_seq, iif(m.seq = c.start_seq, 0, m.seq - 1)),
  'status', CASE
    WHEN m.seq BETWEEN c.turn_from AND c.turn_to AND c.turn_status <> 'retrying' THEN c.turn_status
    WHEN m.seq > c.applied_seq THEN 'waiting'
    ELSE coalesce(m.unapplied, 'applied')
  END,
  'body', {{json_of(m, body)}}
) AS json
FROM listed
CROSS JOIN inorder_conversations AS c ON c.id = :id
CROSS JOIN inorder_messages AS m ON m.conversation = :id AND m.seq = listed.seq
WHERE listed.before <= :bytes
ORDER BY listed.seq;

-- name: path_floor
-- The seq below the lowest that a path can show. No row if the conversation never had :seq.
SELECT json_quote(max(start_seq - 1, erased_through)) AS json FROM inorder_conversations
WHERE id = :id AND (
  :seq BETWEEN start_seq AND erased_through
  OR EXISTS (SELECT 1 FROM inorder_messages WHERE conversation = :id AND seq = :seq)
);

-- name: path
-- The path down from :top to just above :floor, as [from, to] stretches with no fork inside. It
-- hops from fork to fork, so a long plain stretch costs one read.
WITH RECURSIVE stretch (from_seq, to_seq, parent_seq) AS (
  SELECT NULL, NULL, :top
  UNION ALL
  SELECT coalesce(fork.seq, :floor + 1), stretch.parent_seq, nullif(fork.parent_seq, 0)
  FROM stretch
  LEFT JOIN inorder_messages AS fork ON fork.conversation = :id AND fork.seq = (
    SELECT seq FROM inorder_messages INDEXED BY inorder_messages_forks
    WHERE conversation = :id AND parent_seq IS NOT NULL
      AND seq > :floor AND seq <= stretch.parent_seq
    ORDER BY seq DESC LIMIT 1
  )
  WHERE stretch.parent_seq > :floor
)
SELECT json_array(CAST(from_seq AS INTEGER), CAST(to_seq AS INTEGER)) AS json
FROM stretch WHERE from_seq IS NOT NULL;

-- name: leaves
-- Only the last message and one just before a fork can be a leaf, unless a fork extends it.
WITH bounds AS MATERIALIZED (
  SELECT max(:after, erased_through) AS above, (
    SELECT seq FROM inorder_messages WHERE conversation = :id ORDER BY seq DESC LIMIT 1
  ) AS last
  FROM inorder_conversations WHERE id = :id
),
forks AS MATERIALIZED (
  SELECT seq, parent_seq FROM inorder_messages INDEXED BY inorder_messages_forks
  WHERE conversation = :id AND parent_seq IS NOT NULL AND seq > (SELECT above FROM bounds)
),
tips AS MATERIALIZED (
  SELECT seq FROM (SELECT seq - 1 AS seq FROM forks UNION ALL SELECT last FROM bounds)
  WHERE seq > (SELECT above FROM bounds) AND seq NOT IN (SELECT parent_seq FROM forks)
)
SELECT json_quote(m.seq) AS json
FROM tips CROSS JOIN inorder_messages AS m ON m.conversation = :id AND m.seq = tips.seq
WHERE m.body IS NOT NULL
ORDER BY tips.seq LIMIT :limit;
