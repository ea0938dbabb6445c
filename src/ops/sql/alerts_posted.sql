UPDATE inorder_upkeep SET posted_through = max(posted_through, :through)
