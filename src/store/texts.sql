-- Bodies and replies that are kept in `inorder_texts`. See texts.rs.

-- part: json_of
-- The body or the reply, which is the column $2, of the row $1.
json(iif($1.text_id IS NULL, $1.$2, (SELECT text FROM inorder_texts WHERE id = $1.text_id)))

-- part: bytes_of
-- Its size. SQLite knows that of a column without reading it, but not that of an expression.
iif(
  $1.text_id IS NULL,
  octet_length($1.$2),
  (SELECT octet_length(text) FROM inorder_texts WHERE id = $1.text_id)
)

-- name: texts_keep
-- Each gets the next id.
INSERT INTO inorder_texts (text) SELECT value FROM json_each(:texts);

-- part: kept_text
-- The values of the column $2 and of `text_id`, for the item $1 of a statement that comes right
-- after :text_count texts were kept. Release 0.1.0 fails on '', where it would deliver a null.
iif($1 ->> 'textPlace' IS NULL, $1 -> $2, ''),
(SELECT max(id) FROM inorder_texts) - :text_count + ($1 ->> 'textPlace')

-- part: drop_texts
-- Goes before a statement that deletes or empties rows of the table $1. $2 is that statement's
-- condition. No trigger does this, since triggers are not safe to use in D1's migrations.
DELETE FROM inorder_texts
WHERE (SELECT max(id) FROM inorder_texts) IS NOT NULL AND id IN (SELECT text_id FROM $1 WHERE $2)
