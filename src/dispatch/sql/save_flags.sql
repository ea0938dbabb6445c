INSERT INTO inorder_gaps (conversation, from_seq, to_seq, status, flagged_at, awaited, given_up)
SELECT value ->> 0, value ->> '$[1].fromSeq', value ->> '$[1].toSeq', 'open', :now,
  (value ->> '$[1].toSeq') - (value ->> '$[1].fromSeq') + 1, 0
FROM json_each(:gaps)
