SELECT json_object(
  'postedThrough', posted_through, 'postedAt', posted_at, 'conditions', json(conditions),
  'retentionAfter', retention_after,
  'canary', json_object(
    'awaitedSince', canary_awaited_since, 'seenAt', canary_seen_at, 'roundTrip', canary_ms
  )
) AS json
FROM inorder_upkeep
