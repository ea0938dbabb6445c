-- Notes the time where the head is about to jump over a hole. Later traffic leaves it alone.
INSERT INTO inorder_evidence (conversation, through_seq, seen_at)
SELECT item.value ->> 'id', item.value ->> 'holeThrough', :now
FROM json_each(:conversations) AS item
LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'
WHERE item.value ->> 'holeThrough'
  > max((item.value ->> 'start') - 1, iif(c.stamping IS NULL, -1, c.head_seq))
