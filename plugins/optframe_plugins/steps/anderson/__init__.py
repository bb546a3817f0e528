"""Anderson acceleration."""
