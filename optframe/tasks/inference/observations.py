"""`Observations`: what the rows of a problem stand for, which the fit alone does not say."""

from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from optframe.inputs.arrays import as_label_numbers
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.storage.chunked import gathered
from optframe.tasks.inference import thresholds

Meaning = Literal["frequency", "precision"]


@dataclass(frozen=True, eq=False)
class Observations:
    """The weights in the user's scale, what they mean, and which rows are dependent."""

    weights: Array
    meaning: Meaning | None
    clusters: Array | None
    """Each row's cluster, numbered from zero."""

    @classmethod
    def of(cls, problem: Problem, meaning: Any, clusters: Any) -> Self:
        """Read the arguments of `infer`."""
        if not (meaning is None or (isinstance(meaning, str) and meaning in get_args(Meaning))):
            raise ValueError(
                'weights must be "frequency" or "precision"; the numbers go to Problem(weights=...)'
            )
        layout, y = problem.layout, problem.y
        weights = problem.design.weights * layout.total_weight
        trials = problem.loss.domain.target == "proportions" and ((y > 0) & (y < 1)).any()
        if meaning is None and (trials or np.abs(weights - 1).max() <= SUM_ROUNDING):
            meaning = "precision"
        if clusters is not None:
            clusters = as_label_numbers(
                gathered(clusters), "clusters", layout.given_rows, layout.kept
            )
        return cls(weights, meaning, clusters)

    @property
    def counts(self) -> Array:
        """How many observations each row stands for."""
        if self.meaning is None:
            raise ValueError(
                'these errors depend on what the weights mean. Pass weights="frequency" if a weight'
                ' of 2 counts the row twice, or weights="precision" if each row is one observation,'
                " as with inverse variances, trials and sampling weights"
            )
        return self.weights if self.meaning == "frequency" else np.ones(len(self.weights))

    @property
    def cluster_count(self) -> int:
        """How many clusters there are."""
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    def check_enough(self, parameters: float, width: int) -> None:
        """Refuse data, of `width` numbers a row, that leave nothing to estimate a variance from."""
        parameters /= width
        if self.clusters is None:
            if self.meaning and (count := self.counts.sum()) <= parameters * (1 + SUM_ROUNDING):
                raise ValueError(
                    f"{count:g} observations leave no degrees of freedom for the errors of"
                    f" {parameters:g} parameters"
                )
        elif self.cluster_count < (needed := max(int(parameters) + 1, thresholds.FEWEST_CLUSTERS)):
            raise ValueError(
                f"too few clusters: there are {self.cluster_count}, and the errors of"
                f" {parameters:g} parameters need at least {needed}"
            )
