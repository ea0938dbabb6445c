SELECT json_object(
  'id', id, 'kind', kind, 'conversationId', conversation, 'text', text,
  'raisedAt', raised_at, 'acknowledgedAt', acknowledged_at
) AS json
FROM listed CROSS JOIN inorder_alerts USING (id)
ORDER BY rank
