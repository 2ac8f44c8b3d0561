"""Observation models: the `Likelihood` interface, and one module for each."""
