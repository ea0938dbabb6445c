-- Inserts messages above their conversation's head. A known idempotency key aborts the batch.
-- :messages is [{id, place, body, key?, parent?}], where place counts from 1 in each conversation.
INSERT INTO inorder_messages (conversation, seq, received_at, parent_seq, idempotency_key, body)
SELECT
  item.value ->> 'id',
  coalesce(c.head_seq, 0) + (item.value ->> 'place'),
  :now,
  nullif(item.value ->> 'parent', coalesce(c.head_seq, 0) + (item.value ->> 'place') - 1),
  item.value ->> 'key',
  item.value -> 'body'
FROM json_each(:messages) AS item
LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'
