"""What one iteration costs, in multiplications of a dense matrix product."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

import optframe as of
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.program import is_sparse


def iteration_work(problem: of.Problem, selected: int | None = None) -> float:
    """Estimate the work of an iteration. It is infinite if the arrays would dwarf the data."""
    design, theta = problem.design, problem.zeros()
    width = theta.size // len(theta) * (2 if theta.dtype.kind == "c" else 1)
    operators = [D for term in problem.terms if (D := of.split(term).operator) is not None]
    rows = (selected or design.n) + sum(D.shape[0] for D in operators)
    rows += design.d * (len(problem.terms) - len(operators))
    # Rows that are complex for real coefficients are at hand too, though not by columns.
    if not (design.matrix.in_memory or (design.real_linear and design.matrix.has_entries)):
        return math.inf
    if selected is None and is_sparse(problem):
        stack = sparse.vstack([M.as_sparse() for M in (design.matrix, *operators)], format="csr")
        return _elimination_work(stack, width) + tuning.ENTRY_WORK * stack.nnz * width**2
    unknowns = design.size * width
    if max(rows, unknowns) * unknowns > tuning.MOST_ENTRIES:
        return math.inf
    return (rows + unknowns / 3) * unknowns**2 + tuning.ENTRY_WORK * rows * width


def _elimination_work(stack: Any, width: int) -> float:
    """Bound the work of factorising `stack.T @ stack`, by that of its envelope once reordered."""
    if (np.diff(stack.indptr).astype(float) ** 2).sum() * width**2 > tuning.MOST_ENTRIES:
        return math.inf
    pattern = sparse.csr_array(abs(stack).T @ abs(stack) + sparse.eye_array(stack.shape[1]))
    places = np.argsort(reverse_cuthill_mckee(pattern, symmetric_mode=True))
    reach = places - np.minimum.reduceat(places[pattern.indices], pattern.indptr[:-1])
    if reach.sum() * width**2 > tuning.MOST_ENTRIES:
        return math.inf
    return float(np.square(reach, dtype=float).sum() * width**3)
