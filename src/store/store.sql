-- Checks of the database itself.

-- name: claim_database
-- The first Worker to come has it.
UPDATE inorder_upkeep SET owning_worker = iif(owning_worker IS NULL, :worker, '')
WHERE owning_worker IS NOT :worker;

-- name: try_for_room
-- The value is longer than a page, so it needs a new one. No stream has this name.
INSERT INTO inorder_streams (name, last_error) VALUES ('', hex(zeroblob(4096)));

-- name: roll_back
INSERT INTO inorder_guard VALUES (1);

-- name: do_nothing
SELECT 'true' AS json;
