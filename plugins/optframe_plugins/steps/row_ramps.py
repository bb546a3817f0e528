"""A loss of one real number as ramps, for the methods that work row by row."""

import optframe as of


def row_ramps(problem: of.Problem) -> list[of.Ramp] | None:
    """Return the ramps whose sum is each row's loss, if it has that form."""
    loss, y = problem.loss, problem.y
    if y.ndim > 1 or problem.dtype.kind == "c" or y.dtype.kind == "c":
        return None
    if loss.couples_rows or not loss.provides(of.Loss.conic):
        return None
    ramps: list[of.Ramp] = []
    for piece in loss.conic(y, **problem.loss_data):
        if isinstance(piece, of.Ramp):
            ramps.append(piece)
        elif isinstance(piece, of.Cone) and (sides := piece.as_ramps(y)):
            ramps += sides
        else:
            return None
    return ramps
