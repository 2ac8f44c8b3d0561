"""Gaussian expectations."""
