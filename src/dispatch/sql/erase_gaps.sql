UPDATE inorder_gaps SET status = 'skipped', given_up = given_up + awaited, awaited = 0
WHERE conversation = :id AND +status = 'open'
