"""Majorization-minimization."""
