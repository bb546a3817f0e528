"""Preconditioned conjugate gradients for a symmetric real-linear map."""

import numpy as np

from optframe.linalg.factor import Map
from optframe.numerics.algebra import Array, dot


def conjugate_gradients(
    apply: Map, precondition: Map, rhs: Array, tolerance: float, limit: int
) -> tuple[Array, bool]:
    """Solve `apply(x) = rhs` until the preconditioned residual has shrunk by `tolerance`.

    Also return whether that happened within `limit` iterations. A direction without positive
    curvature ends them, as in truncated Newton (Nocedal and Wright, algorithm 7.1).
    """
    solution, residual = np.zeros_like(rhs), rhs.copy()
    direction = precondition(residual)
    size = dot(residual, direction)
    enough = tolerance**2 * size
    for _ in range(limit):
        if not size > enough:
            break
        image = apply(direction)
        bend = dot(direction, image)
        if not bend > 0:
            return (solution if solution.any() else direction), False
        solution += size / bend * direction
        residual -= size / bend * image
        smoothed = precondition(residual)
        size, before = dot(residual, smoothed), size
        direction = smoothed + size / before * direction
    return solution, not size > enough
