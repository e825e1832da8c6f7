"""A cluster's stored Kubernetes objects, and the rows derived from them. `dashboard.sync.store` alone writes them."""

from dashboard.models.cluster import Cluster, Source, StoredObject
from dashboard.models.hardware import Chip, Fault, Node
from dashboard.models.jobs import Job
from dashboard.models.marks import LETTERS, Mark
from dashboard.models.uploads import Upload

__all__ = ["LETTERS", "Chip", "Cluster", "Fault", "Job", "Mark", "Node", "Source", "StoredObject", "Upload"]
