-- Counts arrivals against the gaps that they fall in: timely ones fill, and late ones are noted.
WITH arrivals AS (
  SELECT (
      SELECT iif(from_seq <= seq.value, position, NULL) FROM inorder_gaps
      WHERE conversation = c.id AND to_seq >= seq.value
      ORDER BY to_seq LIMIT 1
    ) AS gap,
    sum(list.key = 'timely' AND seq.value > c.skip_through) AS filling,
    sum(list.key = 'late') AS late
  FROM json_each(:conversations) AS item
  CROSS JOIN inorder_conversations AS c ON c.id = item.value ->> 'id' AND c.flagged_through >= 0
  CROSS JOIN json_each(item.value) AS list ON list.key IN ('timely', 'late')
  CROSS JOIN json_each(list.value) AS seq ON seq.value <= c.flagged_through
  GROUP BY gap
)
UPDATE inorder_gaps SET
  late = inorder_gaps.late + arrivals.late,
  awaited = awaited - filling,
  status = CASE
    WHEN status <> 'open' OR awaited > filling THEN status
    WHEN given_up > 0 THEN 'skipped'
    ELSE 'filled'
  END
FROM arrivals
WHERE position = arrivals.gap
