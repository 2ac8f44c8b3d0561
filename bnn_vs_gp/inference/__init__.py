"""Exact GP regression, and samplers over standard normal coordinates."""
