"""The pages that show a cluster as it is, a module to a subject. They read rows, and never the allocator."""
