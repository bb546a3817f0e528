"""A problem, its points, and local models of it."""
