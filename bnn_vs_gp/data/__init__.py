"""Datasets: reading, checking and scaling them."""
