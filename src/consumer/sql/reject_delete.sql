DELETE FROM inorder_rejects WHERE id = :id RETURNING 'true' AS json
