-- Seqs and keys stay, so that a straggler is a duplicate.
UPDATE inorder_messages SET body = NULL, unapplied = NULL
WHERE conversation = :id AND body IS NOT NULL
