"""Newton's method for any function."""
