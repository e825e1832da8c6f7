"""Ways to make a job fit. Each is checked by planning again. Ringside advises; it never acts."""

from allocator.whatif.remedies.remedy import Remedy, Step
from allocator.whatif.remedies.search import free_nodes, remedies

__all__ = ["Remedy", "Step", "free_nodes", "remedies"]
