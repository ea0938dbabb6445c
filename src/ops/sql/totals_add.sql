INSERT INTO inorder_totals (minute, totals)
SELECT max(:minute, coalesce(last.minute, 0)), (
  SELECT json_group_object(key, value + coalesce(last.totals ->> key, 0)) FROM json_each(:tally)
)
FROM (SELECT 1)
LEFT JOIN inorder_totals AS last ON last.minute = (SELECT max(minute) FROM inorder_totals)
WHERE true
ON CONFLICT DO UPDATE SET totals = excluded.totals
