-- The lists of gaps.

-- part: listed_gaps
SELECT json_object(
  'position', position, 'conversationId', conversation, 'fromSeq', from_seq, 'toSeq', to_seq,
  'status', status, 'flaggedAt', flagged_at, 'late', late, 'missing', awaited + given_up
) AS json
FROM listed CROSS JOIN inorder_gaps ON position = listed.id
ORDER BY rank

-- name: gap_one
WITH eligible AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps WHERE conversation = :id AND to_seq = :to_seq
),
{{window}}
{{listed_gaps}};

-- name: gaps_all
WITH eligible AS NOT MATERIALIZED (SELECT position AS id FROM inorder_gaps),
{{window}}
{{listed_gaps}};

-- name: gaps_by_status
WITH eligible AS NOT MATERIALIZED (SELECT position AS id FROM inorder_gaps WHERE status = :status),
{{window}}
{{listed_gaps}};

-- name: gaps_of_conversation
WITH eligible AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps INDEXED BY inorder_gaps_ranges
  WHERE conversation = :id AND status = coalesce(:status, status)
),
{{window}}
{{listed_gaps}};
