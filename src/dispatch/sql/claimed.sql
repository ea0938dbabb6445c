-- The turns that one claim leased, longest ready first. Being a plain read, it can also find them
-- after a claim that committed and reported an error.
SELECT json_object(
  'conversation', json(c.conversation),
  'reply', json(c.turn_reply),
  'messages', (
    SELECT json_group_array(json_object(
      'seq', seq, 'receivedAt', received_at,
      'parentSeq', coalesce(parent_seq, iif(seq = c.start_seq, 0, seq - 1)), 'body', json(body)
    ))
    FROM inorder_messages
    WHERE conversation = c.id AND seq BETWEEN c.turn_from AND c.turn_to
  )
) AS json
FROM state AS c
WHERE c.phase = 'running' AND c.due_at = :expires_at AND c.claim_nonce = :nonce
ORDER BY c.ready_since
