-- Paging.

-- part: window
-- One page of the ids in `eligible`. Its direction is 1 for oldest first, -1 for newest.
listed AS MATERIALIZED (
  SELECT *, id * (:page ->> 'direction') AS rank FROM (
    SELECT id FROM eligible WHERE id > (:page ->> 'above') ORDER BY id LIMIT (:page ->> 'limit') * ((:page ->> 'direction') > 0)
  )
  UNION ALL
  SELECT *, id * (:page ->> 'direction') FROM (
    SELECT id FROM eligible WHERE id < (:page ->> 'below') ORDER BY id DESC LIMIT (:page ->> 'limit') * ((:page ->> 'direction') < 0)
  )
)
