"""Tuning under which small problems take the routes that are meant for large ones."""

from collections import Counter
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from unittest import mock

STEPS = "optframe_plugins.steps"

SAMPLES = {
    "newton.tuning": {
        "SMALL_COST": 0,
        "STEP_OVERHEAD": 0,
        "LEAST_ROWS": 8,
        "LEAST_ROWS_EACH": 4,
        "MOST_ROWS_EACH": 4,
        "COARSE_FACTOR": 3,
        "COARSE_ROWS_EACH": 4,
        "COARSE_SHARE": 0.6,
    },
    "augmented_lagrangian.tuning": {"COARSE_ROWS": 0, "COARSE_SHARE": 0.4, "COARSE_ROWS_EACH": 3},
}
WORKING_SETS = {
    "active_set.tuning": {"FEW_BLOCKS": 1, "GRAM_SHARE": 0},
    "proximal_newton.tuning": {"SMALLEST_SET": 2},
    "interior_point.tuning": {"QUICK_WORK": 0, "FAIR_WORK": 0, "PASS_WORK": 1e9},
    "dual_coordinates.tuning": {"FEWEST_ENTRIES": 1},
}
INTERIOR_POINT = {"PATIENCE": 0, "DENSE_WORK": 0, "SPARSE_ENTRY_WORK": 0}
LAST_RESORT = "PATIENCE", "LAST_PATIENCE", "QUICK_WORK", "FAIR_WORK", "MOST_WORK"

REGIMES = {
    "default": {},
    "large": SAMPLES | WORKING_SETS,
    "interior point": {"interior_point.tuning": INTERIOR_POINT},
    "last resort": {"interior_point.tuning": dict.fromkeys(LAST_RESORT, 0)},
}

ROUTES = {
    "active set": "active_set.method.steps",
    "working set of features": "proximal_newton.working_set._next_set",
    "proximal Newton": "newton.rule.proximal_newton",
    "sampled Hessian": "newton.sampling.Sampler.draw",
    "coarse start": "newton.coarse_start._rough_fit",
    "semismooth Newton": "augmented_lagrangian.semismooth_newton.augmented_lagrangian",
    "dual coordinate descent": "kinks.dual_coordinates",
    "working set of rows": "interior_point.working_rows.interior_point",
    "interior point, dense": "interior_point.dense_system.whitening",
    "interior point, by QR": "interior_point.dense_system.factor_by_qr",
    "interior point, shared": "interior_point.program.SharedSystem",
    "interior point, sparse": "interior_point.program.SparseSystem",
    "interior point, graded": "interior_point.method.GradedProgram",
}
"""Each route, and a function that only it calls."""


@contextmanager
def tuned(regime):
    """Apply a regime, and yield a count of the calls on each route."""
    calls = Counter()

    def counted(route, function):
        def wrapper(*arguments, **options):
            calls[route] += 1
            return function(*arguments, **options)

        return wrapper

    with ExitStack() as stack:
        for module, values in REGIMES[regime].items():
            stack.enter_context(mock.patch.multiple(f"{STEPS}.{module}", **values))
        for route, name in ROUTES.items():
            target = f"{STEPS}.{name}"
            owner, _, member = target.rpartition(".")
            function = getattr(resolve_name(owner), member)
            stack.enter_context(mock.patch(target, counted(route, function)))
        yield calls
