"""What users call: a solve, a path, a cross-validation."""
