"""The augmented Lagrangian method, which carries any smooth method through kinks."""
