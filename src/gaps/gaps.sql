-- Finding the holes whose time is up, and the open gaps whose source is to be asked again.

-- name: overdue_holes
-- The conversations of a stream that have been waiting at a hole since :seen_by, longest first.
SELECT json_object(
  'id', c.id, 'seenAt', c.due_at, 'reachedAt', coalesce(c.ready_since, 0),
  'seqs', json_object('fromSeq', c.applied_seq + 1, 'toSeq', {{hole_end}}),
  'seeksStart', {{seeks_start(c)}} AND c.backlog > 0
) AS json
FROM inorder_conversations AS c
WHERE c.phase = 'buffering' AND c.stream = :stream AND c.due_at > 0 AND c.due_at <= :seen_by
  AND {{is_workable}}
ORDER BY c.due_at LIMIT :step;

-- name: oldest_window
SELECT json_quote(min(opened_at)) AS json FROM inorder_windows WHERE stream = :stream;

-- name: alert_sparse
-- Goes after a gap is flagged. It looks at the first hundred keys of the stream.
INSERT INTO inorder_alerts (kind, stream, text, raised_at)
SELECT 'numbering', :stream, :text, :now
WHERE NOT {{has_had_alert('numbering')}} AND (
  SELECT total(has_gap) >= 3 AND total(has_gap) * 2 > count(*) FROM (
    SELECT flagged_through >= 0 AS has_gap FROM inorder_conversations
    WHERE id BETWEEN :first_id AND :last_id LIMIT 100
  )
);

-- name: gap_clock
SELECT coalesce(gap_clock -> ('$."' || :stream || '"'), '[]') AS json FROM inorder_upkeep;

-- name: save_gap_clock
UPDATE inorder_upkeep SET gap_clock = json_set(gap_clock, '$."' || :stream || '"', json(:clock));

-- name: gaps_to_ask_for
-- The open gaps of a stream, whose source is to be asked by :by, soonest first.
SELECT json_object(
  'askAt', g.ask_at,
  'missing', json_object(
    'conversationId', c.id,
    'fromSeq', max(g.from_seq, c.applied_seq + 1, c.skip_through + 1), 'toSeq', g.to_seq
  )
) AS json
FROM inorder_gaps AS g INDEXED BY inorder_gaps_asks
CROSS JOIN inorder_conversations AS c ON c.id = g.conversation
WHERE g.status = 'open' AND g.ask_at <= :by AND c.stream = :stream
ORDER BY g.ask_at LIMIT :step;

-- name: start_asking
-- For gaps that were flagged before their stream had a source.
UPDATE inorder_gaps SET ask_at = :now
WHERE ask_at IS NULL AND (conversation, to_seq) IN (
  SELECT id, flagged_through FROM inorder_conversations WHERE phase = 'gap' AND stream = :stream
);

-- name: gaps_asked_for
-- The next wait is as long as the gap has been open, within :shortest and :longest.
-- :gaps is [[id, the gap's last seq, whether the source had anything]].
UPDATE inorder_gaps AS g
SET ask_at = :now + iif(asked.value ->> 2, 0, max(:shortest, min(:now - g.flagged_at, :longest)))
FROM json_each(:gaps) AS asked
WHERE g.conversation = asked.value ->> 0 AND g.to_seq = asked.value ->> 1;
