"""Nesterov's momentum."""
