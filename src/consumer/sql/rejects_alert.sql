-- One alert for each reject that is not kept yet, so this goes before rejects_keep.sql.
INSERT INTO inorder_alerts (kind, conversation, text, raised_at)
SELECT 'reject', value ->> 'conversation',
  'A queue message'
    || coalesce(' for conversation "' || (value ->> 'conversation') || '"', '')
    || ' was rejected as ' || (value ->> 'code') || '. It is kept, to be corrected or deleted.',
  :now
FROM json_each(:rejects) AS item
WHERE NOT EXISTS (SELECT 1 FROM inorder_rejects WHERE source = item.value ->> 'source')
