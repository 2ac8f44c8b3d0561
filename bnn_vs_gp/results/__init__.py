"""The saved format with its migrations, and checkpoints."""
