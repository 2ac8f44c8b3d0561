"""The finite network and its GP as generative models: for NumPyro, and as prior draws."""
