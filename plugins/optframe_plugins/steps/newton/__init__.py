"""Newton's method as least squares."""
