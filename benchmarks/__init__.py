"""Benchmarks, with the data loaders and the CVXPY model that the tests use too."""
