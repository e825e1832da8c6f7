"""What-if changes to a cluster. Each is a JSON object, and none touches the real one."""

from allocator.whatif.changes.sequence import apply, apply_all, describe

__all__ = ["apply", "apply_all", "describe"]
