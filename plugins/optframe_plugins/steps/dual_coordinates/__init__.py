"""Dual coordinate descent, for ramps under a ridge on sparse data."""
