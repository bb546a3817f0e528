"""The laws of a proximal map and a conjugate, on which every gap rests."""

from collections.abc import Iterator

import numpy as np

from optframe.numerics.algebra import Array, dot, norm
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.testing._calculus import Conditions, require_below
from optframe.testing._function import Function, along, dots, norms, supplies
from optframe.testing._law import needs, require, rule, show
from optframe.testing._limits import INEXACT
from optframe.testing._segment import Segment

# A supremum is sought at these distances, and the edge of a domain to one part in 2^this.
_REACHES, _BISECTIONS = 10.0 ** np.arange(5), 12
# As the solver does, pull a slope that rounding left outside the domain back in by these shares.
_PULLS = (0, 1e-15, 1e-12, 1e-9)


def require_proximal(case: Segment, x: Array, q: Array) -> None:
    """Require that nothing near or far beats q as the proximal point of x."""
    f = case.function
    require(
        np.isfinite(f.at("value", q)),
        f"with step {case.step}, {show(x)} maps to {show(q)}, where the value is not finite",
    )
    points = np.concatenate([q[None], case.around(q)])
    if f.provides("prox"):
        points = np.concatenate([points, case.within_domain(q)])
    costs = f.each("value", points) + norms(points - x) ** 2 / (2 * case.step)
    best = int(np.nanargmin(costs))
    require(
        costs[0] <= costs[best] + INEXACT * f.rounding(points, costs)[0],
        f"with step {case.step}, {show(x)} maps to {show(q)} at a cost of {costs[0]:.10g}, but"
        f" {show(points[best])} costs {costs[best]:.10g}",
    )


@rule(
    "prox",
    "it minimises value(q) + |q - p|^2 / (2 step), so thresholds scale with `step`. Shrink a"
    " complex number or a vector by its modulus. For a constraint it is the nearest point inside,"
    " which rescaling does not give; let no rounding leave it.",
)
def prox(case: Segment) -> None:
    nearest = np.asarray(case.function.at("prox", case.start, case.step), case.start.dtype)
    require_proximal(case, case.start, nearest)


def _slopes(case: Segment) -> Iterator[tuple[Array, Array]]:
    """Yield points, each with a subgradient there."""
    f = case.function
    if f.provides("gradient"):
        yield case.a, np.asarray(f.at("gradient", case.a), case.a.dtype)
    if f.provides("prox") and not case.extreme:
        for step in {case.step, 0.3}:
            q = f.at("prox", case.start, step)
            moved = np.abs(case.start - q) > SUM_ROUNDING * np.abs(q)
            yield q, moved * (case.start - q) / step


def _edge(f: Function, inside: Array, way: Array) -> Array:
    """Return the last slope from `inside` along a way whose conjugate claims to be finite."""
    low, high = 0.0, 4 * (norm(inside) + f.unit) / (norm(way) or 1)
    if f.at("conjugate", inside + high * way) < np.inf:
        return np.asarray(inside + high * way)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        finite = f.at("conjugate", inside + middle * way) < np.inf
        low, high = (middle, high) if finite else (low, middle)
    return np.asarray(inside + low * way)


def _require_supremum(case: Segment, u: Array) -> None:
    """Require that the conjugate of u is no less than `inner(p, u) - value(p)` anywhere."""
    f, claimed = case.function, case.function.at("conjugate", u)
    require(not np.isnan(claimed), f"the conjugate of {show(u)} is NaN")
    if claimed == np.inf:
        return
    ray = along(case.a, u / (norm(u) or 1), np.r_[_REACHES, -_REACHES])
    points = np.concatenate([case.around(case.a)[::5], ray])
    if f.provides("prox"):
        # A long proximal step lands near the maximiser, or runs off the way that has no limit.
        ascents = [f.at("prox", case.a + step * u, step) for step in _REACHES / f.unit]
        points = np.concatenate([points, ascents])
    values = f.each("value", points)
    slack = INEXACT * f.rounding(points, np.abs(values) + norm(u) * norms(points))
    gains = np.where(np.isfinite(values), dots(points, u[None]) - values, -np.inf)
    names = f"inner(p, u) - value for u = {show(u)}", "the conjugate"
    require_below(f, points, gains, np.full(len(points), claimed), slack, names)


def _require_attained(f: Function, x: Array, slope: Array) -> None:
    value = f.at("value", x)
    expected = dot(x, slope) - value
    claims = f.each("conjugate", along(slope, -slope, _PULLS))
    slack = INEXACT * f.rounding(x[None], abs(value) + norm(x) * norm(slope))[0]
    require(
        not np.isfinite(expected) or (np.abs(claims - expected) <= slack).any(),
        f"the slope at {f.describe(x)} is u = {show(slope)}, so the conjugate of u is"
        f" {expected:.10g}, not {claims[0]:.10g}",
    )


@rule(
    "conjugate",
    "it is the supremum of Re inner(p, u) - value(p): keep the term in y and the constants, and"
    " return inf wherever u is a slope that the function never has. For a norm, those are the"
    " slopes outside the ball of its dual norm.",
)
def conjugate(case: Segment) -> None:
    f, slope = case.function, np.zeros_like(case.end)
    needs(np.isfinite(f.at("value", case.a)))
    for x, found in _slopes(case):
        if np.isfinite(found).all():
            slope = found
            if f.part.convex:
                _require_attained(f, x, slope)
    # A domain that is slightly too wide shows only at its edge.
    edges = (_edge(f, slope / 2, way) for way in (slope, case.end - f.centre))
    for u in (case.end, slope, -slope, *edges):
        _require_supremum(case, np.asarray(u))


DUALITY: Conditions = [
    (prox, lambda part: supplies(part, "prox")),
    (conjugate, lambda part: supplies(part, "conjugate")),
]
