-- What retention may take once it is old enough. Shared by the retention statements.
WITH turns AS NOT MATERIALIZED (SELECT * FROM inorder_turns WHERE status IN ('done', 'void')),
messages AS NOT MATERIALIZED (
  SELECT * FROM (
    SELECT c.id AS conversation, m.seq, m.received_at, m.body IS NULL AS is_erased,
      -- In a gap, an absent seq reads as never arrived. So there the row stays, without its body.
      coalesce(c.flagged_through >= m.seq AND m.seq >= (
        SELECT iif(status = 'filled', NULL, from_seq) FROM inorder_gaps
        WHERE conversation = c.id AND to_seq >= m.seq ORDER BY to_seq LIMIT 1
      ), 0) AS is_in_gap
    FROM inorder_conversations AS c
    CROSS JOIN inorder_messages AS m ON m.conversation = c.id
      -- Messages go after their turn, so that history is always whole.
      AND m.seq <= coalesce((
        SELECT from_seq - 1 FROM inorder_turns
        WHERE conversation = c.id AND status = 'done' AND NOT replay ORDER BY number LIMIT 1
      ), c.applied_seq)
    WHERE m.unapplied IS NULL
      AND NOT coalesce(m.seq BETWEEN c.turn_from AND c.turn_to, 0)
      AND NOT EXISTS (
        SELECT 1 FROM inorder_turns INDEXED BY inorder_turns_unsettled
        WHERE status IN ('retrying', 'failed') AND conversation = c.id
          AND from_seq <= m.seq AND to_seq >= m.seq
      )
  )
  WHERE NOT (is_erased AND is_in_gap)
)
