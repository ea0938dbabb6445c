-- Rejects.

-- name: rejects_alert
-- One alert for each reject that is not kept yet, so this goes before `rejects_keep`.
INSERT INTO inorder_alerts (kind, conversation, text, raised_at)
SELECT 'reject', value ->> 'conversation',
  'A queue message'
    || coalesce(' for conversation "' || (value ->> 'conversation') || '"', '')
    || ' was rejected as ' || (value ->> 'code') || '. It is kept, to be corrected or deleted.',
  :now
FROM json_each(:rejects) AS item
WHERE NOT EXISTS (SELECT 1 FROM inorder_rejects WHERE source = item.value ->> 'source');

-- name: rejects_keep
INSERT INTO inorder_rejects (source, conversation, code, message, received_at, encoding, payload)
SELECT value ->> 'source', value ->> 'conversation', value ->> 'code', value ->> 'message', :now,
  value ->> 'encoding', value ->> 'payload'
FROM json_each(:rejects)
WHERE true
ON CONFLICT DO NOTHING;

-- name: reject_read
SELECT json_object('encoding', encoding, 'payload', payload) AS json
FROM inorder_rejects WHERE id = :id;

-- name: reject_guard
-- Of two operators who retry the same reject, one appends it.
INSERT INTO inorder_guard SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM inorder_rejects WHERE id = :id);

-- name: reject_delete
DELETE FROM inorder_rejects WHERE id = :id RETURNING 'true' AS json;
