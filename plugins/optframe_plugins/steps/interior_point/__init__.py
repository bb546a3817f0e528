"""A primal-dual interior-point method, for parts that describe themselves as `conic`."""
