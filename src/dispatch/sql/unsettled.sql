-- [conversation, first seq, number] of the turns with one status, after a position in that order.
SELECT json_array(conversation, from_seq, number) AS json
FROM inorder_turns INDEXED BY inorder_turns_unsettled
WHERE status IN ('retrying', 'failed') AND status = :status
  AND (conversation, from_seq, number) > (:conversation, :from_seq, :number)
ORDER BY conversation, from_seq, number LIMIT :limit
