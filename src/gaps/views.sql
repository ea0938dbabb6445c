-- Reading gaps. In each statement `g` is a gap, and `c` is its conversation.

-- part: gap_json
-- Each list of ranges stops at :ranges.
json_object(
  'position', g.position, 'conversationId', g.conversation, 'fromSeq', g.from_seq,
  'toSeq', g.to_seq, 'status', g.status, 'flaggedAt', g.flagged_at, 'late', g.late,
  'missing', g.awaited + g.given_up, 'dismissed', g.dismissed,
  'around', json_array(c.start_seq, c.backlog, c.head_seq - c.applied_seq - c.backlog),
  'replay', iif(g.late = 0, NULL, coalesce((
    SELECT iif(status = 'failed', 'failed', 'waiting') FROM inorder_turns INDEXED BY inorder_turns_unsettled
    WHERE status IN ('retrying', 'failed') AND conversation = g.conversation AND replay
      AND from_seq <= g.to_seq AND to_seq >= g.from_seq
    ORDER BY status LIMIT 1
  ), iif(c.turn_replay AND c.turn_from <= g.to_seq AND c.turn_to >= g.from_seq, 'waiting', NULL))),
  'awaiting', (SELECT {{ranges_json}} FROM ({{gap_awaiting(g, c)}} LIMIT :ranges)),
  'undelivered', (SELECT {{ranges_json}} FROM ({{gap_undelivered(g, c)}} LIMIT :ranges)),
  'lost', (SELECT {{ranges_json}} FROM ({{gap_lost(g, c)}} LIMIT :ranges))
)

-- part: ranges_json
json_group_array(json_object('fromSeq', from_seq, 'toSeq', to_seq))

-- part: gap_is_wanted
-- Whether the gap passes the filters, each of which may be NULL.
g.status = coalesce(:status, g.status)
AND g.dismissed = coalesce(:dismissed, g.dismissed)
AND coalesce(:lost = (g.given_up > g.late), true)
AND coalesce(:missing = ({{gap_is_missing(g)}}), true)
AND {{in_stream(g.conversation)}}
AND (:undelivered IS NULL OR :undelivered = EXISTS (
  SELECT 1 FROM inorder_conversations AS c
  WHERE c.id = g.conversation AND EXISTS ({{gap_undelivered_seqs(g, c)}})
))

-- part: page_of_gaps
-- One page of the table $1.
SELECT {{gap_json}} AS json
FROM ({{page_of($1)}}) AS page
CROSS JOIN inorder_gaps AS g ON g.position = page.id
CROSS JOIN inorder_conversations AS c ON c.id = g.conversation
ORDER BY page.place

-- name: gap_shown
SELECT {{gap_json}} AS json
FROM inorder_gaps AS g CROSS JOIN inorder_conversations AS c ON c.id = g.conversation
WHERE g.conversation = :id AND g.to_seq = :to_seq;

-- The lists differ only in the index that they walk.

-- name: gaps_listed
WITH wanted AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps AS g WHERE {{gap_is_wanted}}
)
{{page_of_gaps(wanted)}};

-- name: gaps_by_status
WITH wanted AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps AS g INDEXED BY inorder_gaps_status
  WHERE g.status = :status AND {{gap_is_wanted}}
)
{{page_of_gaps(wanted)}};

-- name: gaps_with_missing
WITH wanted AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps AS g INDEXED BY inorder_gaps_missing
  WHERE {{gap_is_missing(g)}} AND {{gap_is_wanted}}
)
{{page_of_gaps(wanted)}};

-- name: gaps_with_undelivered
WITH wanted AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps AS g INDEXED BY inorder_gaps_late
  WHERE {{gap_may_have_undelivered(g)}} AND {{gap_is_wanted}}
)
{{page_of_gaps(wanted)}};

-- name: gaps_of_conversation
WITH wanted AS NOT MATERIALIZED (
  SELECT position AS id FROM inorder_gaps AS g INDEXED BY inorder_gaps_ranges
  WHERE g.conversation = :id AND {{gap_is_wanted}}
)
{{page_of_gaps(wanted)}};
