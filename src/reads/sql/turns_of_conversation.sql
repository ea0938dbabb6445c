-- The transcript, between two turn numbers. :direction is 1 for oldest first, -1 for newest.
WITH bounds AS MATERIALIZED (
  -- Applied turns that are not replays stand in seq order, so the search for :after_seq can stop.
  SELECT max(:above, iif(:after_seq < 0, 0, coalesce((
    SELECT number FROM inorder_turns
    WHERE conversation = :id AND number < :below
      AND status = 'done' AND NOT replay AND to_seq <= :after_seq
    ORDER BY number DESC LIMIT 1
  ), 0))) AS above
),
eligible AS NOT MATERIALIZED (
  SELECT number FROM inorder_turns
  WHERE conversation = :id AND number > (SELECT above FROM bounds) AND number < :below
    AND status <> 'void' AND to_seq > :after_seq
),
listed AS MATERIALIZED (
  SELECT :id AS conversation, number, number * :direction AS rank FROM (
    SELECT * FROM (SELECT * FROM eligible ORDER BY number LIMIT :limit * (:direction > 0))
    UNION
    SELECT * FROM (SELECT * FROM eligible ORDER BY number DESC LIMIT :limit * (:direction < 0))
    UNION
    SELECT turn_number FROM inorder_conversations
    WHERE id = :id AND turn_number > :above AND turn_number < :below AND turn_to > :after_seq
  )
  ORDER BY rank LIMIT :limit
)
