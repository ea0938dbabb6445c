-- A seq that another consumer has just stored aborts the batch.
INSERT INTO inorder_messages (conversation, seq, received_at, parent_seq, unapplied, body)
SELECT value ->> 'id', value ->> 'seq', :now, nullif(value ->> 'parent', (value ->> 'seq') - 1),
  iif(value ->> 'late', 'late', NULL), value -> 'body'
FROM json_each(:messages)
