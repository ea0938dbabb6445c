-- Aborts the batch if a conversation has changed since it was read, or a message has arrived among
-- the seqs that were judged missing. :guards is [[id, version, missing from, missing to]].
INSERT INTO inorder_guard
SELECT 1
FROM json_each(:guards) AS assumed
CROSS JOIN inorder_conversations AS c ON c.id = assumed.value ->> 0
WHERE c.version <> assumed.value ->> 1 OR EXISTS (
  SELECT 1 FROM inorder_messages
  WHERE conversation = c.id AND seq BETWEEN assumed.value ->> 2 AND assumed.value ->> 3
)
