"""The finite network, sampled exactly: `mcmc` and `ais` applied to its NumPyro model."""
