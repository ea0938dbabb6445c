SELECT json_quote(start_seq) AS json FROM inorder_conversations
WHERE id = :id AND EXISTS (SELECT 1 FROM inorder_messages WHERE conversation = :id AND seq = :seq)
