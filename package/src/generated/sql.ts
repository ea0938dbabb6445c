// Generated from src/**/*.sql by tests/native/client_sql.rs. Do not edit.
import type { Query } from '../d1/database.ts';

export const relayHeads = (values: Record<'conversations' | 'before', string | number | null>): Query => ({
  sql: "SELECT json_object('conversationId', id, 'headSeq', applied_seq) AS json FROM ( SELECT id, applied_seq, due_at FROM inorder_conversations INDEXED BY inorder_conversations_due WHERE phase = 'sent' LIMIT (+?1) ) WHERE due_at <= (+?2)",
  values: [values.conversations, values.before],
});

export const relayHeadsSent = (values: Record<'heads', string | number | null>): Query => ({
  sql: "UPDATE inorder_conversations AS c SET sent_at = NULL FROM json_each((+?1)) AS head WHERE c.id = head.value ->> 'conversationId' AND c.applied_seq = head.value ->> 'headSeq'",
  values: [values.heads],
});

export const relaySent = (values: Record<'now' | 'sent', string | number | null>): Query => ({
  sql: "UPDATE inorder_conversations AS c SET version = version + 1, applied_seq = sent.seq, backlog = head_seq - sent.seq, (next_at, waiting_since) = ( SELECT received_at, received_at FROM inorder_messages WHERE conversation = c.id AND seq = sent.seq + 1 ), ready_since = (+?1), sent_at = (+?1) FROM ( SELECT value ->> 'conversationId' AS id, value ->> 'seq' AS seq FROM json_each((+?2)) ) AS sent WHERE c.id = sent.id AND c.applied_seq < sent.seq",
  values: [values.now, values.sent],
});

export const relayUnsent = (values: Record<'conversations' | 'depth' | 'bytes', string | number | null>): Query => ({
  sql: "WITH unsent AS ( SELECT m.conversation, m.seq, sum(iif( m.text_id IS NULL, octet_length(m.body), (SELECT octet_length(text) FROM inorder_texts WHERE id = m.text_id) ) + octet_length(m.conversation) + 64) OVER (ORDER BY m.seq - c.applied_seq, c.due_at, c.id) AS bytes FROM ( SELECT id, applied_seq, due_at FROM inorder_conversations INDEXED BY inorder_conversations_due WHERE phase = 'ready' LIMIT (+?1) ) AS c CROSS JOIN inorder_messages AS m ON m.conversation = c.id AND m.seq > c.applied_seq AND m.seq <= c.applied_seq + (+?2) ) SELECT iif( m.parent_seq IS NULL, json_object('conversationId', m.conversation, 'seq', m.seq, 'body', json(iif(m.text_id IS NULL, m.body, (SELECT text FROM inorder_texts WHERE id = m.text_id)))), json_object( 'conversationId', m.conversation, 'seq', m.seq, 'body', json(iif(m.text_id IS NULL, m.body, (SELECT text FROM inorder_texts WHERE id = m.text_id))), '$inorder', json_object('parentSeq', m.parent_seq) ) ) AS json FROM unsent CROSS JOIN inorder_messages AS m USING (conversation, seq) WHERE unsent.bytes <= (+?3) ORDER BY unsent.bytes",
  values: [values.conversations, values.depth, values.bytes],
});

export const stampConversations = (values: Record<'now' | 'stream' | 'quiet' | 'conversations' | 'nonce', string | number | null>): Query => ({
  sql: "INSERT INTO inorder_conversations AS c ( id, version, began_at, stream, stamping, deliver, head_seq, applied_seq, backlog, last_at, next_at, waiting_since, ready_since ) SELECT id, CAST((+?1) AS INTEGER) * 1000, (+?1), (+?2), 'here', deliver, count, iif(deliver, applied, count), iif(deliver, count - applied, 0), (+?1), iif(deliver AND count > applied, (+?1), NULL), iif(deliver AND count > applied, (+?1), NULL), CASE WHEN (+?3) IS NULL OR (+?1) IS NULL THEN (+?1) WHEN count >= (+?3) ->> 'maxMessages' OR count > 8 AND (+?3) ->> 'bytes' <= ( SELECT sum(iif( inorder_messages.text_id IS NULL, octet_length(inorder_messages.body), (SELECT octet_length(text) FROM inorder_texts WHERE id = inorder_messages.text_id) ) + ((+?3) ->> 'overhead')) FROM inorder_messages WHERE conversation = c.id AND seq > 0 ) OR (+?1) + ((+?3) ->> 'quiet') <= (+?1) OR (+?1) + ((+?3) ->> 'window') <= (+?1) THEN min((+?1), (+?1)) ELSE min((+?1) + ((+?3) ->> 'quiet'), (+?1) + ((+?3) ->> 'window')) END FROM ( SELECT item.value ->> 'id' AS id, item.value ->> 'count' AS count, coalesce(item.value ->> 'applied', 0) AS applied, coalesce( item.value ->> 'deliver', (SELECT deliver FROM inorder_conversations WHERE id = item.value ->> 'id'), 1 ) AS deliver FROM json_each((+?4)) AS item ) AS c WHERE (+?5) IS NULL OR NOT EXISTS (SELECT 1 FROM inorder_conversations WHERE id = c.id AND claim_nonce = (+?5)) ON CONFLICT DO UPDATE SET version = version + (excluded.applied_seq > 0), skipped = iif(excluded.applied_seq > 0, '[]', skipped), stream = (+?2), stamping = 'here', deliver = excluded.deliver, head_seq = head_seq + excluded.head_seq, applied_seq = applied_seq + excluded.applied_seq, backlog = backlog + excluded.backlog, lock_expires_at = iif(iif(c.lock_expires_at > (+?1), c.lock_token, NULL) IS NULL, NULL, lock_expires_at), last_at = (+?1), next_at = coalesce(next_at, excluded.next_at), waiting_since = coalesce(waiting_since, excluded.waiting_since), ready_since = iif(turn_number IS NOT NULL, ready_since, CASE WHEN (+?3) IS NULL OR coalesce(c.next_at, (+?1)) IS NULL THEN iif(c.next_at IS NULL, (+?1), c.ready_since) WHEN c.backlog + excluded.backlog >= (+?3) ->> 'maxMessages' OR c.backlog + excluded.backlog > 8 AND (+?3) ->> 'bytes' <= ( SELECT sum(iif( inorder_messages.text_id IS NULL, octet_length(inorder_messages.body), (SELECT octet_length(text) FROM inorder_texts WHERE id = inorder_messages.text_id) ) + ((+?3) ->> 'overhead')) FROM inorder_messages WHERE conversation = c.id AND seq > c.applied_seq ) OR (+?1) + ((+?3) ->> 'quiet') <= (+?1) OR coalesce(c.next_at, (+?1)) + ((+?3) ->> 'window') <= (+?1) THEN min(iif(c.next_at IS NULL, (+?1), c.ready_since), (+?1)) ELSE min((+?1) + ((+?3) ->> 'quiet'), coalesce(c.next_at, (+?1)) + ((+?3) ->> 'window')) END) RETURNING json_array(id, head_seq) AS json",
  values: [values.now, values.stream, values.quiet, values.conversations, values.nonce],
});

export const stampGuard = (values: Record<'conversations' | 'now', string | number | null>): Query => ({
  sql: "INSERT INTO inorder_guard SELECT 1 FROM json_each((+?1)) AS assumed LEFT JOIN inorder_conversations AS c ON c.id = assumed.value ->> 'id' WHERE c.stamping = 'producer' OR coalesce(c.head_seq, 0) <> assumed.value ->> 'head' OR iif(c.lock_expires_at > (+?2), c.lock_token, NULL) IS NOT assumed.value ->> 'lock' OR c.deliver <> assumed.value ->> 'deliver' OR coalesce(c.version, -1) <> assumed.value ->> 'version' OR (c.id IS NULL AND assumed.value ->> 'beginPermit' IS NOT (SELECT layouts ->> '$[#-1]' FROM inorder_upkeep))",
  values: [values.conversations, values.now],
});

export const stampMessages = (values: Record<'now' | 'text_count' | 'messages', string | number | null>): Query => ({
  sql: "INSERT INTO inorder_messages ( conversation, seq, received_at, parent_seq, idempotency_key, body, text_id ) SELECT item.value ->> 'id', coalesce(c.head_seq, 0) + (item.value ->> 'place'), (+?1), nullif(item.value ->> 'parent', coalesce(c.head_seq, 0) + (item.value ->> 'place') - 1), item.value ->> 'key', iif(item.value ->> 'textPlace' IS NULL, item.value -> 'body', ''), (SELECT max(id) FROM inorder_texts) - (+?2) + (item.value ->> 'textPlace') FROM json_each((+?3)) AS item LEFT JOIN inorder_conversations AS c ON c.id = item.value ->> 'id'",
  values: [values.now, values.text_count, values.messages],
});
