"""Limited-memory BFGS within bounds, for deconvolution and other large non-negative fits."""
