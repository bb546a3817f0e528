"""Check that no way into optframe is out of line with `solve`, in time or in memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

import optframe as of
from benchmarks import command, inputs, results

Call = Callable[[], object]

_DATA = "import numpy as np; X = np.random.default_rng(0).normal(size=(1000, 20)); y = X[:, 0] > 0;"
_FIRST_OURS = (
    "import optframe as of;"
    " of.solve(of.Problem(X, y, 'logistic', of.penalty('ridge', strength=0.5 / len(y))))"
)
_FIRST_THEIRS = "from sklearn.linear_model import LogisticRegression as L; L().fit(X, y)"
_WIDE = "import numpy as np; X = np.random.default_rng(0).normal(size=(400, 2000)); y = X.sum(1);"
_LASSO_OURS = (
    "import optframe as of; of.solve(of.Problem(X, y, 'squared', of.penalty('l1', strength=2)))"
)
_LASSO_THEIRS = "from sklearn.linear_model import Lasso; Lasso(1, tol=1e-6).fit(X, y)"


class PlainLogistic(of.Loss):
    """The logistic loss with nothing but its value and gradient."""

    domain = of.Domain(target="binary")

    def value(self, p: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -special.log_expit(y * p)

    def gradient(self, p: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -y * special.expit(-y * p)


def _against(name: str, call: Call, other: str, baseline: Call, note: str = "") -> str:
    seconds, usual = command.median_seconds(call), command.median_seconds(baseline)
    return (
        f"{name}: {results.duration(seconds)}, {seconds / usual:.2f} times {other}"
        f" ({results.duration(usual)}){note and '; '}{note}"
    )


@dataclass
class Checks:
    """Each public method yields lines of results. The usual fit is logistic with ridge."""

    seed: int
    quick: bool

    def _data(self, n: int, d: int, target: str = "signs", **options: int) -> tuple:
        recipe = inputs.dense(n, d, "correlated", target, **options)
        return recipe(np.random.default_rng(self.seed), self.quick)

    @cached_property
    def _usual(self) -> tuple[np.ndarray, np.ndarray]:
        return self._data(200_000, 100)

    @cached_property
    def _ridge(self) -> of.Penalty:
        return of.penalty("ridge", strength=1e-5)

    def _fit(self, X: object, y: object, loss: object = "logistic", **options: object) -> Call:
        return lambda: of.solve(of.Problem(X, y, loss, self._ridge), **options)

    def memory(self) -> Iterator[str]:
        self._fit([[0], [1]], [0, 1])()  # The first solve imports the plugins.
        for n, d in ((200_000, 100), (10**6, 20)):
            X, y = self._data(n, d)
            for loss, given in (
                ("squared", X),
                ("logistic", X),
                ("hinge", X),
                ("logistic", X.astype("f4")),
            ):
                peak = command.peak_bytes(self._fit(given, y, loss))
                yield (
                    f"peak memory, {loss}, {len(X)} x {X.shape[1]} {given.dtype}: {peak / 1e6:.1f}"
                    f" MB, {peak / given.nbytes:.2f} of X or {peak / y.nbytes:.1f} per-row vectors"
                )

    def rows(self) -> Iterator[str]:
        for loss, n in (("squared", 10**6), ("logistic", 10**6), ("hinge", 500_000)):
            X, y = self._data(n, 50)
            tenth = self._fit(X[: len(y) // 10], y[: len(y) // 10], loss)
            name = f"{loss}, {len(y)} x {X.shape[1]}"
            yield _against(name, self._fit(X, y, loss), "a tenth of the rows", tenth, "at most 12")

    def first_solve(self) -> Iterator[str]:
        def process(code: str, **environment: str) -> Call:
            line = [sys.executable, "-c", code]
            return lambda: subprocess.run(line, check=True, env=os.environ | environment)

        def uncached() -> None:
            with tempfile.TemporaryDirectory() as folder:
                process(_WIDE + _LASSO_OURS, NUMBA_CACHE_DIR=folder)()

        ours, theirs = process(_DATA + _FIRST_OURS), process(_DATA + _FIRST_THEIRS)
        yield _against("first solve in a new process", ours, "scikit-learn's", theirs, "at most 1")
        ours, theirs = process(_WIDE + _LASSO_OURS), process(_WIDE + _LASSO_THEIRS)
        yield _against("first wide lasso in a new process", ours, "scikit-learn's", theirs)
        if not self.quick:
            yield _against("the same, compiling its loop", uncached, "scikit-learn's", theirs)

    def estimator(self) -> Iterator[str]:
        from optframe.estimators import Classifier, Regressor

        X, y = self._usual
        for kind, loss in ((Classifier, "logistic"), (Regressor, "squared")):
            model, solve = kind(loss=loss, penalty=self._ridge), self._fit(X, y, loss)
            name = f"{kind.__name__}.fit"
            yield _against(name, lambda m=model: m.fit(X, y), "solve", solve, "at most 1.1")

    def plain_loss(self) -> Iterator[str]:
        plain, usual = self._fit(*self._usual, PlainLogistic()), self._fit(*self._usual)
        yield _against("a loss with value and gradient only", plain, "the built-in", usual)

    def steps(self) -> Iterator[str]:
        X, y = self._data(50_000, 50)
        stop = of.stop.Optimal(1e-6)
        for step in ("gd", "mm"):
            fit, newton = self._fit(X, y, step=step, stop=stop), self._fit(X, y, stop=stop)
            note = f"{(result := fit()).status} after {result.iterations} steps"
            yield _against(step, fit, "newton", newton, note)

    def storage(self) -> Iterator[str]:
        X, y = self._usual
        stop, names = of.stop.Optimal(1e-5), [f"x{j}" for j in range(X.shape[1])]
        frame = pd.DataFrame(X, columns=names)
        forms = {
            "float32": X.astype(np.float32),
            "column order": np.asfortranarray(X),
            "a frame": frame,
            "a frame of mixed types": frame.astype({"x0": np.float32}),
        }
        for name, form in forms.items():
            fit, usual = self._fit(form, y, stop=stop), self._fit(X, y, stop=stop)
            yield _against(name, fit, "a float64 array", usual)

    def predict(self) -> Iterator[str]:
        X, y = self._usual
        result = self._fit(X, y)()
        for method in (result.decision, result.predict):
            name = method.__name__
            yield _against(name, lambda m=method: m(X), "X @ coef", lambda: X @ result.coef)

    def path(self) -> Iterator[str]:
        X, y = self._data(5000, 500, "numbers", active=50)
        problem = of.Problem(X, y, "squared", of.penalty("l1", strength=1.0))
        strengths = of.path(problem).strengths

        def separately() -> list[of.Result]:
            penalties = (of.penalty("l1", strength=strength) for strength in strengths)
            return [of.solve(of.Problem(X, y, "squared", penalty)) for penalty in penalties]

        def whole() -> object:
            return of.path(problem)

        yield _against(f"path of {len(strengths)}", whole, "separate solves", separately)
        yield _against("cross_validate, 5 folds", lambda: of.cross_validate(problem), "path", whole)


def main() -> None:
    options = command.start(__doc__).parse_args()
    checks = Checks(options.seed, options.quick)
    names = [name for name, item in vars(Checks).items() if callable(item) and name[0] != "_"]
    for name in command.chosen(names, options.filters):
        for line in getattr(checks, name)():
            print(line)


if __name__ == "__main__":
    main()
