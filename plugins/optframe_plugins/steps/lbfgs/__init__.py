"""Preconditioned limited-memory BFGS, with its line search."""
