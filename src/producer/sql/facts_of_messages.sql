-- What is stored under the seqs and keys of an append. :wanted is [{id, seq or key, bytes}].
WITH wanted AS MATERIALIZED (
  SELECT value ->> 'id' AS id, value ->> 'key' AS key, value ->> 'bytes' AS bytes,
    coalesce(value ->> 'seq', (
      SELECT seq FROM inorder_messages
      WHERE conversation = item.value ->> 'id' AND idempotency_key = item.value ->> 'key'
    )) AS seq
  FROM json_each(:wanted) AS item
)
SELECT json_object(
  'id', wanted.id,
  'key', wanted.key,
  'seq', wanted.seq,
  'stored', json(CASE
    WHEN m.seq IS NULL THEN '"Skipped"'
    WHEN m.body IS NULL THEN '"Erased"'
    -- Escapes make equal JSON at most six times as long. Leaving the rest unread keeps a batch of
    -- small messages from fetching a thousand large ones.
    WHEN octet_length(m.body) > 6 * wanted.bytes + 1000 THEN '"Different"'
    ELSE json_object('Body', json(m.body))
  END)
) AS json
FROM wanted
LEFT JOIN inorder_messages AS m ON m.conversation = wanted.id AND m.seq = wanted.seq
WHERE m.seq IS NOT NULL OR wanted.seq >= (
  SELECT iif(status = 'filled', NULL, from_seq) FROM inorder_gaps
  WHERE conversation = wanted.id AND to_seq >= wanted.seq
  ORDER BY to_seq LIMIT 1
)
