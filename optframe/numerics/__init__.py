"""Arithmetic on rows of any shape, curvature maps and rounding bounds."""
