SELECT json_quote(head_seq) AS json FROM inorder_conversations WHERE id = :id
