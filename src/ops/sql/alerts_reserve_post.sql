-- Takes the right to post. Of two dispatchers, only the one that read the last try gets it.
UPDATE inorder_upkeep SET posted_at = :now WHERE posted_at = :last_try RETURNING 'true' AS json
