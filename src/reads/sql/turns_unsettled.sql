-- A turn's row says `retrying` until its next attempt ends, so those that are running are left out.
WITH listed AS MATERIALIZED (
  SELECT t.conversation, t.number, 0 AS rank
  FROM inorder_turns AS t INDEXED BY inorder_turns_unsettled
  CROSS JOIN inorder_conversations AS c ON c.id = t.conversation
  WHERE t.status IN ('retrying', 'failed') AND t.status = :status
    AND (t.conversation, t.from_seq, t.number) > (:conversation, :from_seq, :number)
    AND NOT (c.turn_number IS t.number AND c.turn_status = 'running')
  ORDER BY t.conversation, t.from_seq, t.number LIMIT :limit
)
