-- The list of rejects.

-- part: listed_rejects
-- The rejects in `listed`, to one past :bytes.
SELECT json_object(
  'id', id, 'conversationId', conversation, 'code', code, 'message', message,
  'receivedAt', received_at, 'payloadEncoding', encoding, 'payload', payload
) AS json
FROM (
  SELECT id, rank, sum(octet_length(payload)) OVER (ORDER BY rank) - octet_length(payload) AS before
  FROM listed CROSS JOIN inorder_rejects USING (id)
)
CROSS JOIN inorder_rejects USING (id)
WHERE before <= :bytes
ORDER BY rank

-- name: rejects_all
WITH eligible AS NOT MATERIALIZED (SELECT id FROM inorder_rejects),
{{window}}
{{listed_rejects}};
