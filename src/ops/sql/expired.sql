, expired AS (
  SELECT m.conversation, m.seq, m.is_in_gap
  FROM json_each(:ids) AS aged
  CROSS JOIN messages AS m ON m.conversation = aged.value AND m.seq IN (
    SELECT seq FROM messages WHERE conversation = aged.value ORDER BY seq LIMIT :depth
  )
  WHERE m.received_at <= :before
)
