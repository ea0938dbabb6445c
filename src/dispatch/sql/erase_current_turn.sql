-- The turn under way may have no row yet, and its tokens must be told that it is settled.
INSERT INTO inorder_turns (
  conversation, number, status, from_seq, to_seq, bytes, replay, salt,
  attempt, leases, holder, updated_at
)
SELECT id, turn_number, 'void', turn_from, turn_to, turn_bytes, turn_replay, turn_salt,
  turn_attempt, turn_leases, turn_holder, :now
FROM inorder_conversations WHERE id = :id AND turn_number IS NOT NULL
ON CONFLICT DO UPDATE SET leases = excluded.leases
