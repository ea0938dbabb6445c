WITH listed AS MATERIALIZED (
  SELECT id, 0 AS since FROM inorder_conversations
  WHERE id >= max(:prefix, :after_id) AND id <> :after_id AND id <= :prefix || char(1114111)
    AND (NOT :only_idle OR coalesce(phase, 'sent') = 'sent')
  ORDER BY id LIMIT :limit
)
