"""Many comparisons at once: suite files, their runner, and the papers' experiments."""
