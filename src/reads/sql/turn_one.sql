WITH listed (conversation, number, rank) AS (SELECT :id, CAST(:number AS INTEGER), 0)
