WITH eligible AS NOT MATERIALIZED (SELECT position AS id FROM inorder_gaps)
