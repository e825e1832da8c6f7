"""MindCluster on Volcano: a rule for the chips inside a server, then perhaps one for the fabric between servers."""
