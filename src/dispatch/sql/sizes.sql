-- [seq, bytes] of each message in a range that still has its body, a thousand to a row.
SELECT json_group_array(json_array(seq, octet_length(body))) AS json
FROM inorder_messages
WHERE conversation = :id AND seq BETWEEN :from_seq AND :to_seq AND body IS NOT NULL
GROUP BY seq / 1000
