"""Newton's method on a batch of small problems."""
