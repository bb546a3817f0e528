"""Signal work against the tools that its users hold. `python -m benchmarks.signals [filter ...]`

Each time is that of one whole call, which ends within the row's accuracy of the least objective
that anyone reached, by one independent formula. An iterative solver runs for just as many
iterations as that takes, and a peer gets its best step sizes. Where optframe can prove the accuracy
about as quickly as it gets there, its time includes that proof.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

import numpy as np
from scipy import fft, optimize, sparse, special
from scipy.sparse.linalg import LinearOperator

import optframe as of
from benchmarks import command, conic

Watch = Callable[[np.ndarray], bool]
"""It gets each iterate, and says whether to stop."""


@dataclass
class Job:
    """A problem, its peers by name, and the objective that scores them all."""

    problem: Callable[[], of.Problem]
    score: Callable[[np.ndarray], float]
    accuracies: tuple[float, ...]
    watched: dict[str, Callable[[Watch], object]] = field(default_factory=dict)
    """Peers that show their iterates."""
    efforts: dict[str, tuple[Callable[[float], np.ndarray], list]] = field(default_factory=dict)
    """Peers that return a result for an effort, each with its efforts in rising order."""
    solve: Callable[..., of.Result] | None = None
    """optframe's call for a tolerance, if the row is timed with its proof."""


def normal(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def proven(problem, tol):
    return of.solve(problem, stop=of.stop.Optimal(tol))


# Images


def phantom(n):
    from skimage import data, transform

    return transform.resize(data.shepp_logan_phantom(), (n, n))


def k_space(n, rng):
    """Return an operator that samples a third of k-space, densest at its centre, and its data."""
    radius = np.hypot(*np.meshgrid(*[fft.fftfreq(n)] * 2))
    seen = np.flatnonzero(rng.random((n, n)) < 1.3 * (1 - radius / 0.75) ** 4 + (radius < 0.04))

    def adjoint(u):
        spectrum = np.zeros(n * n, complex)
        spectrum[seen] = u
        return fft.ifft2(spectrum.reshape(n, n), norm="ortho").ravel()

    def forward(w):
        return fft.fft2(w.reshape(n, n), norm="ortho").ravel()[seen]

    A, grid = LinearOperator((len(seen), n * n), forward, adjoint, dtype=complex), np.arange(n) / n
    image = phantom(n) * np.exp(2j * (grid[:, None] + grid**2))
    return A, A @ image.ravel() + 0.01 * normal(rng, len(seen))


def variation(w, n):
    image = w.reshape(n, n)
    steps = np.diff(image, axis=0, append=image[-1:]), np.diff(image, axis=1, append=image[:, -1:])
    return np.hypot(*map(np.abs, steps)).sum()


class _Stop(Exception):
    pass


def chambolle_pock(n, data_prox, strength, step, dtype, watch):
    """Run PyProximal, with the data term's exact proximal map and a hand-tuned step."""
    import pylops
    import pyproximal

    class Data(pyproximal.ProxOperator):
        def __call__(self, x):
            return 0.0

        def prox(self, x, tau):
            return data_prox(x, tau)

    class Variation(Data):
        # PyProximal's own L21 squares complex numbers without conjugating them.
        def proxdual(self, z, tau):
            z = z.reshape(2, -1)
            return (z / np.maximum(np.linalg.norm(z, axis=0) / strength, 1)).ravel()

    def callback(x):
        if watch(x):
            raise _Stop

    D = pylops.Gradient((n, n), kind="forward", dtype=dtype)
    steps = {"tau": step, "mu": 0.99 / (8 * step), "niter": 10**6}
    try:
        pyproximal.optimization.primaldual.PrimalDual(
            Data(), Variation(), D, np.zeros(n * n, dtype), callback=callback, **steps
        )
    except _Stop:
        return


def tuned(n, data_prox, strength, steps, dtype):
    """Return PyProximal at the steps that are best for the tighter and the looser accuracy."""
    run = partial(chambolle_pock, n, data_prox, strength)
    return {f"PyProximal, step {step}": partial(run, step, dtype) for step in steps}


def tv_mri(n, rng):
    (A, y), strength = k_space(n, rng), 0.005
    tv = of.penalty("tv", strength=2 * strength / len(y), shape=(n, n))

    def prox(x, tau):
        return x - tau / (1 + tau) * A.rmatvec(A @ x - y)

    return Job(
        lambda: of.Problem(A, y, "squared", tv, intercept=False),
        lambda w: np.linalg.norm(A @ w - y) ** 2 / 2 + strength * variation(w, n),
        (1e-4, 1e-5),
        tuned(n, prox, strength, (0.3, 0.7), complex),
    )


def tv_denoising(n, rng):
    from skimage import data, restoration

    image = data.camera()[:: 512 // n, :: 512 // n] / 255 + 0.1 * rng.normal(size=(n, n))
    y, tv = image.ravel(), of.penalty("tv", strength=0.2 / n**2, shape=(n, n))

    def chambolle(count):
        return restoration.denoise_tv_chambolle(image, 0.1, 0, int(count)).ravel()

    def prox(x, tau):
        return (x + tau * y) / (1 + tau)

    return Job(
        lambda: of.Problem(sparse.eye_array(n * n), y, "squared", tv, intercept=False),
        lambda w: np.linalg.norm(w - y) ** 2 / 2 + 0.1 * variation(w, n),
        (1e-4, 1e-5),
        tuned(n, prox, 0.1, (0.035, 0.07), float),
        {"scikit-image": (chambolle, list(np.geomspace(700, 5600, 7)))},
        solve=proven,
    )


def wavelet_mri(n, rng):
    import pylops
    import sigpy

    (F, y), strength = k_space(n, rng), 0.002
    wavelets = pylops.signalprocessing.DWT2D((n, n), wavelet="db4", level=3, dtype=complex)
    A = pylops.aslinearoperator(F) @ wavelets.H

    def fista(watch):
        w = np.zeros(n * n, complex)
        shrink = sigpy.prox.L1Reg(w.shape, strength)
        method = sigpy.alg.GradientMethod(
            lambda w: A.rmatvec(A.matvec(w) - y), w, 1.0, shrink, True, 10**6
        )
        while not watch(w):
            method.update()

    l1 = of.penalty("l1", strength=2 * strength / len(y))
    return Job(
        lambda: of.Problem(A, y, "squared", l1, intercept=False),
        lambda w: np.linalg.norm(A.matvec(w) - y) ** 2 / 2 + strength * np.abs(w).sum(),
        (1e-4, 1e-6),
        {"SigPy": fista},
    )


def deconvolution(n, rng, counts):
    distance = np.minimum(np.arange(n), n - np.arange(n))
    kernel = np.exp(-(distance[:, None] ** 2 + distance**2) / 4.5)
    response = fft.rfft2(kernel / kernel.sum()).real

    def blur(w):
        return fft.irfft2(response * fft.rfft2(w.reshape(n, n)), (n, n)).ravel()

    clean = blur((rng.random(n * n) < 0.02) * rng.exponential(500, n * n))
    y = rng.poisson(clean.clip(0)) if counts else clean + rng.normal(size=n * n)

    def value_and_slope(w):
        p = blur(w).clip(1e-12) if counts else blur(w)
        if counts:
            return special.kl_div(y, p).sum(), 1 - y / p
        return (p - y) @ (p - y), 2 * (p - y)

    def lbfgsb(watch):
        def callback(w):
            if watch(w):
                raise StopIteration

        def objective(w):
            value, slope = value_and_slope(w)
            return value, blur(slope)

        limits = {"ftol": 0, "gtol": 0, "maxiter": 10**6, "maxfun": 10**6}
        start, bounds = np.full(n * n, y.mean()), optimize.Bounds(0, np.inf)
        optimize.minimize(
            objective, start, (), "L-BFGS-B", True, bounds=bounds, callback=callback, options=limits
        )

    A = LinearOperator((n * n, n * n), blur, blur, dtype=float)
    loss = of.loss("poisson", link="identity") if counts else "squared"
    return Job(
        lambda: of.Problem(A, y, loss, of.penalty("box", lower=0), intercept=False),
        lambda w: value_and_slope(w)[0],
        (1e-3,) if counts else (1e-4, 1e-6),
        {"L-BFGS-B": lbfgsb},
    )


def basis_pursuit(n, rng):
    import spgl1

    size = 32 * n
    seen = np.sort(rng.choice(size, size // 4, replace=False))

    def adjoint(u):
        spectrum = np.zeros(size, complex)
        spectrum[seen] = u
        return fft.ifft(spectrum, norm="ortho")

    shape = len(seen), size
    A = LinearOperator(shape, lambda w: fft.fft(w, norm="ortho")[seen], adjoint, dtype=complex)
    y = A @ (normal(rng, size) * (rng.random(size) < 0.03)) + 0.01 * normal(rng, len(seen))
    noise = 0.01 * np.sqrt(len(seen))

    def peer(tol):
        return spgl1.spg_bpdn(A, y, noise, iscomplex=True, opt_tol=tol)[0]

    return Job(
        lambda: of.Problem(A, y, "squared", "l1", intercept=False),
        lambda w: np.abs(w).sum() * max(np.linalg.norm(A @ w - y) / noise, 1),
        (1e-6,),
        efforts={"SPGL1": (peer, [1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9])},
        solve=lambda problem, tol: of.fit_within(problem, 0.01**2, tol=tol),
    )


# Fits that one would otherwise hand to CVXPY


def conic_job(X, y, loss, penalties=(), **options):
    options = {"intercept": False} | options

    def problem(terms=penalties):
        parts = tuple(of.penalty(name, **given) for name, given in terms)
        return of.Problem(X, y, loss, of.Sum(parts) if parts else None, **options)

    def clarabel(tol):
        return conic.solve(X, y, (loss, {}), penalties, tol=tol, **options)[1]

    # A peer is not held to the constraints' last digits.
    scorer = problem([term for term in penalties if term[0] not in ("ball", "box", "equal")])
    return Job(
        problem,
        lambda w: scorer.point(w).objective,
        (1e-6,),
        efforts={"Clarabel": (clarabel, [1e-5, 1e-6, 1e-7, 1e-8, 1e-10])},
        solve=proven,
    )


def minimax_filter(n, rng, linear_phase):
    grid = np.linspace(0, np.pi, 8 * n)
    grid = grid[(grid <= 0.3 * np.pi) | (grid >= (0.3 + 5 / n) * np.pi)]
    passed = grid <= 0.3 * np.pi
    weights = np.where(passed, 1.0, 10.0)
    if linear_phase:
        X = np.cos(np.outer(grid, np.arange(n // 2)))
        return conic_job(X, 1.0 * passed, "chebyshev", weights=weights)
    X, y = np.exp(-1j * np.outer(grid, np.arange(n))), passed * np.exp(-1j * grid * n / 3)
    return conic_job(X, y, "chebyshev", weights=weights, real=True)


def steering(sines, sensors):
    return np.exp(1j * np.pi * np.outer(sines, np.arange(sensors)))


def beam(n, rng):
    sines, sensors = np.linspace(-1, 1, 4 * n), n // 4
    X = steering(sines[np.abs(sines - 0.2) > 3 / sensors], sensors)
    gains = ("equal", {"operator": steering([0.2, -0.5], sensors), "value": np.array([1.0, 0])})
    return conic_job(X, 0 * X[:, 0], "chebyshev", [gains, ("ball", {"radius": 1.1 / sensors**0.5})])


def simplex(n, rng):
    X = rng.normal(size=(8 * n, n)) + rng.normal(size=(8 * n, 1))
    y = X @ rng.dirichlet(np.full(n, 0.1)) + rng.normal(size=8 * n)
    terms = [("box", {"lower": 0}), ("equal", {"operator": np.ones((1, n)), "value": 1})]
    return conic_job(X, y, "squared", terms)


def trend(n, rng):
    size = 80 * n
    y = np.abs(np.linspace(-2, 3, size) % 2 - 1) + 0.2 * rng.normal(size=size)
    D = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(size - 2, size)).tocsr()
    terms = [("l1", {"strength": 0.1, "operator": D})]
    return conic_job(sparse.eye_array(size).tocsr(), y, "squared", terms)


def directions(n, rng):
    X, snapshots = steering(np.linspace(-1, 1, n // 2 + 1), 8).T, 100 * n // 128
    y = X[:, [n // 8, n // 5, n // 3]] @ normal(rng, 3, snapshots) + 0.3 * normal(rng, 8, snapshots)
    return conic_job(X, y, "squared", [("group", {"strength": 3.0})])


JOBS = {
    "TV from k-space, 128 x 128": tv_mri,
    "TV from k-space, 256 x 256": lambda n, rng: tv_mri(2 * n, rng),
    "TV denoising, 128 x 128": tv_denoising,
    "wavelet-sparse MRI, 128 x 128": wavelet_mri,
    "non-negative deconvolution, 128 x 128": lambda n, rng: deconvolution(n, rng, False),
    "Poisson deconvolution, 128 x 128": lambda n, rng: deconvolution(n, rng, True),
    "basis pursuit denoising, 1,024 x 4,096": basis_pursuit,
    "minimax FIR, linear phase, 127 taps": lambda n, rng: minimax_filter(n, rng, True),
    "minimax FIR, low delay, 64 taps": lambda n, rng: minimax_filter(n // 2, rng, False),
    "beam with a null, 32 sensors": beam,
    "least squares on the simplex, 1,024 x 128": simplex,
    "trend filtering, 10,240 points": trend,
    "direction finding, 100 snapshots": directions,
}


# The method

CAP = 15.0
"""Seconds after which a peer is stopped."""
WATCH_EVERY = 10


def watched_times(run, score, goals):
    """Return when a peer first met each goal, not counting the time spent on watching it."""
    warm_up = iter([False, False, True])
    run(lambda _: next(warm_up, True))
    times, count, began = [], 0, perf_counter()

    def watch(w):
        nonlocal count, began
        count, now = count + 1, perf_counter()
        if count % WATCH_EVERY == 0:
            value = score(w)
            times.extend(now - began for goal in goals[len(times) :] if value <= goal)
            began += perf_counter() - now
        return len(times) == len(goals) or now - began > CAP

    run(watch)
    return times + [np.inf] * (len(goals) - len(times))


def effort_times(run, efforts, score, goals):
    """Return the time of the least effort that meets each goal."""
    times = []
    for effort in efforts:
        seconds, w = command.timed(lambda effort=effort: run(effort))
        if score(w) <= goals[len(times)] and seconds < 0.3:
            seconds = command.median_seconds(lambda effort=effort: run(effort))
        times.extend([seconds for goal in goals[len(times) :] if score(w) <= goal])
        if len(times) == len(goals) or seconds > CAP:
            break
    return times + [np.inf] * (len(goals) - len(times))


def our_time(job, accuracy, default, goal):
    if job.solve is not None:
        result = job.solve(job.problem(), accuracy)
        call = lambda: job.solve(job.problem(), accuracy)  # noqa: E731
    else:
        reached = default.history.objective <= default.objective * (1 + accuracy)
        stop = of.stop.MaxIterations(int(reached.argmax()))
        result = (call := lambda: of.solve(job.problem(), stop=stop))()
    return command.median_seconds(call) if job.score(result.coef) <= goal else np.inf


def rows(name, job) -> Iterator[str]:
    solve = job.solve or proven
    solve(job.problem(), 0.1)  # loads and compiles
    seconds, default = command.timed(lambda: solve(job.problem(), None))
    goals = [job.score(default.coef) * (1 + accuracy) for accuracy in job.accuracies]
    peers = {peer: watched_times(run, job.score, goals) for peer, run in job.watched.items()}
    peers |= {peer: effort_times(*run, job.score, goals) for peer, run in job.efforts.items()}
    for j, (accuracy, goal) in enumerate(zip(job.accuracies, goals, strict=True)):
        ours = our_time(job, accuracy, default, goal)
        theirs, peer = min((times[j], peer) for peer, times in peers.items())
        timing = f"{1e3 * theirs:,.0f} | {theirs / ours:.2g}x" if theirs < np.inf else "never | "
        whole = f"{default.status}, {1e3 * seconds:,.0f}"
        yield f"| {name} | {accuracy:g} | {1e3 * ours:,.0f} | {peer} | {timing} | {whole} |"


def main():
    options = command.start(__doc__).parse_args()
    warnings.simplefilter("ignore")
    print("| work | accuracy | optframe, ms | fastest peer | ms | speed-up | default solve, ms |")
    print("|---|--:|--:|---|--:|--:|---|")
    for name in command.chosen(list(JOBS), options.filters):
        job = JOBS[name](32 if options.quick else 128, np.random.default_rng(options.seed))
        print("\n".join(rows(name, job)))


if __name__ == "__main__":
    main()
