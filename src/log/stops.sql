-- Stopping a key for a person. :stops is [[id, cause, the alert's text]].

-- part: new_stops
-- A key that is paused already keeps its reason, unless a setting alone would end that.
SELECT c.id, stop.value ->> 1 AS cause, stop.value ->> 2 AS text
FROM json_each(:stops) AS stop
CROSS JOIN inorder_conversations AS c ON c.id = stop.value ->> 0
WHERE NOT c.paused OR stop.value ->> 1 <> 'zero'
  AND (SELECT cause FROM inorder_stops WHERE conversation = c.id) = 'zero'

-- name: stops_alert
INSERT INTO inorder_alerts (kind, conversation, text, raised_at)
SELECT 'numbering', id, text, :now FROM ({{new_stops}});

-- name: stops_keep
INSERT OR REPLACE INTO inorder_stops (conversation, cause) SELECT id, cause FROM ({{new_stops}});

-- name: stops_pause
UPDATE inorder_conversations SET paused = 1, version = version + 1
WHERE id IN (SELECT value ->> 0 FROM json_each(:stops)) AND NOT paused;

-- name: stop_drop
DELETE FROM inorder_stops WHERE conversation = :id;

-- part: stops_from_zero
SELECT conversation FROM inorder_stops AS stop
WHERE cause = 'zero' AND {{stream_of(stop.conversation)}} IN (SELECT value FROM json_each(:names))

-- name: stops_resume_from_zero
UPDATE inorder_conversations SET paused = 0, version = version + 1 WHERE id IN ({{stops_from_zero}})
RETURNING 'true' AS json;

-- name: stops_drop_from_zero
DELETE FROM inorder_stops WHERE conversation IN ({{stops_from_zero}});
