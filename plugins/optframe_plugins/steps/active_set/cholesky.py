"""A Cholesky factor that gains and loses rows (Golub and Van Loan, Matrix Computations, 6.5).

`L[:m, :m]` is the lower factor. What lies above its diagonal is never read.
"""

import math

import numpy as np

from optframe import Array
from optframe_plugins.steps.compiled import callee, compiled

# A pivot below this share of its diagonal entry is mostly rounding error.
LEAST_PIVOT = 1e-13


@callee
def forward(L: Array, first: int, m: int, v: Array) -> None:
    """Solve `L x = v` in place, given that the entries before `first` are solved."""
    for i in range(first, m):
        total = 0.0
        for j in range(i):
            total += L[i, j] * v[j]
        v[i] = (v[i] - total) / L[i, i]


@callee
def solve(L: Array, m: int, v: Array) -> None:
    """Solve `L L' x = v` in place."""
    forward(L, 0, m, v)
    for i in range(m - 1, -1, -1):
        x = v[i] = v[i] / L[i, i]
        for j in range(i):
            v[j] -= L[i, j] * x


@callee
def append(L: Array, first: int, m: int) -> bool:
    """Turn `L[m, : m + 1]` from a row of the matrix into one of its factor.

    Say whether it is independent of the rows before it. If not, it gets the least pivot, so that
    solutions run far along the matrix's null direction.
    """
    forward(L, first, m, L[m])
    pivot, least = L[m, m], LEAST_PIVOT * L[m, m]
    for j in range(m):
        pivot -= L[m, j] ** 2
    L[m, m] = math.sqrt(max(pivot, least))
    return bool(pivot > least)


@callee
def _prepare_four(L: Array, m: int) -> None:
    """Do the first m columns of `append` for the next four rows, reading the factor once."""
    a, b, c, d = L[m], L[m + 1], L[m + 2], L[m + 3]
    for i in range(m):
        sa = sb = sc = sd = 0.0
        for j in range(i):
            x = L[i, j]
            sa, sb, sc, sd = sa + x * a[j], sb + x * b[j], sc + x * c[j], sd + x * d[j]
        x = 1 / L[i, i]
        a[i], b[i], c[i], d[i] = (a[i] - sa) * x, (b[i] - sb) * x, (c[i] - sc) * x, (d[i] - sd) * x


@compiled
def extend(L: Array, first: int, m: int) -> None:
    """`append` the rows from `first` up to m. From zero on, that factorises a matrix in place."""
    for i in range(first, m, 4):
        if i + 4 <= m:
            _prepare_four(L, i)
        for a in range(i, min(i + 4, m)):
            append(L, i if i + 4 <= m else 0, a)


@callee
def delete(L: Array, m: int, q: int) -> None:
    """Remove row and column q of the matrix, by Givens rotations."""
    cosines, sines = np.empty(m), np.empty(m)
    for i in range(q, m - 1):
        for j in range(q):
            L[i, j] = L[i + 1, j]
        carried = L[i + 1, q]
        for j in range(q, i):
            entry = L[i + 1, j + 1]
            L[i, j] = cosines[j] * carried + sines[j] * entry
            carried = cosines[j] * entry - sines[j] * carried
        entry = L[i + 1, i + 1]
        L[i, i] = math.sqrt(carried**2 + entry**2)
        cosines[i], sines[i] = carried / L[i, i], entry / L[i, i]
