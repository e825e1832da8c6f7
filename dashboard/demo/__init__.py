"""Made-up clusters, written as the Kubernetes objects that real ones publish. Nothing here needs Django."""
