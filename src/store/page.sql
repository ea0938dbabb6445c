-- What the lists share.

-- part: page_of
-- One page of the ids in the table $1, each with its place on the page. :page is
-- {above, below, oldest, newest}: the ids that the page lies between, and how many to take from
-- each end. One of those counts is 0, which lets one statement use its index in both directions.
SELECT id, id AS place FROM (
  SELECT id FROM $1 WHERE id > (:page ->> 'above') ORDER BY id LIMIT :page ->> 'oldest'
)
UNION ALL
SELECT id, -id FROM (
  SELECT id FROM $1 WHERE id < (:page ->> 'below') ORDER BY id DESC LIMIT :page ->> 'newest'
)

-- part: in_stream
-- Whether the conversation $1 passes the filter :stream, which may be NULL.
(:stream IS NULL OR {{stream_of($1)}} = :stream)

-- part: row_in_stream
-- The same for the reject or alert $1, which may name its stream itself.
(:stream IS NULL OR coalesce($1.stream, {{stream_of($1.conversation)}}) = :stream)
