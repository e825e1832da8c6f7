"""From Kubernetes objects to rows. A live cluster, a dump and the demo all feed the one writer in `store`."""
