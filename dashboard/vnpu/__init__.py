"""vNPU templates: the built-in ones, each cluster's own, and drafts that an admin can try and export."""
