-- Moves cursors over what the queue has taken. :sent is [{conversationId, seq}], one entry for a
-- conversation, and everything below that seq must have been sent too. Safe to repeat.
UPDATE inorder_conversations AS c SET
  version = version + 1,
  applied_seq = sent.seq,
  backlog = head_seq - sent.seq,
  (next_at, waiting_since) = (
    SELECT received_at, received_at FROM inorder_messages
    WHERE conversation = c.id AND seq = sent.seq + 1
  ),
  ready_since = :now,
  sent_at = :now
FROM (
  SELECT value ->> 'conversationId' AS id, value ->> 'seq' AS seq FROM json_each(:sent)
) AS sent
WHERE c.id = sent.id AND c.applied_seq < sent.seq
