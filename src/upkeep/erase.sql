-- Erasing and forgetting. :ids is an array of conversations.

-- part: listed_ids
SELECT value FROM json_each(:ids)

-- part: is_in_gap
-- Whether the message $1 of the conversation $2 is in a gap that was not filled. There an absent
-- seq reads as never arrived, so the row stays when its body goes.
iif($2.flagged_through >= $1.seq, coalesce({{covering_gap($2.id, $1.seq, gap.status <> 'filled')}}, 0), 0)

-- name: is_known
SELECT 'true' AS json
WHERE EXISTS (SELECT 1 FROM inorder_conversations WHERE id = :id)
  OR EXISTS (SELECT 1 FROM inorder_rejects WHERE conversation = :id)
  OR EXISTS (SELECT 1 FROM inorder_erased_events WHERE conversation = :id)
  OR EXISTS (SELECT 1 FROM inorder_follow_ups WHERE conversation = :id AND due_at > 0);

-- name: rejects_mentioning
-- A message that waits for a setting will be delivered, so there even a bare number counts.
SELECT json_quote(CAST(id AS TEXT)) AS json FROM inorder_rejects
WHERE conversation IS NULL AND (
  instr(payload, json_quote(:id)) OR instr(payload, json_quote(:key))
  OR source GLOB 'waiting/*' AND :key NOT GLOB '*[^0-9]*' AND instr(payload, :key)
)
LIMIT 20;

-- name: erase_remember_events
-- A stale event's key follows the line break in its reject's source, and its stream's name follows that.
INSERT INTO inorder_erased_events (conversation, idempotency_key)
SELECT conversation, idempotency_key FROM inorder_held WHERE conversation = :id
UNION ALL
SELECT conversation, substr(
  source, instr(source, char(10)) + 1, length(source) - instr(source, char(10)) - length(stream) - 1
)
FROM inorder_rejects WHERE conversation = :id AND code = 'stale' AND source GLOB 'taken/*'
ON CONFLICT DO NOTHING;

-- name: follow_ups_under_way
SELECT json_quote(idempotency_key) AS json FROM inorder_follow_ups WHERE due_at = 0 AND conversation = :id
UNION ALL
SELECT json_quote(idempotency_key) FROM inorder_follow_ups WHERE conversation = :id AND due_at > 0 AND due_at <= :by;

-- name: erase_remember_follow_ups
INSERT INTO inorder_erased_events (conversation, idempotency_key) SELECT :id, value FROM json_each(:keys)
WHERE true
ON CONFLICT DO NOTHING;

-- name: erase_remember_wild_seqs
-- No idempotency key starts with a line break.
INSERT INTO inorder_erased_events (conversation, idempotency_key)
SELECT conversation, char(10) || seq FROM inorder_messages WHERE conversation = :id AND seq > :after
ON CONFLICT DO NOTHING;

-- name: issued_seq
-- A seq that its producer has issued, which the head need not be.
SELECT json_quote(max(applied_seq, start_seq)) AS json FROM inorder_conversations
WHERE id = :id AND stamping = 'producer';

-- name: erase_marks
-- A number or a time still keeps older events out. Other text may be the customer's.
UPDATE inorder_marks SET sort = NULL, value = NULL
WHERE conversation IN ({{listed_ids}}) AND kind GLOB '*[^nt]*';

-- name: erase_held
DELETE FROM inorder_held WHERE conversation IN ({{listed_ids}});

-- name: erase_windows
UPDATE inorder_windows SET through = (
  SELECT json_group_array(json(item.value)) FROM json_each(through) AS item
  WHERE item.value ->> 0 NOT IN ({{listed_ids}})
)
WHERE EXISTS (SELECT 1 FROM json_each(:ids) AS erased WHERE instr(through, json_quote(erased.value)));

-- name: erase_stale_messages
DELETE FROM inorder_stale_messages WHERE conversation IN ({{listed_ids}});

-- name: erase_follow_ups
-- Those to the conversations, and the delayed ones from them. One with no delay is as good as sent.
DELETE FROM inorder_follow_ups WHERE position IN (
  SELECT position FROM inorder_follow_ups WHERE conversation IN ({{listed_ids}}) AND due_at > 0
  UNION ALL
  SELECT position FROM inorder_follow_ups WHERE source IN ({{listed_ids}}) AND due_at > 0
  UNION ALL
  SELECT position FROM inorder_follow_ups WHERE due_at = 0 AND conversation IN ({{listed_ids}})
);

-- name: erase_current_turn
-- The turn under way may have no row yet, and its tokens must be told that it is settled.
INSERT INTO inorder_turns (
  conversation, number, status, from_seq, to_seq, bytes, replay, salt,
  attempt, leases, holder, updated_at
)
SELECT id, turn_number, 'void', turn_from, turn_to, turn_bytes, turn_replay, turn_salt,
  turn_attempt, turn_leases, turn_holder, :now
FROM inorder_conversations WHERE id = :id AND turn_number IS NOT NULL
ON CONFLICT DO UPDATE SET leases = excluded.leases, updated_at = :now;

-- part: is_recent_turn
conversation = :id AND number IN (
  SELECT turn_number FROM inorder_conversations WHERE id = :id
  UNION ALL
  SELECT * FROM (
    SELECT number FROM inorder_turns WHERE conversation = :id ORDER BY number DESC LIMIT :count
  )
)

-- name: erase_recent_replies
{{drop_texts(inorder_turns, {{is_recent_turn}})}};

-- name: erase_recent_turns
-- These stay for a while without their text, since a worker may still hold a token for one.
UPDATE inorder_turns
SET status = 'void', reply = NULL, text_id = NULL, last_error = NULL, updated_at = :now
WHERE {{is_recent_turn}} AND (status <> 'void' OR reply IS NOT NULL OR last_error IS NOT NULL);

-- part: is_unsettled_turn
(conversation, number) IN (
  SELECT conversation, number FROM inorder_turns INDEXED BY inorder_turns_unsettled
  WHERE status IN ('retrying', 'failed') AND conversation IN ({{listed_ids}})
)

-- name: erase_unsettled_replies
{{drop_texts(inorder_turns, {{is_unsettled_turn}})}};

-- name: erase_unsettled_turns
-- They go at once, as they could otherwise be listed and run.
DELETE FROM inorder_turns WHERE {{is_unsettled_turn}};

-- name: erase_endings
DELETE FROM inorder_turn_endings WHERE conversation IN ({{listed_ids}});

-- name: erase_parking
DELETE FROM inorder_parked WHERE conversation IN ({{listed_ids}});

-- name: erase_evidence
DELETE FROM inorder_evidence WHERE conversation IN ({{listed_ids}});

-- name: erase_rejects
DELETE FROM inorder_rejects WHERE conversation IN ({{listed_ids}});

-- name: erase_gaps
UPDATE inorder_gaps INDEXED BY inorder_gaps_ranges SET
  status = iif(status = 'open', 'skipped', status),
  given_up = given_up + awaited, awaited = 0, late_replayed = late
WHERE conversation IN ({{listed_ids}}) AND (status = 'open' OR late > late_replayed);

-- name: erase_conversations
-- Moves the cursor to the head and forgets the turn under way. The next turn is told of the
-- messages that were erased before they were applied. Nothing reads at or below erased_through.
UPDATE inorder_conversations SET
  version = version + 1,
  skipped = CASE
    WHEN applied_seq = head_seq THEN skipped
    WHEN skipped ->> '$[#-1].reason' = 'deleted' THEN json_set(skipped, '$[#-1].toSeq', head_seq)
    ELSE json_insert(skipped, '$[#]', json_object(
      'fromSeq', applied_seq + 1, 'toSeq', head_seq, 'reason', 'deleted'
    ))
  END,
  applied_seq = head_seq, erased_through = head_seq,
  clear_from = coalesce(clear_from, erased_through + 1), seeks_start = 0,
  backlog = 0, next_at = NULL, waiting_since = NULL, missing_since = NULL, sent_at = NULL,
  has_queued_turns = 0, turn_number = NULL, turn_status = NULL, turn_from = NULL, turn_to = NULL,
  turn_bytes = NULL, turn_replay = NULL, turn_salt = NULL, turn_attempt = NULL,
  turn_leases = NULL, turn_holder = NULL, turn_worker = NULL, turn_started_at = NULL,
  turn_due_at = NULL, lease_ms = NULL, lease_ceiling = NULL, claim_nonce = NULL
WHERE id IN ({{listed_ids}});

-- part: messages_to_clear
-- The next :step erased messages of :id. A key stays known, so that a straggler is a duplicate.
SELECT m.seq, m.idempotency_key IS NOT NULL OR {{is_in_gap(m, c)}} AS stays
FROM inorder_conversations AS c
CROSS JOIN inorder_messages AS m
  ON m.conversation = c.id AND m.seq BETWEEN c.clear_from AND c.erased_through
WHERE c.id = :id
ORDER BY m.seq LIMIT :step

-- part: turns_to_clear
SELECT t.number FROM inorder_conversations AS c
CROSS JOIN inorder_turns AS t ON t.conversation = c.id
WHERE c.id = :id AND t.to_seq <= c.erased_through AND NOT (
  t.status = 'void' AND t.updated_at > :recent AND t.reply IS NULL AND t.last_error IS NULL
)
ORDER BY t.number

-- name: clear_texts
{{drop_texts(inorder_messages, conversation = :id AND seq IN (SELECT seq FROM ({{messages_to_clear}})))}};

-- name: clear_bodies
-- Setting the key makes SQLite take the row out and put it back. Only that merges the emptied
-- pages, so that their space can be used again.
UPDATE inorder_messages SET seq = seq, body = NULL, text_id = NULL, unapplied = NULL, parent_seq = NULL
WHERE conversation = :id AND body IS NOT NULL
  AND seq IN (SELECT seq FROM ({{messages_to_clear}}) WHERE stays);

-- name: clear_messages
DELETE FROM inorder_messages
WHERE conversation = :id AND seq IN (SELECT seq FROM ({{messages_to_clear}}) WHERE NOT stays);

-- name: clear_replies
{{drop_texts(inorder_turns, conversation = :id AND number IN ({{turns_to_clear}} LIMIT :step))}};

-- name: clear_turns
DELETE FROM inorder_turns WHERE conversation = :id AND number IN ({{turns_to_clear}} LIMIT :step);

-- name: clear_advance
-- Returns whether anything is left.
UPDATE inorder_conversations AS erased SET clear_from = coalesce(
  (
    SELECT seq FROM inorder_messages
    WHERE conversation = :id AND seq BETWEEN erased.clear_from AND erased.erased_through
      AND body IS NOT NULL
    ORDER BY seq LIMIT 1
  ),
  iif(EXISTS ({{turns_to_clear}}), erased_through + 1, NULL)
)
WHERE id = :id AND clear_from IS NOT NULL
RETURNING iif(clear_from IS NULL, 'false', 'true') AS json;

-- name: next_to_clear
SELECT json_quote(min(id)) AS json
FROM inorder_conversations INDEXED BY inorder_conversations_clearing
WHERE clear_from IS NOT NULL AND id > '';

-- part: is_next_to_forget
-- For a row of the table $1, whose key is its conversation and $2.
(conversation, $2) IN (
  SELECT conversation, $2 FROM $1 WHERE conversation IN ({{listed_ids}})
  ORDER BY conversation, $2 LIMIT :step
)

-- name: forget_texts
{{drop_texts(inorder_messages, {{is_next_to_forget(inorder_messages, seq)}})}};

-- name: forget_messages
DELETE FROM inorder_messages WHERE {{is_next_to_forget(inorder_messages, seq)}};

-- name: forget_replies
{{drop_texts(inorder_turns, {{is_next_to_forget(inorder_turns, number)}})}};

-- name: forget_turns
DELETE FROM inorder_turns WHERE {{is_next_to_forget(inorder_turns, number)}};

-- name: forget_gaps
DELETE FROM inorder_gaps
WHERE position IN (
  SELECT position FROM inorder_gaps WHERE conversation IN ({{listed_ids}}) LIMIT :step
);

-- name: forget_alerts
DELETE FROM inorder_alerts WHERE conversation IN ({{listed_ids}});

-- name: forget_stops
DELETE FROM inorder_stops WHERE conversation IN ({{listed_ids}});

-- name: forget_erased_events
DELETE FROM inorder_erased_events WHERE conversation IN ({{listed_ids}});

-- name: forget_marks
DELETE FROM inorder_marks WHERE conversation IN ({{listed_ids}});

-- name: forget_conversations
-- A conversation's row goes last, so that a new one of the same name finds nothing in its way.
DELETE FROM inorder_conversations AS c
WHERE id IN ({{listed_ids}})
  AND NOT EXISTS (SELECT 1 FROM inorder_messages WHERE conversation = c.id)
  AND NOT EXISTS (SELECT 1 FROM inorder_turns WHERE conversation = c.id)
  AND NOT EXISTS (SELECT 1 FROM inorder_gaps WHERE conversation = c.id);

-- name: forget_left
SELECT 'true' AS json FROM inorder_conversations WHERE id IN ({{listed_ids}}) LIMIT 1;
