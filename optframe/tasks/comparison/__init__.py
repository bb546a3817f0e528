"""Comparing step rules on one problem, against one optimum."""
