"""How busy the chips are, from npu-exporter's metrics in Prometheus. Nothing is stored, and no other page waits for it."""
