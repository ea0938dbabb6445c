WITH eligible AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps WHERE conversation = :id AND to_seq = :to_seq
)
