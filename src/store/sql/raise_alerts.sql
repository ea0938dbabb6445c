INSERT INTO inorder_alerts (kind, conversation, text, raised_at)
SELECT value ->> 'kind', value ->> 'conversation', value ->> 'text', :now
FROM json_each(:alerts)
