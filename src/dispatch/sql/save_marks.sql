-- Marks the messages of a turn that was given up, or clears those of a replay that was applied.
UPDATE inorder_messages AS m SET unapplied = mark.value ->> 'unapplied'
FROM json_each(:marks) AS mark
WHERE m.conversation = mark.value ->> 'id'
  AND m.seq BETWEEN mark.value ->> '$.range.fromSeq' AND mark.value ->> '$.range.toSeq'
  AND m.unapplied IS NOT mark.value ->> 'unapplied'
