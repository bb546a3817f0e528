"""Solve three problems whose matrices could never be dense, each in a process of its own."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import optframe as of
from benchmarks import command, inputs


def _solve(X: object, y: np.ndarray, loss: str, penalty: of.Penalty, intercept: bool) -> tuple:
    seconds, result = command.timed(
        lambda: of.solve(of.Problem(X, y, loss, penalty, intercept=intercept))
    )
    gap = "no gap" if result.gap is None else f"relative gap {result.gap / result.objective:.1e}"
    return result, f"{result.status} in {seconds:.1f} s and {result.iterations} steps, {gap}"


def logistic(rng: np.random.Generator, quick: bool) -> tuple[str, bool]:
    X, y = inputs.text(10**6, 10**6, 21)(rng, quick)
    result, outcome = _solve(X, y, "logistic", of.penalty("ridge", strength=0.5 / len(y)), True)
    size = f"{X.shape[0]} x {X.shape[1]} with {X.nnz} non-zeros"
    return f"sparse logistic, {size}: {outcome}", result.converged and _peak_rss() < 2e9


def fourier(rng: np.random.Generator, quick: bool) -> tuple[str, bool]:
    X, y, signal = inputs.partial_transform(rng, 2**12 if quick else 2**18, is_complex=True)
    result, outcome = _solve(X, y, "squared", of.penalty("l1", strength=0.03 / len(y)), False)
    wrong = np.count_nonzero((np.abs(result.coef) > 0.5) != (signal != 0))
    error = np.linalg.norm(result.coef - signal) / np.linalg.norm(signal)
    return (
        f"complex lasso, {len(signal)} unknowns from {len(y)} Fourier coefficients: {outcome};"
        f" {wrong} of {np.count_nonzero(signal)} spikes missed or false, relative error {error:.3f}"
    ), result.converged and not wrong


def deblur(rng: np.random.Generator, quick: bool) -> tuple[str, bool]:
    side = 16 if quick else 128
    X, image = inputs.blur(side), inputs.picture(rng, side)
    y = X @ image + 0.02 * rng.standard_normal(side**2)
    penalty = of.penalty("l1", strength=0.004 / len(y), operator=inputs.differences(side))
    result, outcome = _solve(X, y, "squared", penalty, False)
    before, after = (-10 * np.log10(np.mean((v - image) ** 2)) for v in (y, result.coef))
    return (
        f"total variation, {side} x {side}: {outcome}; PSNR from {before:.1f} to {after:.1f} dB"
    ), result.converged and after > before


PROBLEMS = {problem.__name__: problem for problem in (logistic, fourier, deblur)}


def _peak_rss() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _run(name: str, seed: int, quick: bool) -> tuple[str, bool]:
    line, held = PROBLEMS[name](np.random.default_rng(seed), quick)
    return f"{line}; peak RSS {_peak_rss() / 1e9:.2f} GB, making the data included", held


def main() -> int:
    options, failures = command.start(__doc__).parse_args(), 0
    for name in command.chosen(list(PROBLEMS), options.filters):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            line, held = pool.submit(_run, name, options.seed, options.quick).result()
        print(line if held else f"FALLS SHORT: {line}")
        failures += not held
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
