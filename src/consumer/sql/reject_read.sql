SELECT json_object('encoding', encoding, 'payload', payload) AS json
FROM inorder_rejects WHERE id = :id
