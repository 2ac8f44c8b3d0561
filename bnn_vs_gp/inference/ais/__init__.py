"""Annealed importance sampling, and the log evidence that it gives."""
