"""The replay page: one trace of jobs under several choices."""
