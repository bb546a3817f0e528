"""Early stopping, by the loss on rows that the run does not see."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from optframe.driver.state import State
from optframe.model.problem import Problem, check_is_problem
from optframe.numerics.checks import check_number
from optframe.parts.criterion import StoppingCriterion


@dataclass(frozen=True)
class HeldOut(StoppingCriterion):
    """The mean loss of another `problem` has not improved for `patience` steps.

    However the run ends, its result is the iterate at which that loss was lowest.
    """

    problem: Problem
    patience: int

    needs_gap = False

    def __post_init__(self) -> None:
        check_is_problem(self.problem)
        check_number("patience", self.patience, 1)
        if not isinstance(self.patience, Integral):
            raise TypeError(f"patience must be a whole number of steps, not {self.patience!r}")

    def for_run(self, problem: Problem) -> StoppingCriterion:
        held = self.problem
        _check_alike(held, problem)
        if held.loss.unknown:
            if type(held.loss) is not type(problem.loss):
                raise ValueError(f"the held-out {held.loss.label} needs its {held.loss.unknown[0]}")
            held = held.replace(loss=problem.loss)
        return _Watch(held, self.patience)

    def check(self, state: State) -> str | None:
        raise TypeError("HeldOut remembers a run, so ask the criterion that `for_run` returns")


def _check_alike(held: Problem, fitted: Problem) -> None:
    """Refuse held-out data to which the run's coefficients do not apply."""
    if held.coef_shape != fitted.coef_shape:
        raise ValueError(
            f"the held-out problem has coefficients of shape {held.coef_shape}, but the fitted one"
            f" {fitted.coef_shape}"
        )
    for what, own, other in (
        ("columns", held.layout.feature_names, fitted.layout.feature_names),
        ("classes", held.layout.classes, fitted.layout.classes),
    ):
        if own is not None and other is not None and list(own) != list(other):
            mine, theirs = (np.asarray(names).tolist() for names in (own, other))
            raise ValueError(f"the held-out {what} are {mine}, but the fitted ones are {theirs}")
    if fitted.design.intercept and not held.design.intercept:
        raise ValueError("the fitted problem has an intercept, but the held-out one has none")
    if fitted.dtype.kind == "c" and held.dtype.kind != "c":
        raise ValueError("the fitted problem is complex, but the held-out one is real")


class _Watch(StoppingCriterion):
    """The held-out loss of one run."""

    needs_gap = False

    def __init__(self, held: Problem, patience: int) -> None:
        self._held, self._patience, self._lowest = held, patience, math.inf
        self._best: State | None = None
        self._idle = 0

    def check(self, state: State) -> str | None:
        held = self._held
        with np.errstate(all="ignore"):
            loss = held.point(held.layout.model_coef(state.coef), state.intercept).mean_loss
        if loss < self._lowest:
            self._best, self._lowest, self._idle = state, loss, 0
            return None
        self._idle += 1
        if self._idle < self._patience:
            return None
        return f"the held-out loss had not improved for {self._idle} step{'s' * (self._idle > 1)}"

    def choice(self) -> tuple[State, str] | None:
        if self._best is None or not self._idle:
            return None
        step = self._best.iteration
        return self._best, f"the held-out loss was lowest, {self._lowest:.6g}, at step {step}"
