"""Volcano's deviceshare plugin, which shares chips through either HAMi's device plugin or MindCluster's."""
