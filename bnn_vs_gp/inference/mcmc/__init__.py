"""Markov chains on any `Target`: their transitions, warm-up and diagnostics."""
