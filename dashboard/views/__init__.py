"""The pages that show a cluster as it is, a module to a subject. They read stored rows, and plan nothing."""
