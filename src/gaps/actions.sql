-- What operators do about gaps.

-- name: gap_to_skip
SELECT json_array(from_seq, status) AS json
FROM inorder_gaps WHERE conversation = :id AND to_seq = :to_seq;
