"""`solve_batch` against a loop. `python -m benchmarks.batches [filter ...]`

The signal rows are 10,000 complex fits of 64 x 8. The bootstrap is 1,000 resamples of a real table.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import optframe as of
from benchmarks import command
from benchmarks.tables import frame


def _channels(loss, rng, count):
    A, w, noise = (
        rng.normal(size=(count, *shape, 2)) @ [1, 1j] for shape in [(64, 8), (8, 1), (64,)]
    )
    y = (A @ w)[..., 0] + 0.2 * noise * rng.standard_t(2, noise.shape)
    return (
        lambda: of.solve_batch(A, y, loss, intercept=False),
        "a loop over lstsq",
        lambda: [np.linalg.lstsq(*member) for member in zip(A, y, strict=True)],
    )


def _bootstrap(rng, count):
    table = frame("MASS", "Pima.te")
    X, y = table.select_dtypes("number").to_numpy(float), table["type"].to_numpy()
    counts = rng.multinomial(len(y), np.full(len(y), 1 / len(y)), size=count // 10)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)
    return (
        lambda: of.solve_batch(X, y, "logistic", weights=counts),
        "a loop over scikit-learn",
        lambda: [peer.fit(X, y, weights) for weights in counts],
    )


JOBS = {
    "complex squared": lambda *args: _channels("squared", *args),
    "complex huber": lambda *args: _channels(of.loss("huber", delta=1), *args),
    "logistic bootstrap": _bootstrap,
}


def main():
    options = command.start(__doc__).parse_args()
    for name in command.chosen(list(JOBS), options.filters):
        rng = np.random.default_rng(options.seed)
        ours, peer, theirs = JOBS[name](rng, 50 if options.quick else 10_000)
        assert ours().converged.all()
        with threadpool_limits(1):
            mine, other = command.median_seconds(ours), command.median_seconds(theirs)
        print(f"{name}: {1e3 * mine:.0f} ms; {peer} {1e3 * other:.0f} ms; {other / mine:.2g}x")


if __name__ == "__main__":
    main()
