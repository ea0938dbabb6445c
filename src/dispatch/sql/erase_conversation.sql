-- Moves the cursor to the head and forgets the turn under way. The next turn is told of the
-- messages that were erased before they were applied.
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
  backlog = 0, next_at = NULL, waiting_since = NULL, missing_since = NULL, sent_at = NULL,
  has_queued_turns = 0, turn_number = NULL, turn_status = NULL, turn_from = NULL, turn_to = NULL,
  turn_bytes = NULL, turn_replay = NULL, turn_salt = NULL, turn_attempt = NULL,
  turn_leases = NULL, turn_holder = NULL, turn_worker = NULL, turn_started_at = NULL,
  turn_due_at = NULL, lease_ms = NULL, lease_ceiling = NULL, claim_nonce = NULL
WHERE id = :id
