"""Race R, statsmodels and glum at a fit with its standard errors, and glmnet at a Cox lasso path.

Each gets the same arrays and the loosest tolerance that is within 1e-6 of the best objective.
"""

import math
import signal
import statistics
import subprocess
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import glum
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits

import optframe as of
from benchmarks import command, r, tables
from benchmarks.results import ACCURACY

_TARGET = 2
# Seconds after which a fit is stopped in Python and in R, and those allowed for R to start.
_CAP, _R_CAP, _R_START = 1.0, 2.0, 3.0
_MOST_DIGITS = 12
_QUICK_ROWS = 2000
_STRENGTHS = 100


@dataclass(frozen=True)
class Job:
    """A table, and a loss to fit to it."""

    source: str
    target: str
    loss: str
    params: dict[str, str] = field(default_factory=dict)
    unused: str = ""
    event: str | None = None

    def arrays(self, rows: int | None) -> dict[str, np.ndarray]:
        table = tables.frame(*self.source.split()).drop(columns=self.unused.split()).dropna()
        table = table if rows is None else table.sample(rows, random_state=0)
        y = table.pop(self.target)
        arrays = {"y": np.asarray(y == "yes" if self.loss == "binomial" else y, float)}
        if self.loss == "ordinal":
            arrays["y"] = np.unique(y, return_inverse=True)[1].astype(float)
        if self.event:
            arrays["event"] = (table.pop(self.event) > 0).to_numpy(float)
        return arrays | {"X": pd.get_dummies(table, drop_first=True).to_numpy(float)}

    def problem(self, a: dict[str, np.ndarray], penalty: str | None = None) -> of.Problem:
        data = {"event": a["event"]} if self.event else None
        return of.Problem(a["X"], a["y"], of.loss(self.loss, **self.params), penalty, data=data)


_CHECKS = Job("modeldata check_times", "check_time", "cox", unused="package", event="status")
_PROSTATE = Job("asaur prostateSurvival", "survTime", "cox", event="status")
JOBS = {
    "gaussian, CPS1988": Job("AER CPS1988", "wage", "squared"),
    "logit, SmokeBan": Job("AER SmokeBan", "smoker", "binomial", {"link": "logit"}),
    "logit, HI": Job("Ecdat HI", "whi", "binomial", {"link": "logit"}, "wght"),
    "probit, HI": Job("Ecdat HI", "whi", "binomial", {"link": "probit"}, "wght"),
    "cloglog, SmokeBan": Job("AER SmokeBan", "smoker", "binomial", {"link": "cloglog"}),
    "poisson, DoctorContacts": Job("Ecdat DoctorContacts", "mdu", "poisson"),
    "gamma, CPS1988": Job("AER CPS1988", "wage", "gamma"),
    "negative binomial, DoctorContacts": Job("Ecdat DoctorContacts", "mdu", "negative_binomial"),
    "ordinal, Chem97": Job("mlmRev Chem97", "score", "ordinal", {}, "lea school student gcsecnt"),
    "huber, CPS1988": Job("AER CPS1988", "wage", "huber"),
    "cox, prostateSurvival": _PROSTATE,
    "cox, check_times": _CHECKS,
}
PATHS = {"cox lasso path, prostateSurvival": _PROSTATE, "cox lasso path, check_times": _CHECKS}


# The objectives, of the intercept, the coefficients and the fitted parameters in that order


def objective(job: Job, a: dict[str, np.ndarray], estimates: np.ndarray, delta: float) -> float:
    X, y, d = a["X"], a["y"], a["X"].shape[1]
    if job.loss == "cox":
        return efron(X @ estimates, y, a["event"] > 0)
    if job.loss == "ordinal":
        ends, p, k = np.r_[-np.inf, estimates[d:], np.inf], X @ estimates[:d], y.astype(int)
        return -np.log(special.expit(ends[k + 1] - p) - special.expit(ends[k] - p)).mean()
    p = estimates[0] + X @ estimates[1 : d + 1]
    match job.loss:
        case "squared":
            return np.mean((y - p) ** 2)
        case "huber":
            return special.huber(delta, y - p).mean()
        case "poisson":
            return special.kl_div(y, np.exp(p)).mean()
        case "gamma":
            return np.mean(p - np.log(y) + y * np.exp(-p) - 1)
        case "negative_binomial":
            theta = estimates[-1]
            return -stats.nbinom.logpmf(y, theta, theta / (theta + np.exp(p))).mean()
    law = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
    return -stats.bernoulli.logpmf(y, law[job.params["link"]].cdf(p)).mean()


def efron(p: np.ndarray, time: np.ndarray, event: np.ndarray) -> float:
    moment = np.unique(time, return_inverse=True)[1]
    at_risk = np.bincount(moment, np.exp(p))[::-1].cumsum()[::-1]
    tied, counts = np.bincount(moment, np.exp(p) * event), np.bincount(moment, event)
    each = np.sort(moment[event])
    share = (np.arange(len(each)) - np.searchsorted(each, each)) / counts[each]
    return (np.log(at_risk[each] - share * tied[each]).sum() - p[event].sum()) / len(p)


# The contenders. Each returns its estimates and their errors.


def ours(job: Job, a: dict[str, np.ndarray], tol: float) -> tuple[np.ndarray, np.ndarray]:
    problem = job.problem(a)
    found = of.infer(problem, of.solve(problem, stop=of.stop.Optimal(tol)), cov="model")
    return found.estimates, found.errors


def statsmodels(job: Job, a: dict[str, np.ndarray], tol: float) -> tuple[np.ndarray, np.ndarray]:
    """Use the package's Newton models where it has one, as they beat its GLM."""
    X, y, quiet = a["X"], a["y"], {"disp": False, "maxiter": 500}
    if job.loss == "cox":
        fit = sm.PHReg(y, X, a["event"], ties="efron").fit(tol=tol)
        return fit.params, fit.bse
    if job.loss == "ordinal":
        fit = (model := OrderedModel(y, X, distr="logit")).fit(method="bfgs", gtol=tol, **quiet)
        thresholds = model.transform_threshold_params(fit.params)[1:-1]
        return np.r_[fit.params[: X.shape[1]], thresholds], fit.bse
    A, kind = np.column_stack([np.ones(len(y)), X]), job.params.get("link", job.loss)
    newton = {"logit": sm.Logit, "probit": sm.Probit, "poisson": sm.Poisson}
    if kind == "negative_binomial":
        fit = sm.NegativeBinomial(y, A).fit(gtol=tol, **quiet)
        return np.r_[fit.params[:-1], 1 / fit.params[-1]], fit.bse
    if kind in newton:
        fit = newton[kind](y, A).fit(tol=tol, **quiet)
    elif kind == "squared":
        fit = sm.OLS(y, A).fit(method="qr")
    elif kind == "huber":
        fit = sm.RLM(y, A).fit(tol=tol, conv="coefs")
    else:
        links, families = sm.families.links, sm.families
        family = (
            families.Gamma(links.Log()) if kind == "gamma" else families.Binomial(links.CLogLog())
        )
        fit = sm.GLM(y, A, family).fit(atol=0, rtol=tol)
    return fit.params, fit.bse


_GLUM = {
    "squared": ("normal", "identity"),
    "logit": ("binomial", "logit"),
    "cloglog": ("binomial", "cloglog"),
    "poisson": ("poisson", "log"),
    "gamma": ("gamma", "log"),
}


def with_glum(job: Job, a: dict[str, np.ndarray], tol: float) -> tuple[np.ndarray, np.ndarray]:
    family, link = _GLUM[job.params.get("link", job.loss)]
    model = glum.GeneralizedLinearRegressor(family=family, link=link, alpha=0, gradient_tol=tol)
    model.fit(a["X"], a["y"])
    errors = model.std_errors(a["X"], a["y"], robust=False, expected_information=True)
    return np.r_[model.intercept_, model.coef_], errors


_GLM = "glm(y ~ X, {}, control = list(epsilon = tol))"
_IN_R = {
    "squared": "lm(y ~ X)",
    **{link: _GLM.format(f'binomial("{link}")') for link in ("logit", "probit", "cloglog")},
    "poisson": _GLM.format("poisson"),
    "gamma": _GLM.format('Gamma("log")'),
    "negative_binomial": "MASS::glm.nb(y ~ X, control = glm.control(tol))",
    "ordinal": "MASS::polr(factor(y) ~ X, Hess = TRUE, control = list(reltol = tol))",
    "huber": "MASS::rlm(y ~ X, acc = tol, maxit = 200)",
    "cox": "survival::coxph(survival::Surv(y, event) ~ X, eps = tol)",
}


# The method


class Run(NamedTuple):
    seconds: float
    estimates: np.ndarray


class Time(NamedTuple):
    """A peer's time. With a mark, it is only a lower bound."""

    seconds: float
    mark: str = ""


def timed_in_r(code: str, given: dict, estimates: str, runs: int, **options: Any) -> Run:
    limit = _R_START + _R_CAP * (1 + runs)
    try:
        found = r.run(code, given, {"b": estimates}, runs=runs, timeout=limit, **options)
    except subprocess.TimeoutExpired:
        raise TimeoutError(_R_CAP) from None
    return Run(found.seconds, found["b"].T)


def in_r(job: Job, a: dict[str, np.ndarray], tol: float, runs: int) -> Run:
    code = f"fit <- {_IN_R[job.params.get('link', job.loss)]}; errors <- sqrt(diag(vcov(fit)))"
    libraries = ["survival"] if job.event else ["MASS"]
    estimates = "c(coef(fit), fit$zeta, fit$theta)"
    return timed_in_r(code, a | {"tol": tol}, estimates, runs, libraries=libraries)


@contextmanager
def _capped() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError(_CAP)

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, _CAP)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def in_python(fit: Callable[[float], tuple[np.ndarray, Any]], tol: float, runs: int) -> Run:
    """Time a fit after a warm-up, on the better of one and two threads."""
    with threadpool_limits(1), nullcontext() if runs else _capped():
        seconds, (estimates, _) = command.timed(partial(fit, tol))
    medians = []
    for threads in (1, 2) if runs else ():
        with threadpool_limits(threads):
            times = [command.timed(partial(fit, tol))[0] for _ in range(runs)]
        medians.append(statistics.median(times))
    return Run(min(medians, default=seconds), estimates)


def race(peer: Callable[[float, int], Run], accurate: Callable[[Run], bool], loosest: int) -> Time:
    """Return a peer's time at the loosest power of ten that makes it accurate."""
    try:
        for digits in range(loosest, _MOST_DIGITS + 1):
            if accurate(run := peer(10.0**-digits, 0)):
                return Time(peer(10.0**-digits, 3).seconds)
    except TimeoutError as error:
        return Time(error.args[0], "over ")
    return Time(run.seconds, "inaccurate at ")


def _row(name: str, X: np.ndarray, mine: Time, peak: int, peers: dict[str, Time]) -> str:
    best = min(peers.values())
    times = [mine, *(peers.get(peer) for peer in ("R", "statsmodels", "glum"))]
    shown = [f"{time.mark}{time.seconds * 1e3:,.1f}" if time else "" for time in times]
    ratio = f"{'over ' if best.mark else ''}{best.seconds / mine.seconds:.1f}x"
    ratio += "" if best.seconds >= _TARGET * mine.seconds else " (short)"
    cells = name, f"{X.shape[0]:,} x {X.shape[1]}", *shown, ratio, f"{peak / 1e6:.1f}"
    return f"| {' | '.join(cells)} |"


def _own_time(fit: Callable[[float], Any], accurate: Callable[[Run], bool]) -> Time:
    run = in_python(fit, ACCURACY, 3)
    return Time(run.seconds, "" if accurate(run) else "inaccurate at ")


def measure_fit(name: str, job: Job, rows: int | None) -> str:
    a = job.arrays(rows)
    delta = of.solve(job.problem(a)).loss.delta if job.loss == "huber" else math.nan
    least = objective(job, a, ours(job, a, ACCURACY**2)[0], delta)

    def accurate(run: Run) -> bool:
        return objective(job, a, run.estimates, delta) <= least * (1 + ACCURACY)

    fits = {"statsmodels": statsmodels}
    if job.params.get("link", job.loss) in _GLUM:
        fits["glum"] = with_glum
    peers = {
        peer: race(partial(in_python, partial(fit, job, a)), accurate, 1)
        for peer, fit in fits.items()
    }
    if r.available("MASS", "survival"):
        # polr's tolerance is on one step's gain, which says little of what remains.
        peers["R"] = race(partial(in_r, job, a), accurate, 6 if job.loss == "ordinal" else 2)
    fit = partial(ours, job, a)
    return _row(
        name, a["X"], _own_time(fit, accurate), command.peak_bytes(partial(fit, ACCURACY)), peers
    )


def measure_path(name: str, job: Job, rows: int | None) -> str:
    a = job.arrays(rows)
    a["X"] = tables.standardised(a["X"])
    tight = of.path(job.problem(a, "l1"), count=_STRENGTHS, ratio=1e-3)
    strengths = tight.strengths

    def objectives(coefs: np.ndarray) -> np.ndarray:
        losses = [efron(a["X"] @ coef, a["y"], a["event"] > 0) for coef in coefs]
        return losses + strengths[: len(coefs)] * np.abs(coefs).sum(axis=1)

    def accurate(run: Run) -> bool:
        whole = len(run.estimates) == len(strengths)
        return whole and bool((objectives(run.estimates) <= least * (1 + ACCURACY)).all())

    def path(tol: float) -> tuple[np.ndarray, None]:
        return of.path(job.problem(a, "l1"), strengths, stop=of.stop.Optimal(tol)).coefs, None

    def glmnet(tol: float, runs: int) -> Run:
        code = (
            'fit <- glmnet(X, survival::Surv(y, event), "cox", lambda = strengths,'
            ' standardize = FALSE, cox.ties = "efron", control = list(thresh = tol))'
        )
        # glmnet takes only positive times, and only their order matters.
        given = a | {"y": a["y"] + 1, "strengths": strengths, "tol": tol}
        return timed_in_r(code, given, "fit$beta", runs, libraries=["glmnet"])

    least = objectives(tight.coefs)
    mine, peers = _own_time(path, accurate), {"R": race(glmnet, accurate, 6)}
    return _row(name, a["X"], mine, command.peak_bytes(partial(path, ACCURACY)), peers)


def main() -> None:
    options = command.start(__doc__).parse_args()
    rows, paths = _QUICK_ROWS if options.quick else None, PATHS if r.available("glmnet") else {}
    warnings.simplefilter("ignore")  # the peers warn at loose tolerances
    print("| job | size | optframe, ms | R | statsmodels | glum | ratio | MB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in command.chosen([*JOBS, *paths], options.filters):
        print(
            measure_fit(name, JOBS[name], rows)
            if name in JOBS
            else measure_path(name, paths[name], rows)
        )


if __name__ == "__main__":
    main()
