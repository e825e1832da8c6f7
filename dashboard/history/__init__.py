"""What a cluster has been through: its changes as episodes, its totals over time, and news of them by webhook."""
