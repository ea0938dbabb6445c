DELETE FROM inorder_evidence WHERE conversation = :id
