-- The path down from :top to just above :floor, as [from, to] stretches with no fork inside. It
-- hops from fork to fork, so a long plain stretch costs one read.
WITH RECURSIVE stretch (from_seq, to_seq, parent_seq) AS (
  SELECT NULL, NULL, :top
  UNION ALL
  SELECT coalesce(fork.seq, :floor + 1), stretch.parent_seq, nullif(fork.parent_seq, 0)
  FROM stretch
  LEFT JOIN inorder_messages AS fork ON fork.conversation = :id AND fork.seq = (
    SELECT seq FROM inorder_messages INDEXED BY inorder_messages_forks
    WHERE conversation = :id AND parent_seq IS NOT NULL
      AND seq > :floor AND seq <= stretch.parent_seq
    ORDER BY seq DESC LIMIT 1
  )
  WHERE stretch.parent_seq > :floor
)
SELECT json_array(CAST(from_seq AS INTEGER), CAST(to_seq AS INTEGER)) AS json
FROM stretch WHERE from_seq IS NOT NULL
