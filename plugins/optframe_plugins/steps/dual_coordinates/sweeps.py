"""The compiled loop. Dual k belongs to row `k % n`, and theta ends with the intercept."""

import numpy as np

from optframe import Array
from optframe_plugins.steps.compiled import compiled

# The columns of the table, which keeps what one dual needs together in memory.
DUAL, CENTRE, LOW, HIGH, CURVATURE = range(5)


@compiled
def sweeps(
    matrix: tuple[Array, Array, Array],
    table: Array,
    live: Array,
    theta: Array,
    steps: tuple[float, float],
    visits: float,
    shrinking: float,
    gain: float,
    seed: int,
) -> float:
    """Maximise over the `live` duals in random orders, and return the last largest violation.

    `matrix` is X as CSR. A unit of dual moves W and the intercept by `steps` times its row. It
    stops after so many `visits`, or once the largest violation is `gain` times its first.
    """
    starts, columns, entries = matrix
    n, count, state = len(starts) - 1, len(live), np.uint64(seed)
    total, worst, first = table[:, DUAL].sum(), np.inf, 0.0
    while visits > 0 and worst > gain * first:
        for turn in range(count):
            # Knuth's linear congruential generator, whose high bits pick a place.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = turn + int((state >> np.uint64(32)) * np.uint64(count - turn) >> np.uint64(32))
            live[turn], live[pick] = live[pick], live[turn]
        kept, edge, worst, visits = 0, shrinking * worst, 0.0, visits - count
        for k in live[:count]:
            row, u = k if k < n else k % n, table[k, DUAL]
            slope = theta[-1] - table[k, CENTRE]
            for at in range(starts[row], starts[row + 1]):
                slope += entries[at] * theta[columns[at]]
            if (u == table[k, LOW] and slope < -edge) or (u == table[k, HIGH] and slope > edge):
                continue
            live[kept] = k
            kept += 1
            moved = min(max(u + slope / table[k, CURVATURE], table[k, LOW]), table[k, HIGH])
            if moved != u:
                table[k, DUAL], worst, total = moved, max(worst, abs(slope)), total + (moved - u)
                length = steps[0] * (moved - u)
                for at in range(starts[row], starts[row + 1]):
                    theta[columns[at]] -= length * entries[at]
                theta[-1] -= steps[1] * (moved - u)
        # The method of multipliers, on the constraint that the duals sum to zero.
        theta[-1] -= steps[1] * total
        count, first = kept, first or worst
    return worst
