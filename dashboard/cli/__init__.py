"""The `ringside` command. Nothing here imports Django until a command needs it."""
