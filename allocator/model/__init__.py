"""Immutable values: what a cluster holds, what a job asks for, and what was decided."""
