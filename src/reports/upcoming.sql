-- Events that have no seq yet, and what else a stream has besides its conversations.

-- part: held_in
-- The held events of the stream $1, among the ids from $2 to $3.
FROM inorder_held AS h WHERE h.conversation BETWEEN $2 AND $3 AND {{stream_of(h.conversation)}} = $1

-- part: delayed_in
-- The same for delayed events.
FROM inorder_follow_ups AS f INDEXED BY inorder_follow_ups_to
WHERE f.due_at > 0 AND f.conversation BETWEEN $2 AND $3 AND {{stream_of(f.conversation)}} = $1

-- part: shown_body
-- A list of large events would not fit an answer.
json(iif(octet_length($1) <= 4000, $1, NULL))

-- name: upcoming_held
SELECT json_object(
  'kind', 'held', 'conversationId', h.conversation, 'dueAt', CAST(h.received_at + :window AS INTEGER),
  'orderValue', json(h.value), 'body', {{shown_body(h.body)}}
) AS json
{{held_in(:stream, :lowest, :highest)}} LIMIT :limit;

-- name: upcoming_delayed
SELECT json_object(
  'kind', 'delayed', 'conversationId', f.conversation, 'dueAt', f.due_at, 'source', f.source,
  'body', {{shown_body(f.body)}}
) AS json
{{delayed_in(:stream, :lowest, :highest)}} LIMIT :limit;

-- name: stream_extras
-- :streams is [[name, lowest id, highest id]].
SELECT json_object(
  'held', (
    SELECT count(*) FROM (SELECT 1 {{held_in(one.value ->> 0, one.value ->> 1, one.value ->> 2)}} LIMIT :most)
    WHERE EXISTS (SELECT 1 FROM inorder_windows WHERE stream = one.value ->> 0)
  ),
  'delayed', (
    SELECT count(*) FROM (SELECT 1 {{delayed_in(one.value ->> 0, one.value ->> 1, one.value ->> 2)}} LIMIT :most)
  ),
  'emitted', (
    SELECT count(*) FROM (
      SELECT conversation FROM inorder_follow_ups WHERE due_at BETWEEN 0 AND :now LIMIT :most
    ) AS f
    WHERE {{stream_of(f.conversation)}} = one.value ->> 0
  ),
  'ties', coalesce((SELECT ties FROM inorder_streams WHERE name = one.value ->> 0), 0),
  'rebuild', json((
    SELECT json_object(
      'only', only, 'started_at', started_at, 'finished_at', finished_at, 'keys_rebuilt', keys_rebuilt,
      'events_applied', events_applied, 'keys_left_alone', keys_left_alone, 'left_alone', json(left_alone)
    )
    FROM inorder_rebuilds WHERE stream = one.value ->> 0
  )),
  'retry_error', (
    SELECT t.last_error FROM inorder_conversations AS c
    CROSS JOIN inorder_turns AS t ON t.conversation = c.id AND t.number = c.turn_number
    WHERE c.phase = 'retrying' AND c.stream = one.value ->> 0 ORDER BY c.due_at DESC LIMIT 1
  )
) AS json
FROM json_each(:streams) AS one;
