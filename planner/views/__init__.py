"""The planner's pages, a module to a subject."""
