-- The running totals at the start of each of :minutes.
SELECT coalesce(
  (SELECT totals FROM inorder_totals WHERE minute < wanted.value ORDER BY minute DESC LIMIT 1), '{}'
) AS json
FROM json_each(:minutes) AS wanted
