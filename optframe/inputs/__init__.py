"""From what users hold to checked arrays, matrices and rows. It happens once, at the edge."""
