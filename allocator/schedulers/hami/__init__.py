"""HAMi: a scheduler extender that shares chips by template or by soft split."""
