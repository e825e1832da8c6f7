"""Checks that a cluster's records agree with one another. `checks.findings` runs them all."""
