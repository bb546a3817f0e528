"""What the driver judges by: duality gaps, optimality residuals and separation."""
