"""`Problem`: validated data, a loss and a penalty."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from optframe import registry
from optframe._algebra import Array, is_constant
from optframe._curvature import Curvature
from optframe._input import (
    as_finite,
    as_labels,
    as_numbers,
    as_offset,
    as_weights,
    check_rows,
    column_names,
)
from optframe._loss import Loss
from optframe._part import returned
from optframe._penalty import Penalty, Sum, checked_prox
from optframe._pieces import sum_over_pieces
from optframe._point import Point
from optframe._validation import (
    check_classes,
    check_domains,
    check_targets,
    non_finite_entry,
)
from optframe.linalg import Design, Matrix, as_matrix
from optframe.linalg._convert import is_operator
from optframe.linalg._dask import gathered

_KEEP: Any = ...
_LOSS_BLOCK = 2**14

T = TypeVar("T")


class Problem:
    """Minimise the weighted mean of `loss(X @ W + b + offset, y)`, plus `penalty(W)`.

    X is an array, a data frame, a SciPy sparse matrix, a Dask array or an operator. It is read in
    place and never changed. Rows of weight zero are dropped before anything else is looked at.
    Whatever the data's precision, the work is done in double precision.
    """

    design: Design
    """X as the solvers see it."""
    y: Array
    """The targets, with class labels replaced by the loss's codes."""
    offset: Array | None
    classes: Array | None
    """The sorted class labels, or None for a regression."""
    labels: Array | None
    """Each row's place among `classes`."""
    kept: Array | None
    """The numbers of the rows of X that have a positive weight, or None if all have."""
    dtype: np.dtype[Any]
    """The type of the coefficients in a result."""
    terms: tuple[Penalty, ...]
    """The penalty's summands, less any of strength zero."""
    first_row = 0
    """For a piece in `piecewise`, how many rows come before it."""

    def __init__(
        self,
        X: Any,
        y: Any,
        loss: str | Loss,
        penalty: str | Penalty | None = None,
        *,
        intercept: bool = _KEEP,
        weights: Any = None,
        offset: Any = None,
    ) -> None:
        self.loss: Loss = registry.resolve("loss", loss)
        self.penalty: Penalty | None = (
            None if penalty is None else registry.resolve("penalty", penalty)
        )
        if intercept is _KEEP and is_operator(X):
            raise ValueError(
                "with an operator, say intercept=True or intercept=False: an intercept would"
                " silently absorb the signal's mean"
            )
        if intercept is not _KEEP and not isinstance(intercept, bool | np.bool_):
            raise TypeError(f"intercept must be True or False, not {intercept!r}")
        self.feature_names = column_names(X)
        matrix = as_matrix(X)
        self.given_rows = n = matrix.shape[0]
        y, weights, offset = map(gathered, (y, weights, offset))
        weighted = weights is not None
        weights = as_weights(weights, n) if weighted else np.broadcast_to(1.0, n)
        self.kept = np.flatnonzero(weights) if weighted and weights.min() == 0 else None
        if self.kept is not None:
            matrix, weights = matrix.most_rows(self.kept), weights[self.kept]

        self.dtype = np.result_type(_floating(matrix.dtype), *self._read_targets(y, n))
        self._flat = self.y.shape[1:] == (1,) and not (self.loss.domain.vector or self.classifies)
        self.offset = None if offset is None else as_offset(offset, self._given_shape, self.kept)
        if self._flat:
            self.y = self.y[:, 0]
            self.offset = None if self.offset is None else self.offset[:, 0]
        if self.offset is not None and self.offset.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError("offset is complex, but X and y are real")
        self._working_dtype = np.result_type(self.dtype, np.float64)
        if not self.classifies:
            self.y = self.y.astype(self._working_dtype, "F", copy=False)
        self.y.flags.writeable = False
        self._centre(matrix, weights, bool(intercept))
        check_domains(self.loss, self.penalty, self.zeros()[: self.design.d])
        self._set_terms()
        if not self.terms:
            self.design.measure_scales()

    def _read_targets(self, y: Any, n: int) -> tuple[np.dtype[Any], ...]:
        """Set the targets, and return their type if it can widen the coefficients'."""
        self.classes = self.labels = None
        if self.loss.domain.labelled:
            self.classes, self.labels = as_labels(y, n, self.kept)
            check_classes(self.loss, self.classes)
            self._codes = np.asarray(self.loss.codes(len(self.classes)), np.float64)
            self.y = self.coded(self.labels)
            return ()
        numbers = as_numbers(y, "y")
        check_rows(numbers, "y", n, (1, 2))
        self.y = as_finite(numbers, "y", self.kept)
        check_targets(self.loss, self.y, self.kept)
        return (_floating(numbers.dtype),) if numbers.dtype.kind in "fc" else ()

    def coded(self, labels: Array) -> Array:
        """Return the targets that stand for some places among `classes`."""
        return self._codes.T.take(labels, axis=-1).T

    def _centre(self, matrix: Matrix, weights: Array, intercept: bool) -> None:
        self.matrix = matrix
        with np.errstate(all="ignore"):
            try:
                self.design = Design.of(matrix, _normalised(weights), intercept)
            except FloatingPointError:
                raise non_finite_entry(matrix, self.kept, self.feature_names) from None

    def _set_terms(self) -> None:
        terms, d = () if self.penalty is None else self.penalty.terms(), self.design.d
        self.terms = tuple(t for t in terms if not all(side.all() for side in t.recession(d)))
        self.smooth_terms = tuple(term for term in self.terms if term.smooth)
        self.kinked_terms = tuple(term for term in self.terms if not term.smooth)

    def __repr__(self) -> str:
        n, d = self.design.matrix.shape
        return f"Problem({n} x {d}, loss={self.loss!r}, penalty={self.penalty!r})"

    @property
    def classifies(self) -> bool:
        """Whether y holds class labels."""
        return self.classes is not None

    @property
    def convex(self) -> bool:
        """Whether the loss and the penalty are both convex."""
        return self.loss.convex and all(term.convex for term in self.terms)

    @property
    def quadratic(self) -> bool:
        """Whether the loss and the smooth terms have the same curvature everywhere."""
        return self.loss.quadratic and all(term.quadratic for term in self.smooth_terms)

    @property
    def _given_shape(self) -> tuple[int, ...]:
        return self.given_rows, *self.y.shape[1:]

    @property
    def coef_shape(self) -> tuple[int, ...]:
        """The shape of `coef` in a result. A loss of scalars sees a column of targets as 1-D."""
        return self.design.d, *((1,) if self._flat else self.y.shape[1:])

    def zeros(self) -> Array:
        """Return a zero theta: W, with one more row if there is an intercept."""
        return np.zeros((self.design.size, *self.y.shape[1:]), self._working_dtype)

    def point(self, coef: Any = None, intercept: Any = None) -> Point:
        """Return the point with these coefficients and this intercept; both default to zero."""
        theta, d = self.zeros(), self.design.d
        if coef is not None:
            theta[:d] = np.reshape(coef, theta[:d].shape)
        if self.design.intercept:
            theta[d:] = self.design.origin @ theta[:d] + (0 if intercept is None else intercept)
        return Point(self, theta)

    def replace(
        self, *, loss: Loss = _KEEP, penalty: Penalty | None = _KEEP, offset: Array | None = _KEEP
    ) -> "Problem":
        """Return the same data with other parts. Nothing is copied, recoded or checked again."""
        problem = copy.copy(self)
        problem.loss = self.loss if loss is _KEEP else loss
        problem.offset = self.offset if offset is _KEEP else offset
        if penalty is not _KEEP:
            problem.penalty = penalty
            problem._set_terms()
        return problem

    def restrict(self, features: Array) -> "Problem":
        """Return the problem in some features, given in increasing order, with the others zero."""
        problem = copy.copy(self)
        problem.design = self.design.columns(features)
        return problem.replace(penalty=Sum(tuple(term.restrict(features) for term in self.terms)))

    def take(self, rows: Array, weights: Array | None = None) -> "Problem":
        """Return the problem on some of the design's rows, given in increasing order.

        Their weights are multiplied by any positive `weights`.
        """
        problem = copy.copy(self)
        problem.y = self.y.T.take(rows, axis=-1).T
        problem.labels = None if self.labels is None else self.labels[rows]
        problem.offset = None if self.offset is None else self.offset[rows]
        problem.kept, problem.given_rows = None, len(rows)
        matrix = self.matrix if len(rows) == self.design.n else self.matrix.rows(rows)
        weights = self.design.weights[rows] * (1 if weights is None else weights)
        problem._centre(matrix, weights, self.design.intercept)
        return problem

    def intercept_only(self) -> "Problem":
        """Return the problem whose one coefficient is the intercept, with no penalty."""
        problem = self.replace(penalty=None)
        problem._centre(as_matrix(np.ones((self.design.n, 1))), self.design.weights, False)
        return problem

    @property
    def portable(self) -> bool:
        """Whether `piecewise` may be used: X is here, or the loss and the penalty can go to it."""
        parts = self.loss, *self.terms
        return not self.design.matrix.remote or all(part.portable for part in parts)

    @property
    def fused(self) -> bool:
        """Whether `Point.evaluated` finds the loss and its gradient in one pass over X."""
        matrix = self.design.matrix
        return matrix.dear_to_read and (not matrix.remote or self.loss.portable)

    def piecewise(self, function: Callable[["Problem"], T], rows: Array | None = None) -> T:
        """Sum a function over pieces of the problem, in one pass, calling it where X is stored.

        A piece has some of the rows, with their weights as they are, and the same theta. Of all
        rows, pieces fit in the cache; of the sorted `rows`, there is one for each band of X.
        """
        return sum_over_pieces(self, function, rows)

    def convex_at(self, point: Point) -> "Problem":
        """Return the problem with each non-convex penalty replaced by its majorizer at a point."""
        if all(term.convex for term in self.terms):
            return self
        terms = (term if term.convex else term.majorizer(point.coef) for term in self.terms)
        return self.replace(penalty=Sum(tuple(terms)))

    def losses(self, p: Array) -> Array:
        """Return each row's loss at predictions p."""
        return self._by_blocks("value", p, self.y, p.real[:, 0] if p.ndim == 2 else p.real)

    def derivative(self, p: Array, rows: Array | None = None) -> Array:
        """Return each row's loss gradient at the predictions p of `rows`."""
        return self._by_blocks("gradient", p, self.y if rows is None else self.y[rows], p)

    def _by_blocks(self, method: str, p: Array, y: Array, like: Array) -> Array:
        """Call the loss on a few rows at a time, so that its temporaries stay in the cache."""
        evaluate = getattr(self.loss, method)
        if p.size <= 2 * _LOSS_BLOCK or self.loss.quadratic:
            return returned(self.loss, method, evaluate(p, y), like.shape, like.dtype)
        whole, size = np.empty_like(like), max(_LOSS_BLOCK * len(p) // p.size, 1024)
        for first in range(0, len(p), size):
            span = slice(first, first + size)
            part = evaluate(p[span], y[span])
            whole[span] = returned(self.loss, method, part, like[span].shape, like.dtype)
        return whole

    def curvature(self, p: Array, rows: Array | None = None) -> Curvature:
        """Return the loss's curvature at the predictions p of `rows`, made positive."""
        y = self.y if rows is None else self.y[rows]
        curvature = self.loss.curvature(p, y)
        if not isinstance(curvature, Curvature):
            raise TypeError(f"{self.loss.label}.curvature must return an optframe.Curvature")
        shape = p.shape if np.ndim(curvature.diagonal) == 2 else p.shape[:1]
        returned(self.loss, "curvature", curvature.diagonal, shape, np.float64)
        return curvature if self.loss.convex else curvature.absolute(p)

    def penalty_value(self, W: Array) -> float:
        """Return the penalty at W."""
        total = 0.0
        for term in self.terms:
            value = term.value(W)
            total += (
                value if type(value) is float else float(returned(term, "value", value, (), float))
            )
        return total

    def penalty_gradient(self, theta: Array) -> Array:
        """Return the gradient of the smooth terms, shaped as theta."""
        gradient, W = np.zeros(theta.shape, theta.dtype), theta[: self.design.d]
        for term in self.smooth_terms:
            gradient[: len(W)] += returned(term, "gradient", term.gradient(W), W.shape, W.dtype)
        return gradient

    def prox(self, term: Penalty, W: Array, step: Any) -> Array:
        """Return `term.prox(W, step)`, checked."""
        return checked_prox(term, W, step)

    def feasible(self, point: Point) -> Point:
        """Return the point, moved inside any constraint that it breaks."""
        W = point.coef
        for term in self.kinked_terms:
            if term.provides(Penalty.prox) and term.value(W) == np.inf:
                W = self.prox(term, W, 1e-300)
        return point if np.array_equal(W, point.coef) else point.with_coef(W)


def _normalised(weights: Array) -> Array:
    """Return weights that sum to one. Equal ones take no memory."""
    n = len(weights)
    return np.broadcast_to(1 / n, n) if is_constant(weights) else weights / weights.sum()


def _floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)
