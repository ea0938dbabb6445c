-- What each of several databases records of the others, and finding a conversation among them.

-- part: newest_layout
(SELECT layouts ->> '$[#-1]' FROM inorder_upkeep)

-- part: may_not_begin
-- Whether a write would begin the conversation `c` where it does not belong. $1 is the number of
-- databases that the writer knows of, or 0 if by that number this is not the conversation's home.
(c.id IS NULL AND $1 IS NOT {{newest_layout}})

-- name: database_record
SELECT json_object(
  'installation', installation, 'position', position, 'layouts', json(layouts),
  'bindings', bindings, 'settled', settled_layout,
  'isEmpty', NOT EXISTS (SELECT 1 FROM inorder_conversations WHERE id > '')
) AS json
FROM inorder_upkeep;

-- name: take_position
UPDATE inorder_upkeep SET installation = :installation, position = :position WHERE position IS NULL;

-- name: number_alerts_from
-- With the statements below, makes this database's alerts and rejects count on from :base.
INSERT OR IGNORE INTO inorder_alerts (id, kind, text, raised_at)
SELECT CAST(:base AS INTEGER), '', '', 0 FROM inorder_upkeep WHERE position IS NULL;

-- name: number_rejects_from
INSERT OR IGNORE INTO inorder_rejects (id, source, code, message, received_at, encoding, payload)
SELECT CAST(:base AS INTEGER), '', '', '', 0, 'text', '' FROM inorder_upkeep WHERE position IS NULL;

-- name: drop_alerts_through
-- A database with no position has no conversation, so its alerts are about nothing that lasts.
DELETE FROM inorder_alerts WHERE id <= :base AND (SELECT position FROM inorder_upkeep) IS NULL;

-- name: drop_numbering_reject
DELETE FROM inorder_rejects WHERE source = '';

-- name: add_layout
-- In the first database, which decides the order of layouts. While it has had no other and has no
-- conversation, there is nothing to look for in it later.
UPDATE inorder_upkeep SET bindings = :bindings, layouts = iif(
  layouts = '[1]' AND NOT EXISTS (SELECT 1 FROM inorder_conversations WHERE id > ''),
  json_array(CAST(:count AS INTEGER)),
  json_insert(layouts, '$[#]', CAST(:count AS INTEGER))
)
WHERE {{newest_layout}} < :count;

-- name: copy_layouts
UPDATE inorder_upkeep SET bindings = :bindings, layouts = :layouts
WHERE {{newest_layout}} < :layouts ->> '$[#-1]';

-- name: settle_layout
UPDATE inorder_upkeep SET settled_layout = max(settled_layout, :count);

-- name: conversations_here
SELECT json_quote(c.id) AS json
FROM json_each(:ids) AS wanted CROSS JOIN inorder_conversations AS c ON c.id = wanted.value;

-- name: paused_streams
SELECT json_quote(name) AS json FROM inorder_streams WHERE paused;

-- name: inherit_pauses
-- For a database that has no position yet.
INSERT INTO inorder_streams (name, paused)
SELECT value, 1 FROM json_each(:streams) WHERE (SELECT position FROM inorder_upkeep) IS NULL
ON CONFLICT DO UPDATE SET paused = 1;
