"""What watches Ringside itself: health checks, metrics and logs."""
