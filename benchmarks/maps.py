"""Classic EM and MM maps, each with the function that it lowers and the usual start."""

from collections.abc import Callable
from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np
from autograd.scipy import special
from autograd.scipy.stats import norm


@dataclass(frozen=True)
class Map:
    value: Callable
    update: Callable
    start: np.ndarray


def poisson_mixture(start=(0.3, 1.0, 2.5)):
    """Death notices in The Times, by days with 0 to 9 of them (Hasselblad, JASA 64, 1969)."""
    days, deaths = np.array([162, 267, 271, 185, 111, 61, 27, 8, 3, 1]), np.arange(10)

    def parts(x):
        densities = anp.exp(
            deaths * anp.log(x[1:, None]) - x[1:, None] - special.gammaln(deaths + 1)
        )
        return anp.array([x[0], 1 - x[0]])[:, None] * densities

    def value(x):
        return -days @ anp.log(parts(x).sum(axis=0)) if 0 < x[0] < 1 else np.inf

    def update(x):
        shares = days * parts(x) / parts(x).sum(axis=0)
        return np.r_[shares[0].sum() / days.sum(), shares @ deaths / shares.sum(axis=1)]

    return Map(value, update, np.array(start))


def probit(seed=0, n=500, d=10):
    """EM with a latent normal response (Dempster, Laird and Rubin, JRSS B 39, 1977)."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    signs = np.sign(X @ rng.standard_t(4, d) + rng.normal(size=n))
    inverse = np.linalg.pinv(X)

    def update(w):
        margins = signs * (X @ w)
        return w + inverse @ (signs * np.exp(norm.logpdf(margins) - norm.logcdf(margins)))

    return Map(lambda w: -norm.logcdf(signs * (X @ w)).sum(), update, np.zeros(d))


def multivariate_t(seed=0, n=100, d=5, freedom=1):
    """EM for the centre (first row) and scatter (Lange, Little and Taylor, JASA 84, 1989)."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) / np.sqrt(rng.chisquare(freedom, (n, 1)))

    def distances(x):
        root = anp.linalg.cholesky((x[1:] + x[1:].T) / 2)
        return (anp.linalg.solve(root, (X - x[0]).T) ** 2).sum(axis=0), anp.diag(root)

    def value(x):
        squares, pivots = distances(x)
        return n * anp.log(pivots).sum() + (freedom + d) / 2 * anp.log(freedom + squares).sum()

    def update(x):
        weights = (freedom + d) / (freedom + distances(x)[0])
        centre = weights @ X / weights.sum()
        return np.vstack([centre, (X - centre).T * weights @ (X - centre) / n])

    return Map(value, update, np.vstack([X.mean(axis=0), np.cov(X.T)]))


def bradley_terry(seed=0, teams=30):
    """MM for the strengths of teams that play their neighbours (Hunter, Ann. Stat. 32, 2004)."""
    rng = np.random.default_rng(seed)
    true, apart = np.exp(rng.normal(size=teams) / 2), np.subtract.outer(*[np.arange(teams)] * 2)
    games = 20 * ((apart > 0) & (apart <= 3))
    wins = rng.binomial(games, true[:, None] / np.add.outer(true, true))
    wins, games = (wins + (games - wins).T).sum(axis=1), games + games.T

    def value(x):
        return (games * anp.log(x[:, None] + x)).sum() / 2 - wins @ anp.log(x)

    return Map(value, lambda x: wins / (games / np.add.outer(x, x)).sum(axis=1), np.ones(teams))


def factor_analysis(seed=0, n=200, d=9, k=3):
    """EM for loadings, beside a column of variances (Rubin and Thayer, Psychometrika 47, 1982)."""
    rng = np.random.default_rng(seed)
    S = np.cov((rng.normal(size=(n, k)) @ rng.normal(size=(k, d)) + rng.normal(size=(n, d))).T)

    def covariance(x):
        return x[:, :k] @ x[:, :k].T + anp.diag(x[:, k])

    def value(x):
        if x[:, k].min() <= 0:
            return np.inf
        return (
            n
            / 2
            * (anp.linalg.slogdet(covariance(x))[1] + anp.trace(anp.linalg.solve(covariance(x), S)))
        )

    def update(x):
        B = np.linalg.solve(covariance(x), x[:, :k]).T
        loadings = S @ B.T @ np.linalg.inv(np.eye(k) - B @ x[:, :k] + B @ S @ B.T)
        return np.c_[loadings, np.diag(S - loadings @ B @ S)]

    return Map(value, update, np.c_[rng.normal(size=(d, k)) / 2, np.diag(S)])


def richardson_lucy(seed=0, size=40):
    """Deblurring photon counts (Richardson, JOSA 62, 1972; Lucy, Astron. J. 79, 1974)."""
    rng = np.random.default_rng(seed)
    A = np.exp(-(np.subtract.outer(np.arange(2 * size) / 2, np.arange(size)) ** 2) / 2)
    counts = rng.poisson(A @ rng.uniform(500, 2000, size))

    def value(x):
        return (A @ x).sum() - counts @ anp.log(A @ x) if x.min() >= 0 else np.inf

    def update(x):
        return x * (counts / (A @ x) @ A) / A.sum(axis=0)

    return Map(value, update, np.full(size, counts.sum() / A.sum()))


def normal_mixture(seed=0, n=500):
    """EM for a weight, two means and two deviations, of components that overlap."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n) < 0.35, rng.normal(0, 1, n), rng.normal(2.5, 1.3, n))

    def parts(x):
        return anp.array([x[0], 1 - x[0]])[:, None] * norm.pdf(y, x[1:3, None], x[3:, None])

    def value(x):
        return -anp.log(parts(x).sum(axis=0)).sum() if 0 < x[0] < 1 else np.inf

    def update(x):
        shares = parts(x) / parts(x).sum(axis=0)
        sizes = shares.sum(axis=1)
        means = shares @ y / sizes
        return np.r_[sizes[0] / n, means, np.sqrt(shares @ y**2 / sizes - means**2)]

    return Map(value, update, np.array([0.5, -1, 4, 2, 2]))


MAPS = {
    "Poisson mixture": poisson_mixture,
    "probit": probit,
    "multivariate t": multivariate_t,
    "Bradley-Terry": bradley_terry,
    "factor analysis": factor_analysis,
    "Richardson-Lucy": richardson_lucy,
    "normal mixture": normal_mixture,
}


def squarem(value, update, x):
    """Yield the iterates of SqS3 with its usual step control (Varadhan and Roland, 2008)."""
    longest, height = 1.0, value(x)
    while True:
        first = update(x)
        second = update(first)
        r, v = first - x, second - 2 * first + x
        if not v.any():
            return
        length = np.clip(np.linalg.norm(r) / np.linalg.norm(v), 1, longest)
        leap = x + 2 * length * r + length**2 * v
        if length > 1.01 and value(leap) < np.inf:
            leap = update(leap)
        if (reached := value(leap)) <= height + 1:  # the published default lets it rise by one
            x, height = leap, reached
            longest *= 4 if length == longest else 1
        else:
            x, height = second, value(second)
            longest = max(1, longest / 4) if length == longest else longest
        yield x
