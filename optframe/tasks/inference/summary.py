"""`Inference`: estimates with their uncertainty, and the table that reports them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from optframe.driver.result import Result
from optframe.numerics.algebra import Array
from optframe.numerics.checks import check_number
from optframe.numerics.rounding import EPS

_STARS = (0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """The outcome of `infer`: one entry for each real parameter, in the order of `names`.

    The intercept comes first, and the loss's fitted parameters last. An aliased column has NaN.
    """

    names: tuple[str, ...]
    estimates: Array
    cov: Array
    df: float
    """The degrees of freedom of the t distribution behind tests and intervals; infinite for z."""
    method: str
    """How `cov` was found, in words."""
    deviance: float | None
    """None, like the next three, if the loss is not a likelihood."""
    log_likelihood: float | None
    aic: float | None
    dispersion: float | None
    result: Result

    @property
    def errors(self) -> Array:
        """The standard errors."""
        return np.sqrt(self.cov.diagonal())

    @property
    def aliased(self) -> Array:
        """Which parameters belong to a column that depends on earlier ones."""
        return np.isnan(self.estimates)

    @property
    def statistics(self) -> Array:
        """The t or z values: each estimate over its standard error."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.estimates / self.errors)

    @property
    def p_values(self) -> Array:
        """The two-sided p-value of Wald's test that each parameter is zero."""
        tail = -np.abs(self.statistics)
        return np.asarray(
            2 * (special.ndtr(tail) if self._normal else special.stdtr(self.df, tail))
        )

    def intervals(self, level: float = 0.95) -> Array:
        """Return Wald's confidence intervals, as one row of lower and upper ends a parameter."""
        check_number("level", level, 0, 1, strict=True)
        upper = (1 + level) / 2
        reach = special.ndtri(upper) if self._normal else special.stdtrit(self.df, upper)
        return np.asarray(self.estimates[:, None] + np.outer(self.errors, [-reach, reach]))

    @property
    def _normal(self) -> bool:
        return self.df == math.inf

    def __repr__(self) -> str:
        return "\n".join([*self._table(), "---", *self._notes()])

    def _table(self) -> list[str]:
        letter, p_values = "z" if self._normal else "t", self.p_values
        columns = [
            ["Estimate", *_shown(self.estimates, "#.6g")],
            ["Std. Error", *_shown(self.errors, "#.6g")],
            [f"{letter} value", *_shown(self.statistics, ".3f")],
            [
                f"Pr(>|{letter}|)",
                *("<2e-16" if p < EPS else _shown([p], "#.3g")[0] for p in p_values),
            ],
        ]
        stars = ["", *(next((mark for top, mark in _STARS if p < top), "") for p in p_values)]
        width = max(map(len, self.names))
        cells = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        names = [name.ljust(width) for name in ("", *self.names)]
        return ["  ".join(row).rstrip() for row in zip(names, *cells, stars, strict=True)]

    def _notes(self) -> list[str]:
        notes = ["Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"]
        if count := self.aliased.sum():
            notes.append(f"NA: {count} aliased, as the column depends on earlier ones")
        freedom = "" if self._normal else f", with {self.df:.6g} degrees of freedom"
        notes.append(f"Standard errors: {self.method}{freedom}")
        figures = {"Dispersion": self.dispersion, "Deviance": self.deviance, "AIC": self.aic}
        shown = [f"{name}: {value:.6g}" for name, value in figures.items() if _known(value)]
        if shown:
            notes.append("   ".join(shown))
        return notes


def _known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def _shown(values: "Array | list[float]", style: str) -> list[str]:
    return ["NA" if math.isnan(value) else format(value, style) for value in values]
