"""The REST API for clusters, and what all of its routes share."""
