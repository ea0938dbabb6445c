-- :wanted is [{id, turns: [number]}]. Beside the state come those turns, the next queued one, and
-- what is known of the hole right after the cursor.
SELECT json_object(
  'conversation', json(c.conversation),
  'others', (
    SELECT json_group_array(json_object(
      'number', t.number, 'status', t.status, 'from', t.from_seq, 'to', t.to_seq, 'bytes', t.bytes,
      'replay', t.replay, 'salt', t.salt, 'attempt', t.attempt, 'leases', t.leases,
      'holder', t.holder, 'winner', t.winner, 'worker', t.worker, 'startedAt', t.started_at
    ))
    FROM inorder_turns AS t
    WHERE t.conversation = c.id AND t.number IS NOT c.turn_number AND t.number IN (
      SELECT value FROM json_each(wanted.value, '$.turns')
      UNION ALL
      SELECT * FROM (
        SELECT number FROM inorder_turns INDEXED BY inorder_turns_unsettled
        WHERE status IN ('retrying', 'failed') AND status = 'retrying' AND conversation = c.id
          AND c.turn_number IS NULL
        ORDER BY from_seq, number LIMIT 1
      )
    )
  ),
  'hole', json(iif(c.next_at IS NOT NULL OR c.applied_seq >= c.head_seq, NULL, (
    SELECT json_object('through', through, 'evidence', (
      SELECT json_group_array(json_array(through_seq, seen_at)) FROM (
        SELECT through_seq, seen_at FROM inorder_evidence
        WHERE conversation = c.id AND through_seq > c.applied_seq AND through_seq <= (
          SELECT min(through_seq) FROM inorder_evidence
          WHERE conversation = c.id AND through_seq >= through
        )
        ORDER BY through_seq LIMIT 1000
      )
    ))
    FROM (
      SELECT coalesce(min(seq) - 1, c.head_seq) AS through FROM inorder_messages
      WHERE conversation = c.id AND seq > c.applied_seq
    )
  )))
) AS json
FROM json_each(:wanted) AS wanted
CROSS JOIN state AS c ON c.id = wanted.value ->> 'id'
