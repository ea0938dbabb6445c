-- Keeping rejects, and retrying them.

-- name: rejects_keep
-- A straggler for an erased seq keeps no text. Even the reason goes, as it may quote a field's name.
WITH item AS MATERIALIZED (
  SELECT item.value, coalesce(item.value ->> 'seq' <= c.erased_through, 0) AS is_erased
  FROM json_each(:rejects) AS item
  LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'conversation'
)
INSERT INTO inorder_rejects (
  source, conversation, code, received_at, queue, stream, is_rounded, message, encoding, payload
)
SELECT value ->> 'source', value ->> 'conversation', value ->> 'code', :now, :queue, value ->> 'stream',
  value ->> 'is_rounded',
  iif(
    is_erased,
    'This was for seq ' || (value ->> 'seq') || ', which has been erased, so none of it is kept.',
    value ->> 'message'
  ),
  iif(is_erased, 'text', value ->> 'encoding'),
  iif(is_erased, '', value ->> 'payload')
FROM item
WHERE true
ON CONFLICT DO NOTHING;

-- part: kept_reject
json_object(
  'id', id, 'source', source, 'queue', queue, 'encoding', encoding, 'payload', payload,
  'is_rounded', is_rounded, 'stream', stream, 'conversation', conversation
)

-- name: reject_read
SELECT {{kept_reject}} AS json FROM inorder_rejects WHERE id = :id;

-- part: selected_rejects
-- The ids of the next :step rejects of a bulk action, of those for which $1 holds.
SELECT id FROM inorder_rejects AS r
WHERE id > :after AND id <= coalesce(:selection ->> 'through_id', 1 << 62) AND $1
  AND code = coalesce(:selection ->> 'code', code)
  AND conversation IS coalesce(:selection ->> 'conversation', conversation)
  AND (
    :selection ->> 'stream' IS NULL
    OR :selection ->> 'stream' = coalesce(r.stream, {{stream_of(r.conversation)}})
  )
ORDER BY id LIMIT :step

-- name: rejects_to_retry
-- To one past :bytes. Only JSON can be retried as it stands. What an operator has truncated would be
-- accepted again, and bring the wild seq back, so it is left unless its conversation is named.
SELECT {{kept_reject}} AS json
FROM (
  SELECT id, sum(octet_length(payload)) OVER (ORDER BY id) - octet_length(payload) AS before
  FROM ({{selected_rejects(
    encoding = 'json' AND (source NOT GLOB 'truncated/*' OR :selection ->> 'conversation' IS NOT NULL)
  )}}) CROSS JOIN inorder_rejects USING (id)
)
CROSS JOIN inorder_rejects USING (id)
WHERE before <= :bytes
ORDER BY id;

-- name: rejects_discard
DELETE FROM inorder_rejects WHERE id IN ({{selected_rejects(true)}})
RETURNING json_quote(id) AS json;

-- name: rejects_guard
-- Of two operators who retry the same reject, one appends it.
INSERT INTO inorder_guard
SELECT 1 FROM json_each(:ids) AS wanted
WHERE NOT EXISTS (SELECT 1 FROM inorder_rejects WHERE id = wanted.value);

-- name: rejects_delete
DELETE FROM inorder_rejects WHERE id IN (SELECT value FROM json_each(:ids))
RETURNING 'true' AS json;

-- name: waiting_kinds
-- [queue, stream] of the rejects that retry themselves.
SELECT DISTINCT json_array(queue, stream) AS json
FROM inorder_rejects INDEXED BY inorder_rejects_waiting WHERE source GLOB 'waiting/*';

-- name: waiting_read
-- The oldest of one queue and stream beyond the id :after, to one past :bytes.
SELECT {{kept_reject}} AS json
FROM (
  SELECT id, sum(bytes) OVER (ORDER BY id) - bytes AS before FROM (
    SELECT id, octet_length(payload) AS bytes FROM inorder_rejects INDEXED BY inorder_rejects_waiting
    WHERE source GLOB 'waiting/*' AND queue = :queue AND stream IS :stream AND id > :after
    ORDER BY id LIMIT :step
  )
)
CROSS JOIN inorder_rejects USING (id)
WHERE before <= :bytes
ORDER BY id;
