-- The dispatcher's checks of the database.

-- name: try_for_room
-- The value is longer than a page, so it needs a new one. No stream has this name.
INSERT INTO inorder_streams (name, last_error) VALUES ('', hex(zeroblob(4096)));

-- name: roll_back
INSERT INTO inorder_guard VALUES (1);

-- name: do_nothing
SELECT 'true' AS json;
