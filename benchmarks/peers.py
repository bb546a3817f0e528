"""Each contestant's public call, with our objective put into its conventions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import celer
import glum
import numpy as np
import rehline
import skglm
from pylops import aslinearoperator
from pylops.optimization.sparsity import fista
from scipy import linalg, optimize
from sklearn import linear_model, svm

import optframe as of
from benchmarks import conic
from benchmarks.case import Answer, Case

# The wall clock is the cap, not a count.
_MANY = 1_000_000


@dataclass(frozen=True)
class Peer:
    """`fit(case, tol)` gives one answer, or for a path a list of them."""

    name: str
    fit: Callable[[Case, float], Any]
    loosest: float | None = 1e-2
    """Where the search for a tolerance starts; None for a direct method."""
    threaded: bool = True
    """Whether a second BLAS or OpenMP thread can help it."""
    compiles: bool = False


def _optframe(case: Case, tol: float) -> Any:
    terms = [of.penalty(name, **given) for name, given in case.penalties]
    loss, penalty = of.loss(case.loss[0], **case.loss[1]), terms and reduce(operator.add, terms)
    problem = of.Problem(case.X, case.y, loss, penalty or None, intercept=case.intercept)
    if case.strengths is not None:
        results = of.path(problem, case.strengths, stop=of.stop.Optimal(tol))
        return [(result.coef, result.intercept) for result in results]
    result = of.solve(problem, stop=of.stop.Optimal(tol))
    return result.coef, result.intercept


OPTFRAME = Peer("optframe", _optframe)


def _fitted(model: Any, case: Case, y: np.ndarray | None = None) -> Answer:
    model.fit(case.X, case.y if y is None else y)
    return model.coef_.T.copy(), getattr(model, "intercept_", 0.0)


def _common(case: Case, tol: float) -> dict:
    return {"tol": tol, "fit_intercept": case.intercept, "max_iter": _MANY}


def _cost(case: Case) -> float:
    """The C of `C * sum of losses + |w|^2 / 2`, or of `C * sum of losses + |w|_1`."""
    return 1 / (case.n * (2 * case.strength("ridge") or case.strength("l1")))


def _mix(case: Case) -> dict:
    """The penalty as `alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)`, beside half a square."""
    half = 0.5 if case.loss[0] == "squared" else 1
    l1, l2 = half * case.strength("l1"), half * 2 * case.strength("ridge")
    return {"alpha": l1 + l2, "l1_ratio": l1 / (l1 + l2)}


def _sklearn_glm(solver: str, case: Case, tol: float, **options: Any) -> Answer:
    name, given = case.loss
    options |= _common(case, tol) | {"solver": solver}
    if name in ("logistic", "multinomial"):
        options |= {"C": _cost(case), "l1_ratio": _mix(case)["l1_ratio"], "random_state": 0}
        return _fitted(linear_model.LogisticRegression(**options), case)
    model = getattr(linear_model, f"{name.title()}Regressor")
    return _fitted(model(alpha=_mix(case)["alpha"], **given, **options), case)


def _glum(case: Case, tol: float) -> Answer:
    name, given = case.loss
    family = glum.TweedieDistribution(given["power"]) if name == "tweedie" else name
    model = glum.GeneralizedLinearRegressor(
        family="binomial" if name == "logistic" else family,
        link="logit" if name == "logistic" else "log",
        gradient_tol=tol,
        fit_intercept=case.intercept,
        max_iter=1000,
        **_mix(case),
    )
    return _fitted(model, case, (case.y + 1) / 2 if name == "logistic" else None)


def _skglm_glm(case: Case, tol: float) -> Answer:
    model = skglm.GeneralizedLinearEstimator(
        getattr(skglm.datafits, case.loss[0].title())(),
        skglm.penalties.L1_plus_L2(**_mix(case)),
        skglm.solvers.ProxNewton(
            p0=10 if case.strength("l1") else case.X.shape[1], **_common(case, tol)
        ),
    )
    return _fitted(model, case)


def _celer_logistic(case: Case, tol: float) -> Answer:
    return _fitted(celer.LogisticRegression(C=_cost(case), tol=tol, max_iter=1000), case)


def _liblinear(dual: bool, case: Case, tol: float) -> Answer:
    name, given = case.loss
    model = svm.LinearSVR if name == "epsilon_insensitive" else svm.LinearSVC
    options = {"loss": name, "C": _cost(case), "dual": dual, "random_state": 0}
    return _fitted(model(**options, **given, **_common(case, tol)), case)


def _rehline(case: Case, tol: float) -> Answer:
    name, given = case.loss
    loss = {
        "hinge": {"name": "hinge"},
        "quantile": {"name": "QR", "qt": given.get("tau")},
        "epsilon_insensitive": {"name": "SVR", "epsilon": given.get("epsilon")},
    }[name]
    return _fitted(rehline.plqERM_Ridge(loss, C=_cost(case), tol=tol, max_iter=_MANY), case)


def _cvxpy(solver: str, case: Case, tol: float) -> Answer:
    options = {"intercept": case.intercept, "solver": solver, "tol": tol}
    return conic.solve(case.X, case.y, case.loss, case.penalties, **options)[1:]


def _lapack(driver: str, case: Case, tol: float) -> Answer:
    if driver != "gels":
        return linalg.lstsq(case.X, case.y, lapack_driver=driver)[0], 0.0
    gels, workspace = linalg.get_lapack_funcs(("gels", "gels_lwork"), (case.X, case.y))
    size = int(workspace(*case.X.shape, 1)[0].real)
    return gels(case.X, case.y, lwork=size)[1][: case.X.shape[1]], 0.0


def _ridge(solver: str, case: Case, tol: float) -> Answer:
    alpha = case.n * case.strength("ridge")
    return _fitted(linear_model.Ridge(alpha, solver=solver, **_common(case, tol or 0)), case)


def _huber(case: Case, tol: float) -> Answer:
    return _fitted(linear_model.HuberRegressor(alpha=0, **_common(case, tol)), case)


def huber_threshold(X: np.ndarray, y: np.ndarray) -> float:
    """Return the `delta` whose minimiser is that of `HuberRegressor`, which fits a scale too."""
    model = linear_model.HuberRegressor(alpha=0, tol=1e-9, max_iter=1000)
    model.fit(linalg.qr(X - X.mean(axis=0), mode="economic")[0] * np.sqrt(len(X)), y)
    return float(model.epsilon * model.scale_)


def _group_size(case: Case) -> int:
    return int(np.bincount(case.given("group")["groups"])[0])


def _descent_model(library: Any, case: Case, tol: float, **options: Any) -> Any:
    """Return the lasso-like estimator of scikit-learn, skglm or celer."""
    options |= _common(case, tol) | {"max_iter": _MANY if library is linear_model else 1000}
    if case.given("group"):
        return library.GroupLasso(_group_size(case), case.strength("group") / 2, **options)
    if case.given("mcp"):
        gamma = 2 * case.given("mcp")["gamma"]
        return library.MCPRegression(case.strength("mcp") / 2, gamma, **options)
    if case.given("ridge"):
        return library.ElasticNet(**_mix(case), **options)
    return library.Lasso(case.strength("l1") / 2, **options)


def _descent(library: Any, case: Case, tol: float, **options: Any) -> Answer:
    return _fitted(_descent_model(library, case, tol, **options), case)


def _sklearn_path(case: Case, tol: float) -> list[Answer]:
    found = linear_model.lasso_path(
        case.X, case.y, alphas=case.strengths / 2, tol=tol, max_iter=_MANY
    )
    return [(W, 0.0) for W in found[1].T]


def _celer_path(case: Case, tol: float) -> list[Answer]:
    kind, groups = ("grouplasso", _group_size(case)) if case.given("group") else ("lasso", None)
    options = {"alphas": case.strengths / 2, "groups": groups, "max_iter": 1000, "prune": True}
    return [(W, 0.0) for W in celer.celer_path(case.X, case.y, kind, tol=tol, **options)[1].T]


def _skglm_path(case: Case, tol: float) -> list[Answer]:
    model = _descent_model(skglm, case, tol, warm_start=True)
    if case.given("group"):
        return [_fitted(model.set_params(alpha=s / 2), case) for s in case.strengths]
    return [(W, 0.0) for W in model.path(case.X, case.y, case.strengths / 2)[1].T]


def _value_and_slope(case: Case, p: np.ndarray) -> tuple[float, np.ndarray]:
    name, given = case.loss
    if name == "exponential":
        losses = np.exp(-case.y * p)
        return losses.sum(), -case.y * losses
    r = p - case.y
    if name == "squared":
        return r @ r, 2 * r
    size = np.abs(r)
    if name == "cauchy":
        excess = (size / given["scale"]) ** 2
        return given["scale"] ** 2 / 2 * np.log1p(excess).sum(), r / (1 + excess)
    inside = np.minimum(size, given["delta"])
    return inside @ (size - inside / 2), r * (given["delta"] / np.maximum(size, given["delta"]))


def _minimize(method: str, case: Case, tol: float) -> Answer:
    """SciPy's `minimize` on the stacked real and imaginary parts, with exact derivatives."""
    X, d, ridge, latest = case.X, case.X.shape[1], case.strength("ridge"), {}

    def forward(x: np.ndarray) -> np.ndarray:
        theta = x.view(X.dtype)
        return X @ theta[:d] + theta[d:].sum()

    def backward(u: np.ndarray, x: np.ndarray) -> np.ndarray:
        G = (u.conj() @ X).conj() / case.n + 2 * ridge * x.view(X.dtype)[:d]
        return (np.append(G, u.mean()) if case.intercept else G).view(float)

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _value_and_slope(case, forward(x))
        latest.update(x=x.copy(), bend=np.abs(slope) if method == "trust-ncg" else None)
        penalty = ridge * np.linalg.norm(x.view(X.dtype)[:d]) ** 2
        return value / case.n + penalty, backward(slope, x)

    def hessian_times(x: np.ndarray, v: np.ndarray) -> np.ndarray:
        # Only the exponential loss comes here, and its curvature is the size of its slope.
        if not np.array_equal(x, latest["x"]):
            value_and_gradient(x)
        return backward(latest["bend"] * forward(v), v)

    options: dict = {"options": {"gtol": tol, "maxiter": _MANY}}
    if method == "trust-ncg":
        options["hessp"] = hessian_times
    else:
        options["options"] |= {"ftol": 0, "maxfun": _MANY}
    if box := case.given("box"):
        options["bounds"] = optimize.Bounds(box["lower"], box["upper"])
    start = np.zeros(d + case.intercept, X.dtype).view(float)
    found = optimize.minimize(value_and_gradient, start, jac=True, method=method, **options)
    return found.x.view(X.dtype)[:d], found.x.view(X.dtype)[d:]


def _least_squares(case: Case, tol: float) -> Answer:
    A = np.column_stack([case.X, np.ones(case.n)])
    options = {"loss": "cauchy", "f_scale": case.loss[1]["scale"], "ftol": tol}
    x = optimize.least_squares(lambda x: A @ x - case.y, 0 * A[0], lambda x: A.copy(), **options).x
    return x[:-1], x[-1]


def _nnls(case: Case, tol: float) -> Answer:
    return optimize.nnls(case.X, case.y)[0], 0.0


def _bvls(case: Case, tol: float) -> Answer:
    bounds = case.given("box")["lower"], case.given("box")["upper"]
    return optimize.lsq_linear(case.X, case.y, bounds, "bvls", tol).x, 0.0


def _fista(case: Case, tol: float) -> Answer:
    options = {"niter": _MANY, "eps": case.n * case.strength("l1"), "tol": tol}
    return fista(aslinearoperator(case.X), case.y, **options)[0], 0.0


CHOLESKY, LBFGS, NEWTON_CG = (
    Peer(f"scikit-learn {solver}", partial(_sklearn_glm, solver), 1e-3)
    for solver in ("newton-cholesky", "lbfgs", "newton-cg")
)
SAGA = Peer("scikit-learn saga", partial(_sklearn_glm, "saga"), threaded=False)
LIBLINEAR_LOGISTIC = Peer("LIBLINEAR", partial(_sklearn_glm, "liblinear"), threaded=False)
LIBLINEAR_LOGISTIC_DUAL = Peer(
    "LIBLINEAR dual", partial(_sklearn_glm, "liblinear", dual=True), 1e-1, threaded=False
)
GLUM = Peer("glum", _glum, 1e-3)
SKGLM_GLM = Peer("skglm", _skglm_glm, 1e-3, compiles=True)
CELER_LOGISTIC = Peer("celer", _celer_logistic)
LIBLINEAR = Peer("LIBLINEAR", partial(_liblinear, False), threaded=False)
LIBLINEAR_DUAL = Peer("LIBLINEAR dual", partial(_liblinear, True), 1e-1, threaded=False)
REHLINE = Peer("ReHLine", _rehline, 1e-4, threaded=False)
CLARABEL = Peer("CVXPY Clarabel", partial(_cvxpy, "CLARABEL"), 1e-5, threaded=False)
SCS = Peer("CVXPY SCS", partial(_cvxpy, "SCS"), 1e-4, threaded=False)
LAPACK = tuple(Peer(f"LAPACK {d}", partial(_lapack, d), None) for d in ("gels", "gelsy", "gelsd"))
RIDGE = (
    Peer("scikit-learn cholesky", partial(_ridge, "cholesky"), None),
    *(Peer(f"scikit-learn {s}", partial(_ridge, s), 1e-3) for s in ("sparse_cg", "lsqr")),
)
HUBER = Peer("scikit-learn HuberRegressor", _huber, 1.0)
SKLEARN = Peer("scikit-learn", partial(_descent, linear_model))
SKLEARN_GRAM = Peer("scikit-learn, Gram", partial(_descent, linear_model, precompute=True))
SKGLM = Peer("skglm", partial(_descent, skglm), 1e-3, compiles=True)
CELER = Peer("celer", partial(_descent, celer))
SKLEARN_PATH = Peer("scikit-learn", _sklearn_path, 1e-3)
SKGLM_PATH = Peer("skglm", _skglm_path, 1e-3, compiles=True)
CELER_PATH = Peer("celer", _celer_path, 1e-3)
L_BFGS_B = Peer("SciPy L-BFGS-B", partial(_minimize, "L-BFGS-B"), 1e-3)
TRUST_NCG = Peer("SciPy trust-ncg", partial(_minimize, "trust-ncg"), 1e-3)
LEAST_SQUARES = Peer("SciPy least_squares", _least_squares)
NNLS = Peer("SciPy nnls", _nnls, None)
BVLS = Peer("SciPy bvls", _bvls, 1e-4)
FISTA = Peer("PyLops FISTA", _fista, 1e-1)
