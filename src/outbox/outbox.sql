-- What a producer Worker sends to the queue.
--
-- `inorder/d1` runs the relay_ statements too. They take rows in the order of the due index, which is by
-- due_at, since all of a producer's conversations are in one stream.

-- name: relay_unsent
-- What a producer that runs apart has not sent yet, as whole envelopes, each conversation in seq
-- order: at most :conversations of them, :depth messages of each, and about :bytes in all.
WITH unsent AS (
  SELECT m.conversation, m.seq,
    sum({{bytes_of(m, body)}} + octet_length(m.conversation) + 64)
      OVER (ORDER BY m.seq - c.applied_seq, c.due_at, c.id) AS bytes
  FROM (
    SELECT id, applied_seq, due_at FROM inorder_conversations INDEXED BY inorder_conversations_due
    WHERE phase = 'ready' LIMIT :conversations
  ) AS c
  CROSS JOIN inorder_messages AS m
    ON m.conversation = c.id AND m.seq > c.applied_seq AND m.seq <= c.applied_seq + :depth
)
SELECT {{stored_envelope}} AS json
FROM unsent
CROSS JOIN inorder_messages AS m USING (conversation, seq)
WHERE unsent.bytes <= :bytes
ORDER BY unsent.bytes;

-- name: relay_sent
-- Moves cursors over what the queue has taken. :sent is [{conversationId, seq}], one entry for a
-- conversation, and everything below that seq must have been sent too. Safe to repeat.
UPDATE inorder_conversations AS c SET
  version = version + 1,
  applied_seq = sent.seq,
  backlog = head_seq - sent.seq,
  (next_at, waiting_since) = (
    SELECT received_at, received_at FROM inorder_messages
    WHERE conversation = c.id AND seq = sent.seq + 1
  ),
  ready_since = :now,
  sent_at = :now
FROM (
  SELECT value ->> 'conversationId' AS id, value ->> 'seq' AS seq FROM json_each(:sent)
) AS sent
WHERE c.id = sent.id AND c.applied_seq < sent.seq;

-- name: relay_heads
-- A headSeq envelope for each conversation that has been quiet since :before. It lets the consumer
-- flag a last message that the queue lost.
SELECT json_object('conversationId', id, 'headSeq', applied_seq) AS json
FROM (
  SELECT id, applied_seq, due_at FROM inorder_conversations INDEXED BY inorder_conversations_due
  WHERE phase = 'sent' LIMIT :conversations
)
WHERE due_at <= :before;

-- name: relay_heads_sent
-- :heads is the rows of `relay_heads` as an array, once the queue has taken them.
UPDATE inorder_conversations AS c SET sent_at = NULL
FROM json_each(:heads) AS head
WHERE c.id = head.value ->> 'conversationId' AND c.applied_seq = head.value ->> 'headSeq';

-- part: stored_envelope
-- The message `m`, as its producer would send it.
iif(
  m.parent_seq IS NULL,
  json_object('conversationId', m.conversation, 'seq', m.seq, 'body', {{json_of(m, body)}}),
  json_object(
    'conversationId', m.conversation, 'seq', m.seq, 'body', {{json_of(m, body)}},
    '$inorder', json_object('parentSeq', m.parent_seq)
  )
)

-- name: source_envelopes
-- The lowest of the messages that are asked for: at most :most, and about :bytes.
SELECT {{stored_envelope}} AS json
FROM (
  SELECT seq, sum(bytes) OVER (ORDER BY seq) AS bytes FROM (
    SELECT m.seq, {{bytes_of(m, body)}} + 2 * octet_length(c.id) + 100 AS bytes
    FROM inorder_conversations AS c
    CROSS JOIN inorder_messages AS m ON m.conversation = c.id
      AND m.seq BETWEEN max(:from_seq, c.erased_through + 1) AND :to_seq
    WHERE c.id = :id AND c.deliver AND m.body IS NOT NULL
    ORDER BY m.seq LIMIT :most
  )
) AS listed
CROSS JOIN inorder_messages AS m ON m.conversation = :id AND m.seq = listed.seq
WHERE listed.bytes <= :bytes
ORDER BY listed.seq;
