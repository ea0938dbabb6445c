DELETE FROM inorder_rejects WHERE conversation = :id
