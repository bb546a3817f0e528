"""`Problem`: validated data, a loss and a penalty."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from optframe import registry
from optframe.inputs.layout import Layout
from optframe.inputs.matrices import is_operator
from optframe.inputs.rows import Rows
from optframe.linalg import Design, Matrix
from optframe.model import tuning
from optframe.model.centring import centred
from optframe.model.feasibility import forgiven, restored
from optframe.model.from_formula import from_formula
from optframe.model.from_function import from_function
from optframe.model.pieces import sum_over_pieces
from optframe.model.point import Point
from optframe.model.reading import read, reference_levels
from optframe.model.real import refuse_real_linear, with_real_coefficients
from optframe.model.validation import check_domains, check_flag
from optframe.numerics.algebra import Array
from optframe.numerics.curvature import Curvature
from optframe.parts.function import Function
from optframe.parts.loss import Loss
from optframe.parts.paired import for_real_coefficients
from optframe.parts.part import returned
from optframe.parts.penalty import Penalty, Sum, checked_prox
from optframe.parts.step import StepRule
from optframe.storage.matrix import double

_KEEP: Any = ...  # an argument that was not given, where None would mean something

T = TypeVar("T")


class Problem:
    """Minimise the weighted mean of `loss(X @ W + b + offset, y)`, plus `penalty(W)`.

    X is an array, a data frame, a SciPy sparse matrix, a Dask array or an operator. It is read in
    place and never changed. Rows of weight zero are dropped before anything else is looked at.
    Whatever the data's precision, the work is done in double precision.

    `data` holds the further per-row arrays that the loss declares. With `standardize`, the penalty
    acts on the coefficients of columns with unit variance, and results are in the units of X.
    With `real`, W and b are real even if X or y is complex.
    """

    matrix: Matrix
    """The kept rows of X, as they were given."""
    design: Design
    """X as the solvers see it."""
    rows: Rows
    layout: Layout
    loss: Loss
    penalty: Penalty | None
    terms: tuple[Penalty, ...]
    """The penalty's summands, less any of strength zero."""
    subsolver: str | StepRule = registry.DEFAULT_STEP
    """The rule behind `substeps`."""
    restriction: tuple[Design, Array] | None = None
    """If `restrict` made this problem: the whole design, and which of its features these are."""
    default_start: tuple[Array, Any] | None = None
    """The coefficients and intercept of the fit that calibrated a loss that is not convex."""
    unsettled: tuple[str, str] | None = None
    """If the loss's fitted parameters did not converge, the status and message that say so."""
    _arranged: tuple[Array | None, Any] = None, None
    """Some targets, and what the loss's `arrange` made of their rows."""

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
        data: Mapping[str, Any] | None = None,
        standardize: bool = False,
        real: bool = False,
    ) -> None:
        self.loss = registry.loss(loss)
        penalty = None if penalty is None else registry.penalty(penalty)
        if intercept is _KEEP and is_operator(X):
            raise ValueError(
                "with an operator, say intercept=True or intercept=False: an intercept would"
                " silently absorb the signal's mean"
            )
        intercept = intercept is _KEEP or check_flag("intercept", intercept)
        standardize = check_flag("standardize", standardize)
        matrix, rows, layout = read(
            X,
            y,
            self.loss,
            weights=weights,
            offset=offset,
            data=data,
            standardize=standardize,
            references=reference_levels(self.loss, penalty, intercept),
        )
        penalty = None if penalty is None else penalty.bind(layout.columns)
        if check_flag("real", real):
            matrix, rows, layout = with_real_coefficients(matrix, rows, layout, self.loss)
        else:
            refuse_real_linear(matrix, penalty, layout)
        design, rows, layout = centred(
            matrix, rows, layout, intercept, penalty, at_mean=self.loss.quadratic
        )
        self._set_data(matrix, design, rows, layout)
        check_domains(self.loss, penalty, self.zeros()[: self.design.d])
        self._set_penalty(penalty)
        if not self.terms:
            self.design.measure_scales()

    @classmethod
    def from_formula(
        cls,
        formula: str,
        frame: Any,
        loss: str | Loss,
        penalty: str | Penalty | None = None,
        **options: Any,
    ) -> Self:
        """Return the problem that a formula such as `"y ~ x + log(z) * group"` makes of a frame.

        `options` are those of `Problem`; `weights`, `offset` and the values of `data` may be the
        names of columns. The result predicts from a raw frame. This needs formulaic.
        """
        return from_formula(cls, formula, frame, loss, penalty, **options)

    @classmethod
    def from_function(
        cls,
        value: Callable[[Array], Any],
        start: Any,
        gradient: Callable[[Array], Any] | None = None,
        convex: bool = False,
    ) -> Self:
        """Return the problem of minimising any real function of an array like `start`.

        With no `gradient`, `value` must be written with `autograd.numpy`. Unless it is `convex`,
        `optimal` means stationary.
        """
        return from_function(cls, value, start, gradient, convex)

    @classmethod
    def assembled(
        cls, design: Design, rows: Rows, layout: Layout, loss: Loss, penalty: Penalty | None
    ) -> Self:
        """Return the problem made of these pieces, which are taken as checked."""
        problem = cls.__new__(cls)
        problem.loss = loss
        problem._set_data(design.matrix, design, rows, layout)
        problem._set_penalty(penalty)
        return problem

    def _set_data(self, matrix: Matrix, design: Design, rows: Rows, layout: Layout) -> None:
        self.matrix, self.design, self.rows, self.layout = matrix, design, rows, layout
        self.y, self.offset, self.dtype = rows.y, rows.offset, layout.dtype
        self._theta_shape, self._theta_dtype = (design.size, *rows.y.shape[1:]), double(self.dtype)
        loss = self.loss
        if loss.couples_rows and loss.provides(Loss.arrange) and self._arranged[0] is not rows.y:
            self._arranged = rows.y, loss.arrange(rows.y, **rows.data)

    def _set_penalty(self, penalty: Penalty | None) -> None:
        d = self.design.d
        terms = penalty.terms() if penalty is not None and d else ()
        if terms and self.dtype.kind != "c":
            terms = tuple(map(for_real_coefficients, terms))
        self.penalty = penalty
        self.terms = tuple([term for term in terms if not np.logical_and(*term.recession(d)).all()])
        self.smooth_terms = tuple([term for term in self.terms if term.smooth])
        self.kinked_terms = tuple([term for term in self.terms if not term.smooth])
        self._convex_penalty = all(term.convex for term in self.terms)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ |= self.__dict__
        return twin

    def __repr__(self) -> str:
        n, d = self.design.matrix.shape
        return f"Problem({n} x {d}, loss={self.loss!r}, penalty={self.penalty!r})"

    # What kind of problem it is

    @property
    def classifies(self) -> bool:
        """Whether y holds class labels."""
        return self.layout.classes is not None

    @property
    def convex(self) -> bool:
        """Whether the loss and the penalty are both convex."""
        return self.loss.convex and self._convex_penalty

    @property
    def quadratic(self) -> bool:
        """Whether the loss and the smooth terms have the same curvature everywhere."""
        return self.loss.quadratic and all(term.quadratic for term in self.smooth_terms)

    @property
    def coef_shape(self) -> tuple[int, ...]:
        """The shape of `coef` in a result. A loss of scalars sees a column of targets as 1-D."""
        if isinstance(self.loss, Function):
            return self.loss.origin.shape
        return self.design.d, *self.layout.outputs

    @property
    def portable(self) -> bool:
        """Whether `piecewise` may be used: rows can be taken apart, and the parts can go to X."""
        parts = self.loss, *self.terms
        here = self.design.matrix.workers is None
        return (here or all(part.portable for part in parts)) and not self.loss.couples_rows

    @property
    def fused(self) -> bool:
        """Whether `Point.evaluated` finds the loss and its gradient in one pass over X."""
        matrix, loss = self.design.matrix, self.loss
        can_go = matrix.workers is None or loss.portable
        return matrix.read_cost > 0 and can_go and not loss.couples_rows

    # Points

    def zeros(self) -> Array:
        """Return a zero theta: W, with one more row if there is an intercept."""
        return np.zeros(self._theta_shape, self._theta_dtype)

    def point(self, coef: Any = None, intercept: Any = None) -> Point:
        """Return the point with these coefficients and this intercept; both default to zero."""
        theta, d = self.zeros(), self.design.d
        if coef is not None:
            theta[:d] = np.reshape(coef, theta[:d].shape)
        if self.design.intercept:
            theta[d:] = self.design.origin @ theta[:d] + (0 if intercept is None else intercept)
        return Point(self, theta)

    def feasible(self, point: Point) -> Point:
        """Return the point, moved inside the constraints that it breaks if they allow it."""
        if self.kinked_terms:
            W = restored(self.kinked_terms, point.coef, self.design)
            point = point if W is point.coef else point.with_coef(W)
        outside = self.loss.provides(Loss.admit) and point.mean_loss == np.inf
        return self.loss.admit(point) if outside else point

    def substeps(self, start: Point) -> Iterator[Point]:
        """Yield the proposals of the run's subsolver on this problem, which must be convex."""
        return registry.step(self.subsolver).steps(self, start.on(self))

    # Related problems

    def for_run(self, rule: StepRule) -> Self:
        """Return the copy on which a rule runs. What it caches or learns stays with the copy."""
        problem = self.__copy__()
        problem.design, problem.subsolver = self.design.for_run(), rule.subsolver or self.subsolver
        return problem

    def replace(
        self, *, loss: Loss = _KEEP, penalty: Penalty | None = _KEEP, offset: Array | None = _KEEP
    ) -> Self:
        """Return the same data with other parts. Nothing is copied, recoded or checked again."""
        problem = self.__copy__()
        problem.loss = self.loss if loss is _KEEP else loss
        if offset is not _KEEP:
            problem.offset, problem.rows = offset, replace(self.rows, offset=offset)
        if penalty is not _KEEP:
            columns = self.layout.columns
            problem._set_penalty(penalty.bind(columns) if penalty and columns else penalty)
        return problem

    def restrict(self, features: Array) -> Self:
        """Return the problem in some features, given in increasing order, with the others zero."""
        problem, design = self.__copy__(), self.design.columns(features)
        problem._set_data(design.matrix, design, self.rows, self.layout.anonymous)
        problem._set_penalty(Sum(tuple(term.restrict(features) for term in self.terms)))
        problem.restriction = self.design, features
        return problem

    def take(self, rows: Array, weights: Array | None = None) -> Self:
        """Return the problem on some of the design's rows, given in increasing order.

        Their weights are multiplied by any positive `weights`. The columns are centred afresh, and
        standardised afresh if this problem's are.
        """
        taken = self.rows[rows]
        taken = taken if weights is None else replace(taken, weights=taken.weights * weights)
        matrix = self.matrix if len(rows) == self.design.n else self.matrix.rows(rows)
        total = self.layout.total_weight * float(taken.weights.sum() / self.rows.weights.sum())
        layout = replace(self.layout, kept=None, given_rows=len(rows), total_weight=total)
        design, taken, layout = centred(
            matrix, taken, layout, self.design.intercept, self.penalty, self.design.at_mean
        )
        problem = self.__copy__()
        problem._set_data(matrix, design, taken, layout)
        problem.restriction = None
        return problem

    def convex_at(self, point: Point) -> Self:
        """Return the problem with each non-convex penalty replaced by its majorizer at a point."""
        if self._convex_penalty:
            return self
        terms = (term if term.convex else term.majorizer(point.coef) for term in self.terms)
        return self.replace(penalty=Sum(tuple(terms)))

    def piecewise(self, function: Callable[["Problem"], T], rows: Array | None = None) -> T:
        """Sum a function over pieces of the problem, in one pass, calling it where X is stored.

        A piece has some of the rows, with their weights as they are, and the same theta. Of all
        rows, pieces fit in the cache; of the sorted `rows`, there is one for each band of X.
        """
        return sum_over_pieces(self, function, rows)

    # The parts' methods, with their data supplied and their answers checked

    @property
    def loss_data(self) -> Mapping[str, Array]:
        """The keywords of the loss's methods: the data that it declares, and any `weights`."""
        data, loss = self.rows.data, self.loss
        if data:
            data = {name: data[name] for name in loss.domain.data if name in data}
        if not loss.couples_rows:
            return data
        if self._arranged[0] is self.y and loss.provides(Loss.arrange):
            data = {**data, "arranged": self._arranged[1]}
        return {**data, "weights": self.rows.weights}

    def targets(self, rows: Array | slice | None) -> tuple[Array, Mapping[str, Array]]:
        """Return y and `loss_data`, for some rows or for all."""
        if rows is None:
            plain = not (self.rows.data or self.loss.couples_rows)
            return self.y, self.rows.data if plain else self.loss_data
        if self.loss.couples_rows:
            raise TypeError(f"{self.loss.label} couples rows, so it takes only all of them")
        return self.y[rows], {name: values[rows] for name, values in self.loss_data.items()}

    def losses(self, p: Array, rows: Array | None = None) -> Array:
        """Return each row's loss at the predictions p of `rows`."""
        losses = self._by_blocks("value", p, rows, p.real[:, 0] if p.ndim > 1 else p.real)
        if not self.loss.provides(Loss.admit):
            return losses
        return forgiven(losses, self.loss, p, *self.targets(rows), self.dtype)

    def derivative(self, p: Array, rows: Array | None = None) -> Array:
        """Return each row's loss gradient at the predictions p of `rows`."""
        return self._by_blocks("gradient", p, rows, p)

    def _by_blocks(self, method: str, p: Array, rows: Array | None, like: Array) -> Array:
        """Call the loss on a few rows at a time, so that its temporaries stay in the cache."""
        loss = self.loss
        y, data = self.targets(rows)
        evaluate = loss.value if method == "value" else loss.gradient
        if p.size <= 2 * tuning.LOSS_BLOCK or loss.quadratic or loss.couples_rows:
            return returned(loss, method, evaluate(p, y, **data), like.shape, like.dtype)
        whole = np.empty_like(like)
        size = max(tuning.LOSS_BLOCK * len(p) // p.size, 1)
        for first in range(0, len(p), size):
            span = slice(first, first + size)
            part = evaluate(p[span], y[span], **{name: v[span] for name, v in data.items()})
            whole[span] = returned(loss, method, part, like[span].shape, like.dtype)
        return whole

    def curvature(self, p: Array, rows: Array | None = None) -> Curvature:
        """Return the loss's curvature at the predictions p of `rows`, made positive."""
        y, data = self.targets(rows)
        curvature = self.loss.curvature(p, y, **data)
        if not isinstance(curvature, Curvature):
            raise TypeError(f"{self.loss.label}.curvature must return an optframe.Curvature")
        shape = p.shape if getattr(curvature.diagonal, "ndim", 0) > 1 else p.shape[:1]
        returned(self.loss, "curvature", curvature.diagonal, shape, np.float64)
        return curvature if self.loss.convex else curvature.absolute(p)

    def conjugates(self, u: Array, rows: Array | None = None) -> Array:
        """Return each row's convex conjugate of the loss, at the dual values u of `rows`."""
        y, data = self.targets(rows)
        values = self.loss.conjugate(u, y, **data)
        return returned(self.loss, "conjugate", values, u.shape[:1], np.float64)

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
        gradient, d = np.zeros(theta.shape, theta.dtype), self.design.d
        W = theta[:d]
        for term in self.smooth_terms:
            gradient[:d] += returned(term, "gradient", term.gradient(W), W.shape, W.dtype)
        return gradient

    def prox(self, term: Penalty, W: Array, step: Any) -> Array:
        """Return `term.prox(W, step)`, checked."""
        return checked_prox(term, W, step)


def check_is_problem(problem: object) -> None:
    """Refuse anything else where a task takes a problem."""
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be an optframe.Problem, not {type(problem).__name__}")
