"""Is the planner right on this cluster? Each job that the real scheduler binds is planned too, and compared."""
