-- Drops the evidence that a cursor has passed. :cursors is [[id, cursor]].
DELETE FROM inorder_evidence
WHERE (conversation, through_seq) IN (
  SELECT e.conversation, e.through_seq
  FROM json_each(:cursors) AS passed
  CROSS JOIN inorder_evidence AS e
    ON e.conversation = passed.value ->> 0 AND e.through_seq <= passed.value ->> 1
)
