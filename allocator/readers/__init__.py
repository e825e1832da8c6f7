"""Kubernetes objects and manifests to values. The only code that knows annotation names and wire formats."""
