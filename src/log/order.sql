-- Holding events that have no counter, their keys' marks, and follow-ups.

-- part: mark_of
-- The mark of the conversation $1, or NULL.
json((
  SELECT json_object('kind', kind, 'highest', json(iif(
    sort IS NULL, NULL, json_object('sort', sort, 'value', value)
  )))
  FROM inorder_marks WHERE conversation = $1
))

-- name: mark_read
SELECT {{mark_of(:id)}} AS json WHERE json IS NOT NULL;

-- name: marks_save
-- :marks is [[id, mark]]. A write that only holds must not undo a release beside it.
INSERT INTO inorder_marks (conversation, kind, sort, value)
SELECT item.value ->> 0, item.value ->> '$[1].kind',
  item.value ->> '$[1].highest.sort', item.value ->> '$[1].highest.value'
FROM json_each(:marks) AS item
WHERE true
ON CONFLICT DO UPDATE SET sort = excluded.sort, value = excluded.value WHERE excluded.sort IS NOT NULL;

-- name: mark_lower
UPDATE inorder_marks SET sort = :sort, value = :value WHERE conversation = :id;

-- name: ties_add
INSERT INTO inorder_streams (name, ties) VALUES (:stream, :ties)
ON CONFLICT DO UPDATE SET ties = ties + :ties;

-- part: is_held_event
-- Whether the event $1, which is [id, sort, idempotency key], is held.
EXISTS (
  SELECT 1 FROM inorder_held
  WHERE conversation = $1 ->> 0 AND sort = $1 ->> 1 AND idempotency_key = $1 ->> 2
)

-- name: facts_of_held
-- One that was erased before it had a seq is known in the same way.
SELECT json_object('id', item.value ->> 0, 'key', item.value ->> 2, 'seq', 0, 'stored', 'Held') AS json
FROM json_each(:wanted) AS item
WHERE {{is_held_event(item.value)}} OR EXISTS (
  SELECT 1 FROM inorder_erased_events
  WHERE conversation = item.value ->> 0 AND idempotency_key = item.value ->> 2
);

-- name: erased_guard
-- Aborts the batch if one of :events, which is [[id, idempotency key]], has been erased on its way here.
INSERT INTO inorder_guard
SELECT 1 FROM json_each(:events) AS item
CROSS JOIN inorder_erased_events ON conversation = item.value ->> 0 AND idempotency_key = item.value ->> 1;

-- name: hold_conversations
-- The row says which database has the conversation, so it is there from the first event on.
INSERT INTO inorder_conversations (id, version, began_at, stream, stamping, last_at)
SELECT value, {{first_version}}, :now, :stream, 'here', :now FROM json_each(:ids)
WHERE true
ON CONFLICT DO NOTHING;

-- name: window_open
INSERT INTO inorder_windows (stream, opened_at, events, through) VALUES (:stream, :now, :count, :through);

-- name: hold_events
-- :events is [[id, sort, idempotency key, place in this write, value, body]]. It follows `window_open`.
INSERT INTO inorder_held (conversation, sort, idempotency_key, arrival, received_at, value, body)
SELECT item.value ->> 0, item.value ->> 1, item.value ->> 2,
  (SELECT max(position) FROM inorder_windows) * 100000 + (item.value ->> 3),
  :now, item.value ->> 4, item.value -> 5
FROM json_each(:events) AS item
WHERE true
ON CONFLICT DO NOTHING;

-- name: held_guard
INSERT INTO inorder_guard
SELECT 1 FROM json_each(:released) AS item WHERE NOT {{is_held_event(item.value)}};

-- name: held_delete
DELETE FROM inorder_held
WHERE (conversation, sort, idempotency_key) IN (
  SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(:released)
);

-- name: stale_keep
-- :events is [[source, id, message, body]].
INSERT INTO inorder_rejects (source, conversation, stream, code, message, received_at, encoding, payload)
SELECT value ->> 0, value ->> 1, :stream, 'stale', value ->> 2, :now, 'json', value -> 3
FROM json_each(:events)
WHERE true
ON CONFLICT DO NOTHING;

-- name: stale_stamped
-- :messages is [[id, idempotency key]], which have just been stamped.
INSERT INTO inorder_stale_messages (conversation, seq)
SELECT m.conversation, m.seq FROM json_each(:messages) AS item
CROSS JOIN inorder_messages AS m ON m.conversation = item.value ->> 0 AND m.idempotency_key = item.value ->> 1;

-- part: is_stale_message
EXISTS (SELECT 1 FROM inorder_stale_messages WHERE conversation = $1.conversation AND seq = $1.seq)

-- name: follow_ups_keep
INSERT INTO inorder_follow_ups (due_at, source, conversation, idempotency_key, body)
SELECT iif(value ->> 'delay' = 0, 0, :now + (value ->> 'delay')),
  value ->> 'source', value ->> 'conversation', value ->> 'key', value -> 'body'
FROM json_each(:follow_ups);
