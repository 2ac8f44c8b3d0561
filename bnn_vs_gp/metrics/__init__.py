"""Pure functions of arrays: scores, distances, their errors, and the verdict."""
