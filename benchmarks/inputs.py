"""Seeded inputs. Each function here returns a recipe: `recipe(rng, quick)` gives X and y."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft, signal, sparse
from scipy.sparse.linalg import LinearOperator

from benchmarks import datasets

Rng = np.random.Generator
Recipe = Callable[[Rng, bool], tuple[Any, np.ndarray]]


def _shape(n: int, d: int, quick: bool) -> tuple[int, int]:
    if not quick:
        return n, d
    return (min(n, 300), min(d, 10)) if n >= d else (min(n, 60), min(d, 150))


def _normal(rng: Rng, shape: Any, is_complex: bool = False) -> np.ndarray:
    real = rng.standard_normal(shape)
    return (real + 1j * rng.standard_normal(shape)) / np.sqrt(2) if is_complex else real


def columns(rng: Rng, n: int, d: int, kind: str, is_complex: bool = False) -> np.ndarray:
    """Return `correlated`, `heavy` or `scaled` columns.

    Correlated: neighbours correlate at 0.8. Heavy: at 0.5, with Student's rows of 3 degrees of
    freedom. Scaled: at 0.5, off centre by about one deviation, in units from 0.01 to 100.
    """
    rho = {"correlated": 0.8, "heavy": 0.5, "scaled": 0.5}[kind]
    X = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], _normal(rng, (n, d), is_complex))
    if kind == "heavy":
        X /= np.sqrt(rng.chisquare(3, (n, 1)))
    if kind == "scaled":
        X += rng.standard_normal(d)
        X *= 10 ** rng.uniform(-2, 2, d)
    return X


def targets(rng: Rng, p: np.ndarray, kind: str) -> np.ndarray:
    """Return noisy targets for a signal p of unit size."""
    n, is_complex, mean = len(p), p.dtype.kind == "c", np.exp(p.real.clip(-4, 4) / 2)
    match kind:
        case "numbers":
            return p + _normal(rng, n, is_complex) / 2
        case "outliers":
            return p + _normal(rng, n, is_complex) / np.sqrt(2 * rng.chisquare(2.5, n))
        case "signs":
            return np.where(2 * p + rng.logistic(size=n) > 0, 1.0, -1.0)
        case "classes":
            return (1.5 * p + rng.gumbel(size=p.shape)).argmax(axis=1)
        case "counts":
            return rng.poisson(2 * mean).astype(float)
        case "amounts":
            return rng.gamma(2, mean / 2)
        case "claims":
            return rng.gamma(rng.poisson(mean), 1.0)
    raise ValueError(f"no such kind of target: {kind!r}")


def dense(
    n: int,
    d: int,
    kind: str,
    target: str,
    *,
    classes: int = 0,
    active: int = 0,
    is_complex: bool = False,
) -> Recipe:
    """A dense set. With `active`, only that many features matter, in runs of five.

    X is then stored by columns, as the coordinate-descent peers want it.
    """

    def recipe(rng: Rng, quick: bool) -> tuple[np.ndarray, np.ndarray]:
        rows, width = _shape(n, d, quick)
        X = columns(rng, rows, width, kind, is_complex)
        W = _normal(rng, (classes, width) if classes else width, is_complex) / X[:1000].std(axis=0)
        if active:
            runs = rng.permutation(width // 5) < max(active * width // d // 5, 1)
            X, W = np.asfortranarray(X), W * np.repeat(runs, 5)
        p = X @ W.T
        return X, targets(rng, (p - p.mean(axis=0)) / p.std(axis=0), target)

    return recipe


def text(n: int, d: int, words: int) -> Recipe:
    """Two classes of unit-length documents, each of `words` draws from Zipf's law."""

    def recipe(rng: Rng, quick: bool) -> tuple[Any, np.ndarray]:
        rows, width = _shape(n, d, quick)
        places = (width ** rng.random(rows * words) - 1).astype(np.int32)
        starts = np.arange(0, len(places) + 1, words, dtype=np.int32)
        X = sparse.csr_matrix((np.log(places + 2.0), places, starts), shape=(rows, width))
        X.sum_duplicates()
        lengths = np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1]))
        X.data /= np.repeat(lengths, np.diff(X.indptr))
        p = X @ rng.standard_normal(width)
        return X, targets(rng, 2 * (p - p.mean()) / p.std(), "signs")

    return recipe


def public(loader: Callable[..., tuple[Any, np.ndarray]], *arguments: Any) -> Recipe:
    """A set from `datasets`."""

    def recipe(rng: Rng, quick: bool) -> tuple[Any, np.ndarray]:
        if not datasets.ROOT.is_dir():
            raise FileNotFoundError(f"the public data sets are not in {datasets.ROOT}")
        X, y = loader(*arguments)
        if not quick:
            return X, y
        rows = np.sort(rng.permutation(len(y))[:200])
        return (X[rows] if sparse.issparse(X) else X[rows, :8]), y[rows]

    return recipe


def differences(side: int) -> Any:
    """Return the matrix of differences between neighbouring pixels of a square image."""
    step = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side))
    same = sparse.eye_array(side)
    return sparse.vstack([sparse.kron(step, same), sparse.kron(same, step)], format="csr")


def picture(rng: Rng, side: int) -> np.ndarray:
    """Return a flattened image of overlapping rectangles."""
    image = np.zeros((side, side))
    for top, left, height, width in (side * rng.uniform(0.1, 0.55, (8, 4))).astype(int):
        image[top : top + height, left : left + width] += rng.uniform(0.2, 1)
    return image.ravel() / image.max()


def blur(side: int) -> Any:
    """Return the matrix of a 5 x 5 binomial blur."""
    taps = np.array([1, 4, 6, 4, 1]) / 16
    line = sparse.diags_array(list(taps), offsets=range(-2, 3), shape=(side, side))
    return sparse.kron(line, line, format="csr")


def blurred(side: int) -> Recipe:
    """A blurred and noisy image, with the blur as X."""

    def recipe(rng: Rng, quick: bool) -> tuple[Any, np.ndarray]:
        width = 10 if quick else side
        X = blur(width)
        return X, X @ picture(rng, width) + 0.02 * rng.standard_normal(width**2)

    return recipe


def partial_transform(rng: Rng, d: int, is_complex: bool) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return a quarter of the rows of the Fourier or cosine transform, y and its sparse signal."""
    rows, dtype = np.sort(rng.permutation(d)[: d // 4]), complex if is_complex else float
    forward, backward = (fft.fft, fft.ifft) if is_complex else (fft.dct, fft.idct)

    def adjoint(u: np.ndarray) -> np.ndarray:
        full = np.zeros(d, dtype)
        full[rows] = u.ravel()
        return backward(full, norm="ortho")

    X = LinearOperator(
        (len(rows), d), lambda w: forward(w.ravel(), norm="ortho")[rows], adjoint, dtype=dtype
    )
    W, count = np.zeros(d, dtype), d // 100
    W[rng.permutation(d)[:count]] = np.sign(_normal(rng, count, is_complex)) * rng.uniform(
        1, 2, count
    )
    return X, X @ W + 0.005 * _normal(rng, len(rows), is_complex), W


def cosines(d: int) -> Recipe:
    """Compressed sensing through a partial cosine transform."""
    return lambda rng, quick: partial_transform(rng, 512 if quick else d, False)[:2]
