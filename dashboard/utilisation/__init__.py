"""How busy the chips are, from npu-exporter's metrics in Prometheus. No other page waits for it."""
