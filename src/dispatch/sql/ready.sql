-- Conversations that await a first attempt, and when TURN_QUIET lets it start.
-- Shared by claim and agenda.
WITH RECURSIVE ready AS NOT MATERIALIZED (
  SELECT id, due_at, CASE
    WHEN :quiet = 0 OR turn_number IS NOT NULL OR backlog >= :max_messages THEN 0
    -- It takes nine of the largest bodies to fill a turn.
    WHEN backlog > 8 AND :turn_bytes <= (
      SELECT sum(octet_length(body) + :overhead) FROM inorder_messages
      WHERE conversation = c.id AND seq > c.applied_seq
    ) THEN 0
    ELSE min(last_at + :quiet, next_at + :window)
  END AS start_at
  FROM inorder_conversations AS c
  WHERE phase = 'ready'
)
