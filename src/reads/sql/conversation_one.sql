WITH listed (id, since) AS (SELECT :id, 0)
