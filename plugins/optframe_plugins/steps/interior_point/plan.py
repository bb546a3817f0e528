"""Whether the method applies, the form of its Newton systems, and what an iteration costs."""

import math
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning


class Form(Enum):
    """How the Newton systems are solved."""

    DENSE = auto()
    SHARED = auto()
    """Dense, with one factor for all outputs."""
    GRADED = auto()
    """Dense, for rows whose stiffness differs by more digits than a float has."""
    SPARSE = auto()


class Plan(NamedTuple):
    """A form, and the work of an iteration in multiplications of a dense matrix product."""

    form: Form
    work: float
    """Infinite if the method does not apply, or its arrays would dwarf the data."""


def plan(problem: of.Problem, selected: int | None = None) -> Plan:
    """Return the cheapest plan for all rows, or for so many `selected` ones."""
    design, theta = problem.design, problem.zeros()
    conic = [of.split(term).outer.provides(of.Penalty.conic) for term in problem.terms]
    if not ((any(conic) or problem.loss.provides(of.Loss.conic)) and _is_described(problem)):
        return Plan(Form.DENSE, math.inf)
    outputs, parts = theta.size // len(theta), 2 if theta.dtype.kind == "c" else 1
    operators = [D for term in problem.terms if (D := of.split(term).operator) is not None]
    rows = parts * ((selected or design.n) + _penalty_rows(problem))
    size, vectors = parts * design.size, tuning.ENTRY_WORK * rows * outputs
    best = Plan(Form.DENSE, _dense_work(rows // parts, size * outputs) + vectors)
    if rows * size * outputs**2 > tuning.MOST_QR_ENTRIES:
        best = Plan(Form.DENSE, math.inf)
    if outputs > 1 and _shares_outputs(problem, theta[: design.d]):
        work = _dense_work(rows, size) + _dense_work(rows + size + outputs, rows) + vectors
        best = Plan(Form.SHARED, work) if work < best.work else best
    matrices = design.matrix, *operators
    if selected is None and best.work > tuning.DENSE_WORK and all(M.is_sparse for M in matrices):
        stack = sparse.vstack([M.as_sparse() for M in matrices], format="csr")
        width = outputs * parts
        work = _elimination_work(stack, width) + tuning.SPARSE_ENTRY_WORK * stack.nnz * width**2
        best = Plan(Form.SPARSE, work) if work < best.work else best
    return best


def affords_graded(problem: of.Problem) -> bool:
    """Say whether the graded form applies and is cheap. It takes smooth problems too."""
    design, unknowns = problem.design, problem.zeros().view(float).size
    rows = (design.n + _penalty_rows(problem)) * unknowns // design.size
    return (
        design.d > 0
        and _dense_work(rows, unknowns) <= tuning.GRADED_WORK
        and _is_described(problem)
    )


def _penalty_rows(problem: of.Problem) -> int:
    operators = (of.split(term).operator for term in problem.terms)
    return sum(problem.design.d if D is None else D.shape[0] for D in operators)


def _is_described(problem: of.Problem) -> bool:
    """Say whether X is at hand, and each part `conic` or smooth with a curvature for each row."""
    design, loss, W = problem.design, problem.loss, problem.zeros()[: problem.design.d]
    # Rows that are complex for real coefficients are at hand too, though not by columns.
    at_hand = design.matrix.in_memory or (design.real_linear and design.matrix.has_entries)
    of_rows = loss.provides(of.Loss.conic) or (loss.smooth and not loss.couples_rows)
    return (at_hand and of_rows and problem.convex) and all(
        part.outer.provides(of.Penalty.conic)
        or (part.outer.smooth and type(part.outer.curvature(part.forward(W))) is of.Curvature)
        for part in map(of.split, problem.terms)
    )


def _shares_outputs(problem: of.Problem, W: Array) -> bool:
    """Say whether there are cones, and each part treats the outputs of a row alike."""
    loss, y, described = problem.loss, problem.y, []
    if loss.provides(of.Loss.conic):
        described.append((loss.conic(y, **problem.loss_data), y))
    elif not (loss.quadratic and problem.curvature(y).isotropic):
        return False
    for part in map(of.split, problem.terms):
        v = part.forward(W)
        if part.outer.provides(of.Penalty.conic):
            described.append((part.outer.conic(v), v))
        elif not (part.outer.quadratic and part.outer.curvature(v).isotropic):
            return False
    return all(
        isinstance(piece, of.Cone) and not np.diff(piece.entry_groups(v)).any()
        for pieces, v in described
        for piece in pieces
    )


def _dense_work(rows: int, unknowns: int) -> float:
    """Return the work of forming and factorising normal equations."""
    fits = max(rows, unknowns) * unknowns <= tuning.MOST_ENTRIES
    return (rows + unknowns / 3) * unknowns**2 if fits else math.inf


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
