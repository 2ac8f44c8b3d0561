"""The infinite-width kernels: closed forms, series, and their assembly in tiles."""
