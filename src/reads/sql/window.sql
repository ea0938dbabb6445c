-- One page of the ids in `eligible`. :direction is 1 for oldest first, -1 for newest.
, listed AS MATERIALIZED (
  SELECT *, id * :direction AS rank FROM (
    SELECT id FROM eligible WHERE id > :above ORDER BY id LIMIT :limit * (:direction > 0)
  )
  UNION ALL
  SELECT *, id * :direction FROM (
    SELECT id FROM eligible WHERE id < :below ORDER BY id DESC LIMIT :limit * (:direction < 0)
  )
)
