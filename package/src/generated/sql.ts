// Generated from src/log/log.sql and src/outbox/outbox.sql by scripts/generate-client.ts. Do not edit.

import type { Query } from "../d1/database.ts";

export const relayHeads = (values: Record<"conversations" | "before", string | number>): Query => ({
  sql: `SELECT json_object('conversationId', id, 'headSeq', applied_seq) AS json
FROM (
  SELECT id, applied_seq, due_at FROM inorder_conversations INDEXED BY inorder_conversations_due
  WHERE phase = 'sent' LIMIT ?1
)
WHERE due_at <= ?2`,
  values: [values.conversations, values.before],
});

export const relayHeadsSent = (values: Record<"heads", string | number>): Query => ({
  sql: `UPDATE inorder_conversations AS c SET sent_at = NULL
FROM json_each(?1) AS head
WHERE c.id = head.value ->> 'conversationId' AND c.applied_seq = head.value ->> 'headSeq'`,
  values: [values.heads],
});

export const relaySent = (values: Record<"now" | "sent", string | number>): Query => ({
  sql: `UPDATE inorder_conversations AS c SET
  version = version + 1,
  applied_seq = sent.seq,
  backlog = head_seq - sent.seq,
  (next_at, waiting_since) = (
    SELECT received_at, received_at FROM inorder_messages
    WHERE conversation = c.id AND seq = sent.seq + 1
  ),
  ready_since = ?1,
  sent_at = ?1
FROM (
  SELECT value ->> 'conversationId' AS id, value ->> 'seq' AS seq FROM json_each(?2)
) AS sent
WHERE c.id = sent.id AND c.applied_seq < sent.seq`,
  values: [values.now, values.sent],
});

export const relayUnsent = (values: Record<"conversations" | "depth" | "bytes", string | number>): Query => ({
  sql: `WITH unsent AS (
  SELECT m.conversation, m.seq,
    sum(octet_length(m.body) + octet_length(m.conversation) + 64)
      OVER (ORDER BY m.seq - c.applied_seq, c.due_at, c.id) AS bytes
  FROM (
    SELECT id, applied_seq, due_at FROM inorder_conversations INDEXED BY inorder_conversations_due
    WHERE phase = 'ready' LIMIT ?1
  ) AS c
  CROSS JOIN inorder_messages AS m
    ON m.conversation = c.id AND m.seq > c.applied_seq AND m.seq <= c.applied_seq + ?2
)
SELECT iif(
  m.parent_seq IS NULL,
  json_object('conversationId', m.conversation, 'seq', m.seq, 'body', json(m.body)),
  json_object(
    'conversationId', m.conversation, 'seq', m.seq, 'body', json(m.body),
    '$inorder', json_object('parentSeq', m.parent_seq)
  )
) AS json
FROM unsent
CROSS JOIN inorder_messages AS m USING (conversation, seq)
WHERE unsent.bytes <= ?3
ORDER BY unsent.bytes`,
  values: [values.conversations, values.depth, values.bytes],
});

export const stampConversations = (values: Record<"now" | "conversations", string | number>): Query => ({
  sql: `INSERT INTO inorder_conversations (
  id, stamping, deliver, head_seq, backlog, last_at, next_at, waiting_since, ready_since
)
SELECT value ->> 'id', 'here', 1, value ->> 'count', value ->> 'count', ?1, ?1, ?1, ?1
FROM json_each(?2)
WHERE true
ON CONFLICT DO UPDATE SET
  version = version + (deliver IS 0),
  lock_expires_at = iif(lock_expires_at > ?1, lock_expires_at, NULL),
  stamping = 'here',
  deliver = coalesce(deliver, 1),
  head_seq = head_seq + excluded.head_seq,
  applied_seq = applied_seq + iif(deliver IS 0, excluded.head_seq, 0),
  backlog = backlog + iif(deliver IS 0, 0, excluded.backlog),
  last_at = ?1,
  next_at = coalesce(next_at, iif(deliver IS 0, NULL, ?1)),
  waiting_since = coalesce(waiting_since, iif(deliver IS 0, NULL, ?1)),
  ready_since = iif(next_at IS NULL, ?1, ready_since)
RETURNING json_array(id, head_seq) AS json`,
  values: [values.now, values.conversations],
});

export const stampGuard = (values: Record<"conversations" | "now", string | number>): Query => ({
  sql: `INSERT INTO inorder_guard
SELECT 1
FROM json_each(?1) AS assumed
LEFT JOIN inorder_conversations AS c ON c.id = assumed.value ->> 'id'
WHERE c.stamping = 'producer'
OR coalesce(c.head_seq, 0) <> assumed.value ->> 'head'
OR iif(c.lock_expires_at > ?2, c.lock_token, NULL) IS NOT assumed.value ->> 'lock'
OR c.deliver <> assumed.value ->> 'deliver'`,
  values: [values.conversations, values.now],
});

export const stampMessages = (values: Record<"now" | "messages", string | number>): Query => ({
  sql: `INSERT INTO inorder_messages (conversation, seq, received_at, parent_seq, idempotency_key, body)
SELECT item.value ->> 'id',
coalesce(c.head_seq, 0) + (item.value ->> 'place'),
?1,
nullif(item.value ->> 'parent', coalesce(c.head_seq, 0) + (item.value ->> 'place') - 1),
item.value ->> 'key', item.value -> 'body'
FROM json_each(?2) AS item
LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'`,
  values: [values.now, values.messages],
});
