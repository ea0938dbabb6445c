-- Reading rejects.

-- part: reject_json
json_object(
  'id', r.id, 'conversationId', r.conversation,
  'stream', coalesce(r.stream, {{stream_of(r.conversation)}}), 'code', r.code, 'message', r.message,
  'receivedAt', r.received_at, 'payloadEncoding', r.encoding, 'payload', r.payload
)

-- part: page_of_rejects
-- One page of the table $1. It stops one reject past :bytes, which tells that there are more.
SELECT {{reject_json}} AS json
FROM (
  SELECT id, place, sum(octet_length(payload)) OVER (ORDER BY place) - octet_length(payload) AS before
  FROM ({{page_of($1)}}) CROSS JOIN inorder_rejects USING (id)
) AS sized
CROSS JOIN inorder_rejects AS r USING (id)
WHERE sized.before <= :bytes
ORDER BY sized.place

-- name: reject_shown
SELECT {{reject_json}} AS json FROM inorder_rejects AS r WHERE r.id = :id;

-- name: rejects_listed
WITH wanted AS NOT MATERIALIZED (
  SELECT id FROM inorder_rejects AS r WHERE code = coalesce(:code, code) AND {{row_in_stream(r)}}
)
{{page_of_rejects(wanted)}};

-- name: rejects_of_conversation
WITH wanted AS NOT MATERIALIZED (
  SELECT id FROM inorder_rejects AS r INDEXED BY inorder_rejects_conversation
  WHERE conversation = :id AND code = coalesce(:code, code) AND {{row_in_stream(r)}}
)
{{page_of_rejects(wanted)}};

-- name: reject_time_through
SELECT json_quote(received_at) AS json FROM inorder_rejects WHERE id <= :id ORDER BY id DESC LIMIT 1;

-- name: reject_id_through
SELECT json_quote(id) AS json FROM inorder_rejects WHERE received_at <= :time ORDER BY id DESC LIMIT 1;
