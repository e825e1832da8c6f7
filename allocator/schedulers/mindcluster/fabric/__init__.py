"""How MindCluster spreads a job over the network between servers. `choice` says which policy a job gets."""
