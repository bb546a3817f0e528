"""The majorizer of every built-in loss: its tangent, plus a quadratic of the loss's choosing."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins._portable import PortableIfBuiltIn

EXP_BOUND = math.e - 2
"""The least c for which `exp(d) <= 1 + d + c d^2` within a radius of 1."""


class BoundedLoss(PortableIfBuiltIn, of.Loss):
    """A loss that knows a quadratic bound at each point."""

    radius = np.inf
    """How far from the point of contact the bound holds."""

    @abstractmethod
    def bound_weight(self, p: Array, y: Array, *_: Any, **data: Any) -> Array | float:
        """Return the weight of `|q - p|^2` that lifts the tangent at p above the loss."""

    def majorizer(self) -> of.Majorizer:
        return TangentBound(self)


@dataclass(frozen=True)
class TangentBound(of.QuadraticMajorizer):
    """`loss(p) + Re inner(d, gradient(p)) + loss.bound_weight(p) |d|^2`."""

    loss: BoundedLoss

    def majorize(self, p: Array, y: Array, **data: Any) -> of.Quadratic:
        loss = self.loss
        weight = np.zeros(len(p), p.real.dtype) + loss.bound_weight(p, y, **data)
        value, gradient = loss.value(p, y, **data), loss.gradient(p, y, **data)
        return of.Quadratic(p, value, gradient, weight, loss.radius)
