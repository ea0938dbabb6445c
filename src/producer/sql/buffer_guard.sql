-- Aborts the batch if a seq that was judged timely has since been passed, or a late one erased.
-- :conversations is [{id, start, setsStart, head, timely: [seq], late: [seq], holeThrough?}], with
-- the seqs in ascending order.
INSERT INTO inorder_guard
SELECT 1
FROM json_each(:conversations) AS assumed
CROSS JOIN inorder_conversations AS c ON c.id = assumed.value ->> 'id'
WHERE c.stamping = 'here'
  OR c.erased_through >= assumed.value ->> '$.late[0]'
  OR iif(
    c.start_seq = assumed.value ->> 'start',
    c.applied_seq >= assumed.value ->> '$.timely[0]',
    NOT (
      assumed.value ->> 'setsStart'
      AND c.deliver IS NULL AND c.flagged_through < 0 AND c.erased_through < 0
    )
  )
