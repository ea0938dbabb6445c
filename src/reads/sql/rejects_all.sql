WITH eligible AS NOT MATERIALIZED (SELECT id FROM inorder_rejects)
