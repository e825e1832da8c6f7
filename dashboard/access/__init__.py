"""Who may do what: roles, API tokens, signing in and rate limits."""
