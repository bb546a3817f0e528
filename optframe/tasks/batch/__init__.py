"""`solve_batch`: many independent problems of one shape."""
