INSERT INTO inorder_rejects (source, conversation, code, message, received_at, encoding, payload)
SELECT value ->> 'source', value ->> 'conversation', value ->> 'code', value ->> 'message', :now,
  value ->> 'encoding', value ->> 'payload'
FROM json_each(:rejects)
WHERE true
ON CONFLICT DO NOTHING
