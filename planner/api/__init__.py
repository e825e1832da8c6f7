"""The plans routes of the REST API."""
