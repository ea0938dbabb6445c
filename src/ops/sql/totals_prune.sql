-- The last row before the horizon stays: the first period shown is measured from it.
DELETE FROM inorder_totals
WHERE minute < (SELECT max(minute) FROM inorder_totals WHERE minute < :before)
