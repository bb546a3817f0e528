"""Noticing a two-class fit that ignores X, as a loss with kinks may if a class is rare."""

from optframe.model.point import Point

# The codes are -1 and +1, so predictions that vary by less than this tell no rows apart.
_CONSTANT = 1e-3


def constant_model_remark(point: Point) -> str:
    """Return what a message should add if the optimum is the constant model, or else nothing."""
    problem, design, classes = point.problem, point.problem.design, point.problem.layout.classes
    if problem.loss.smooth or classes is None or len(classes) != 2 or not design.d:
        return ""
    p = point.prediction.real.ravel()
    if len(p) != design.n or design.rms(p - design.mean(p)) > _CONSTANT:
        return ""
    return (
        "; the optimum is the constant model, which ignores X. If one class is rare, use class"
        ' weights (class_weight="balanced" in an estimator, or weights in a Problem); otherwise'
        " weaken the penalty"
    )
