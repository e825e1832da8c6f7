"""Hardware as SVG, drawn from a `NodeView`. Nothing here queries, and the stylesheet holds every colour."""
