-- A reply or an error is sent only when it is new.
-- MATERIALIZED, or json_each would turn an item back into text at each use of `value`.
WITH item AS MATERIALIZED (SELECT value FROM json_each(:turns))
INSERT INTO inorder_turns (
  conversation, number, status, from_seq, to_seq, bytes, replay, salt,
  attempt, leases, holder, winner, worker, started_at, updated_at, last_error, reply
)
SELECT value ->> 'id', value ->> '$.turn.number', value ->> '$.turn.status',
  value ->> '$.turn.from', value ->> '$.turn.to', value ->> '$.turn.bytes',
  value ->> '$.turn.replay', value ->> '$.turn.salt', value ->> '$.turn.attempt',
  value ->> '$.turn.leases', value ->> '$.turn.holder', value ->> '$.turn.winner',
  value ->> '$.turn.worker', value ->> '$.turn.startedAt', :now,
  value ->> 'error', value -> 'reply'
FROM item
WHERE true
ON CONFLICT DO UPDATE SET
  status = excluded.status,
  replay = excluded.replay,
  attempt = excluded.attempt,
  leases = excluded.leases,
  holder = excluded.holder,
  winner = excluded.winner,
  worker = excluded.worker,
  started_at = excluded.started_at,
  updated_at = excluded.updated_at,
  last_error = coalesce(excluded.last_error, last_error),
  reply = coalesce(excluded.reply, reply)
