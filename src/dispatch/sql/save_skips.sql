-- Gives up what a gap still awaits through a seq. :skips is [[id, the gap's last seq, through]].
WITH remaining AS MATERIALIZED (
  SELECT g.position, g.to_seq - max(skip.value ->> 2, c.applied_seq) - (
    SELECT count(*) FROM inorder_messages
    WHERE conversation = c.id AND seq > max(skip.value ->> 2, c.applied_seq) AND seq <= g.to_seq
  ) AS count
  FROM json_each(:skips) AS skip
  CROSS JOIN inorder_conversations AS c ON c.id = skip.value ->> 0
  CROSS JOIN inorder_gaps AS g ON g.conversation = c.id AND g.to_seq = skip.value ->> 1
  WHERE g.status = 'open'
)
UPDATE inorder_gaps SET
  given_up = given_up + awaited - remaining.count,
  awaited = remaining.count,
  status = iif(remaining.count = 0, 'skipped', 'open')
FROM remaining
WHERE inorder_gaps.position = remaining.position
