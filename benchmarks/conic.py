"""The convex losses and penalties as CVXPY models, written from their definitions alone.

A loss or a penalty is a pair `(name, parameters)`. This is the tests' independent answer, and the
benchmarks' general-purpose peer.
"""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse

Spec = tuple[str, dict]

MARGIN_LOSSES = ("exponential", "logistic", "hinge", "squared_hinge")


def _row_norms(r: cp.Expression) -> cp.Expression:
    if r.is_complex():
        r = cp.hstack([cp.real(r), cp.imag(r)])
    return cp.abs(r[:, 0]) if r.shape[1] == 1 else cp.norm(r, 2, axis=1)


def _vertices(count: int) -> np.ndarray:
    k = count - 1
    if k == 1:
        return np.array([[-1.0], [1.0]])
    rest = -(1 + np.sqrt(k + 1)) / k**1.5 + np.sqrt((k + 1) / k) * np.eye(k)
    return np.vstack([np.ones(k) / np.sqrt(k), rest])


def _targets(name: str, y: np.ndarray) -> np.ndarray:
    if name not in (*MARGIN_LOSSES, "vda", "multinomial"):
        return y.reshape(len(y), -1)
    classes, places = np.unique(y, return_inverse=True)
    return (np.eye(len(classes)) if name == "multinomial" else _vertices(len(classes)))[places]


def _losses(loss: Spec, p: cp.Expression, y: np.ndarray) -> cp.Expression:
    name, given = loss
    if name in MARGIN_LOSSES:
        m = cp.multiply(y[:, 0], (cp.real(p) if p.is_complex() else p)[:, 0])
        forms = cp.exp(-m), cp.logistic(-m), cp.pos(1 - m), cp.square(cp.pos(1 - m))
        return forms[MARGIN_LOSSES.index(name)]
    if name == "multinomial":
        return cp.log_sum_exp(p, axis=1) - cp.sum(cp.multiply(p, y), axis=1)
    if given.get("link") == "identity":
        return cp.kl_div(y, p)[:, 0]
    if name in ("poisson", "gamma", "tweedie"):
        return _deviance({"poisson": 1, "gamma": 2}.get(name) or given["power"], p[:, 0], y[:, 0])
    if name == "quantile":
        return cp.maximum(given["tau"] * (y - p), (given["tau"] - 1) * (y - p))[:, 0]
    size, k = _row_norms(p - y), y.shape[1]
    if name == "huber":
        return cp.huber(size, given["delta"]) / 2
    epsilon = given.get("epsilon")
    if name == "vda" and epsilon is None:
        epsilon = 0.9 if k == 1 else np.sqrt((2 * k + 2) / k) / 2
    excess = cp.pos(size - epsilon) if epsilon else size
    return cp.square(excess) if name.startswith("squared") else excess


def _deviance(power: float, p: cp.Expression, y: np.ndarray) -> cp.Expression:
    if power == 1:
        return cp.exp(p) - cp.multiply(y, p) + y * np.log(np.where(y > 0, y, 1)) - y
    if power == 2:
        return p + cp.multiply(y, cp.exp(-p)) - np.log(y) - 1
    a, b = 2 - power, 1 - power
    return y**a / (a * b) + cp.multiply(-y / b, cp.exp(b * p)) + cp.exp(a * p) / a


def _constraints(name: str, given: dict, V: cp.Expression) -> list:
    def column(values: object) -> np.ndarray:
        return (np.zeros(V.shape[::-1]) + np.transpose(values)).T

    if name == "equal":
        return [column(given["value"]) == V]
    if name == "ball":
        outward = cp.reshape(V - column(given.get("centre", 0)), (1, -1), order="C")
        return [_row_norms(outward) <= given["radius"]]
    found = []
    for sign, bound in ((-1, given.get("lower")), (1, given.get("upper"))):
        bound = np.zeros(V.shape[0]) + (sign * np.inf if bound is None else bound)
        if (finite := np.isfinite(bound)).any():
            found.append(sign * V[finite] <= sign * bound[finite, None])
    return found


def _variation(given: dict, W: cp.Variable) -> cp.Expression:
    places = np.arange(W.shape[0]).reshape(given["shape"])
    steps = []
    for axis, size in enumerate(places.shape):
        ahead = places.take(np.minimum(np.arange(1, size + 1), size - 1), axis)
        steps.append(W[ahead.ravel()] - W)
    steps = cp.hstack(steps)
    if not given.get("isotropic", True):
        steps = cp.reshape(steps, (-1, 1), order="C")
    return given["strength"] * cp.sum(_row_norms(steps))


def _penalty(penalty: Spec, W: cp.Variable, constraints: list) -> cp.Expression | float:
    name, given = penalty
    V = W if given.get("operator") is None else given["operator"] @ W
    if name in ("ball", "box", "equal"):
        constraints += _constraints(name, given, V)
        return 0.0
    if name == "tv":
        return _variation(given, W)
    if name == "group" and given.get("groups") is not None:
        groups = np.asarray(given["groups"])
        parts = (cp.reshape(V[groups == g], (1, -1), order="C") for g in np.unique(groups))
        sizes = cp.hstack([_row_norms(part) for part in parts])
    elif name == "l1":
        sizes = sum(_row_norms(V[:, j : j + 1]) for j in range(V.shape[1]))
    elif name == "ridge" and not V.is_complex():
        sizes = cp.sum(cp.square(V), axis=1)
    else:
        sizes = cp.square(_row_norms(V)) if name == "ridge" else _row_norms(V)
    factors = np.ones(sizes.shape) if given.get("factors") is None else given["factors"]
    return given["strength"] * (np.asarray(factors) @ sizes)


def solve(
    X: object,
    y: np.ndarray,
    loss: Spec,
    penalties: list[Spec] | tuple[Spec, ...] = (),
    *,
    intercept: bool = True,
    weights: np.ndarray | None = None,
    offset: np.ndarray | None = None,
    real: bool = False,
    solver: str = "CLARABEL",
    tol: float = 1e-10,
    **options: object,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the objective at the solver's answer, with its coefficients (d, k) and intercept."""
    X, y = X if sparse.issparse(X) else np.asarray(X), _targets(loss[0], np.asarray(y))
    (n, d), k = X.shape, y.shape[1]
    is_complex = not real and (X.dtype.kind == "c" or y.dtype.kind == "c")
    W, b = cp.Variable((d, k), complex=is_complex), cp.Variable((1, k), complex=is_complex)
    p = X @ W + np.ones((n, 1)) @ b if intercept else X @ W
    p = p if offset is None else p + offset.reshape(n, k)
    weights, constraints = np.ones(n) if weights is None else np.asarray(weights, float), []
    if loss[0] == "chebyshev":
        objective = cp.max(cp.multiply(weights / weights.max(), _row_norms(p - y)))
    else:
        objective = weights / weights.sum() @ _losses(loss, p, y)
    objective += sum(_penalty(penalty, W, constraints) for penalty in penalties)
    if solver == "CLARABEL":
        options |= {"tol_gap_abs": tol * 1e-3, "tol_gap_rel": tol, "tol_feas": tol}
    else:
        options |= {"eps_abs": tol, "eps_rel": tol}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        value = cp.Problem(cp.Minimize(objective), constraints).solve(solver=solver, **options)
    if W.value is None:
        raise cp.SolverError(f"{solver} returned no point")
    for name, given in penalties:
        if name == "box" and given.get("operator") is None:
            lower, upper = given.get("lower"), given.get("upper")
            W.value = W.value.T.clip(-np.inf if lower is None else lower, upper).T
    # A point just outside the identity link's domain has no objective of its own.
    value = objective.value if np.isfinite(objective.value) else value
    return float(value), W.value, b.value[0] if intercept else np.zeros(k)
