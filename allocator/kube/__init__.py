"""What every scheduler shares: Kubernetes filters and scores, gangs and queues."""
