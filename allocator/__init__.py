"""Places jobs on Ascend clusters as their real schedulers would, and says why. It needs no Django, network or clock."""

from allocator.engine import plan
from allocator.model.errors import InputError
from allocator.readers.cluster import read_cluster
from allocator.readers.jobs import read_jobs
from allocator.whatif.capacity import capacity

__all__ = ["InputError", "capacity", "plan", "read_cluster", "read_jobs"]
