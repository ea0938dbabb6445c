UPDATE inorder_turns SET status = 'void', reply = NULL, last_error = NULL
WHERE conversation = :id AND (status <> 'void' OR reply IS NOT NULL OR last_error IS NOT NULL)
