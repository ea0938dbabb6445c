-- The counts behind the stats, and the state of each stream.

-- Each `count_` statement looks at up to :most rows, and gives a `Group` of counts.rs. One that is
-- narrowed by :stream looks at the other streams' rows too, and leaves them out of its count.

-- name: count_phase
SELECT json_object(
  'stream', stream, 'rows', count(*), 'count', count(*),
  'messages', sum(backlog), 'oldest', min(waiting_since)
) AS json
FROM (
  SELECT stream, backlog, waiting_since FROM inorder_conversations INDEXED BY inorder_conversations_due
  WHERE phase = :phase ORDER BY stream LIMIT :most
)
GROUP BY stream;

-- name: count_open_gaps
SELECT json_object('rows', count(*), 'count', count(*) FILTER (WHERE is_counted)) AS json
FROM (
  SELECT {{in_stream(g.conversation)}} AS is_counted FROM inorder_gaps AS g
  WHERE status = 'open' LIMIT :most
);

-- name: count_missing
-- The messages that are missing, and those of them whose gap has closed.
SELECT json_object(
  'rows', count(*), 'count', coalesce(sum(missing), 0),
  'messages', coalesce(sum(missing * is_closed), 0)
) AS json
FROM (
  SELECT iif({{in_stream(g.conversation)}}, max(awaited + given_up, iif(status <> 'open', 0, (
    -- The holes behind an open gap are not flagged until the cursor comes to them.
    SELECT head_seq - applied_seq - backlog FROM inorder_conversations WHERE id = g.conversation
  ))) - late, 0) AS missing,
    status <> 'open' AS is_closed
  FROM inorder_gaps AS g INDEXED BY inorder_gaps_missing
  WHERE {{gap_is_missing(g)}} LIMIT :most
);

-- name: count_undelivered
WITH counted AS MATERIALIZED (
  SELECT iif(g.dismissed OR NOT {{in_stream(c.id)}}, 0, (
    SELECT count(*) FROM ({{gap_undelivered_seqs(g, c)}} LIMIT :most)
  )) AS messages
  FROM inorder_gaps AS g INDEXED BY inorder_gaps_late
  CROSS JOIN inorder_conversations AS c ON c.id = g.conversation
  WHERE {{gap_may_have_undelivered(g)}} LIMIT :most
)
SELECT json_object(
  'rows', count(*) + coalesce(sum(messages), 0), 'count', coalesce(sum(messages), 0)
) AS json
FROM counted;

-- name: count_failed_turns
SELECT json_object('rows', count(*), 'count', count(*) FILTER (WHERE is_counted)) AS json
FROM (
  SELECT NOT {{turn_has_ending(t)}} AND {{in_stream(t.conversation)}} AS is_counted
  FROM inorder_turns AS t INDEXED BY inorder_turns_unsettled
  WHERE status IN ('retrying', 'failed') AND status = 'failed' LIMIT :most
);

-- name: count_rejects
SELECT json_object('rows', count(*), 'count', count(*) FILTER (WHERE is_counted)) AS json
FROM (SELECT {{row_in_stream(r)}} AS is_counted FROM inorder_rejects AS r LIMIT :most);

-- name: count_alerts
SELECT json_object('rows', count(*), 'count', count(*) FILTER (WHERE is_counted)) AS json
FROM (
  SELECT {{row_in_stream(a)}} AS is_counted FROM inorder_alerts AS a
  WHERE acknowledged_at IS NULL LIMIT :most
);

-- name: kept_counts
-- `stream` is the filter that a count was taken under, or '' for none.
SELECT json_array(figure, stream, json(counted)) AS json FROM inorder_counts
WHERE stream IN ('', :stream);

-- name: keep_count
INSERT INTO inorder_counts (figure, stream, counted) VALUES (:figure, :stream, :counted)
ON CONFLICT DO UPDATE SET counted = excluded.counted;

-- name: discard_count
DELETE FROM inorder_counts WHERE figure = :figure AND stream = :stream;

-- name: discard_counts
DELETE FROM inorder_counts;

-- name: stream_conditions
SELECT json_object(
  'streams', (
    SELECT json_group_object(name, json_object(
      'paused', paused, 'heldSince', held_since, 'lastError', last_error
    ))
    FROM inorder_streams
  ),
  'clocks', json(gap_clock)
) AS json
FROM inorder_upkeep;

-- name: trip_the_guard
-- Always fails. The diagnosis checks that the error is recognized.
INSERT INTO inorder_guard VALUES (1);
