WITH eligible AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps INDEXED BY inorder_gaps_ranges
  WHERE conversation = :id AND status = coalesce(:status, status)
)
