"""The ``bnn-vs-gp`` command: argument parsing only."""
