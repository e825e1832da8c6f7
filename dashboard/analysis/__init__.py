"""What is worked out from a whole cluster in the background: its findings, and what blocks each waiting job."""
