"""Balancing a dual point with the rows and all terms at once, by one weighted least-squares solve.

It needs no null space, so it serves operators that can only be multiplied by. It also keeps the
signs of a one-sided constraint's multipliers, since each moves in proportion to its own size.
"""

from collections.abc import Iterator

import numpy as np

from optframe.linalg import LeastSquares, Pullback
from optframe.numerics.algebra import Array, dot, per_row, row_dot
from optframe.numerics.curvature import Curvature, SecondDerivative
from optframe.parts.penalty import Split
from optframe.proof import tuning
from optframe.proof.kernel import DualPoint
from optframe.proof.repair import metrics


def jointly_repaired(guess: DualPoint) -> Iterator[DualPoint]:
    """Yield the dual points nearest a guess, in relative terms, that leave no residual."""
    rows, parts = guess.rows.in_full(), guess.parts
    design, theta = rows.design, rows.point.theta
    rooms = [_room(part, z) for part, z in zip(parts, guess.values, strict=True)]
    bends: list[SecondDerivative] = [
        room if part.operator is None else Pullback(part.operator, room)
        for part, room in zip(parts, rooms, strict=True)
    ]
    for make in metrics(rows):
        metric = make()
        metric = metric.scaled(rows.size**2 / (design.mean(metric.level(rows.u)) or 1))
        system = LeastSquares(design, theta, metric, bends)
        dual = DualPoint(rows, parts, guess.values)
        for _ in range(tuning.REPAIR_ROUNDS if system.direct else 1):
            step = system.solve(dual.residual(), tuning.JOINT_TOLERANCE)
            values = [
                z - room.apply(part.forward(step[: design.d]))
                for part, room, z in zip(parts, rooms, dual.values, strict=True)
            ]
            dual = DualPoint(dual.rows.corrected(design.apply(step), metric), parts, values)
        yield dual
        if not system.direct:
            return


def _room(part: Split, z: Array) -> Curvature:
    """Return the square of how far each multiplier may move, times their number."""
    limited = np.logical_or(*part.outer.recession(len(z)))
    if not limited.any():
        return Curvature(np.full(len(z), dot(z, z)))
    own = len(z) * (row_dot(z, z) if z.ndim == 1 else np.abs(z) ** 2)
    return Curvature(np.where(per_row(limited, z), own, dot(z, z)))
