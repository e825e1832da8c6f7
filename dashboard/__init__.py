"""The Django project and the cluster app. Nothing is imported here, so that offline commands never load Django."""
