"""The built-in losses' bounds under their names in the literature, and one for any smooth loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses.margin import Logistic
from optframe_plugins.losses.multinomial import Multinomial
from optframe_plugins.losses.quantile import Quantile
from optframe_plugins.losses.radial import Absolute, Squared
from optframe_plugins.losses.robust.losses import Cauchy, Huber, Tukey


@dataclass(frozen=True)
class Tangent(of.Majorizer):
    """The default of any built-in loss that has one: its tangent, plus a quadratic."""

    losses: ClassVar[tuple[type[of.Loss], ...]] = (BoundedLoss,)

    def for_loss(self, loss: of.Loss) -> of.Majorizer:
        if not isinstance(loss, self.losses):
            raise of.MissingCapability(f"{self.label} is no bound on {loss.label}")
        return loss.majorizer()

    def surrogate(self, problem: of.Problem, point: of.Point) -> of.Surrogate:
        return self.for_loss(problem.loss).surrogate(problem, point)


class JaakkolaJordan(Tangent):
    """The tightest quadratic above `logistic` (Statistics and Computing 10, 2000)."""

    losses = (Logistic,)


class Bohning(Tangent):
    """A fixed curvature above `multinomial` (Ann. Inst. Statist. Math. 44, 1992)."""

    losses = (Multinomial,)


class HunterLange(Tangent):
    """The parabola above `quantile` that also touches across the kink (JCGS 9, 2000)."""

    losses = (Quantile,)


class IRLS(Tangent):
    """Iteratively reweighted least squares, for the losses that are concave in `|r|^2`."""

    losses = (Absolute, Cauchy, Huber, Squared, Tukey)


@dataclass(frozen=True)
class Lipschitz(of.Majorizer):
    """For any loss whose second derivative is at most `constant`, such as 1/4 for `logistic`.

    See Bohning and Lindsay, Ann. Inst. Statist. Math. 40, 1988.
    """

    constant: float

    def __post_init__(self) -> None:
        of.check_number("constant", self.constant, strict=True)

    def for_loss(self, loss: of.Loss) -> of.Majorizer:
        return _FixedCurvature(loss, self.constant)

    def surrogate(self, problem: of.Problem, point: of.Point) -> of.Surrogate:
        return self.for_loss(problem.loss).surrogate(problem, point)


@dataclass(frozen=True)
class _FixedCurvature(of.QuadraticMajorizer):
    loss: of.Loss
    constant: float

    @property
    def label(self) -> str:
        return f"Lipschitz({self.constant:g})"

    def majorize(self, p: Array, y: Array, **data: Any) -> of.Quadratic:
        value, gradient = self.loss.value(p, y, **data), self.loss.gradient(p, y, **data)
        return of.Quadratic(p, value, gradient, self.constant / 2)


@of.hookimpl
def optframe_majorizers() -> dict[str, Callable[..., of.Majorizer]]:
    return {
        "bohning": Bohning,
        "hunter_lange": HunterLange,
        "irls": IRLS,
        "jaakkola_jordan": JaakkolaJordan,
        "lipschitz": Lipschitz,
        "tangent": Tangent,
    }
