"""Dask arrays give the answers of the same data in memory, and X stays where it is."""

import contextlib
import copy
import logging
import os
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import optframe as of
from optframe.inputs.matrices import as_matrix

dask = pytest.importorskip("dask")
cloudpickle = pytest.importorskip("cloudpickle")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

RIDGE = of.penalty("ridge", strength=1e-2)
UNEVEN = (0, 1, 149, 0, 100, 50), (2, 3)


def example(n=300, d=5, dtype=float):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * 3 + 1
    if np.dtype(dtype).kind == "c":
        X = X + 1j * rng.normal(size=(n, d))
    X = X.astype(dtype)
    signal = X @ (rng.normal(size=d) * (np.arange(d) % 3 < 2))
    return X, (signal - signal.mean()) / signal.std() + rng.normal(size=n) / 2


def chunked(X, chunks=UNEVEN):
    return da.from_array(X, chunks, name=False)


def assert_same_fit(found, expected, tol=1e-6):
    assert found.converged
    assert found.objective == pytest.approx(expected.objective, rel=tol)
    assert found.coef.dtype == expected.coef.dtype
    scale = np.abs(expected.coef).max()
    np.testing.assert_allclose(found.coef, expected.coef, rtol=0, atol=tol * scale)
    np.testing.assert_allclose(found.intercept, expected.intercept, rtol=tol, atol=tol * scale)


class Recorder:
    """A scheduler that keeps each pass's number of tasks and its results."""

    def __init__(self):
        self.tasks, self.results = [], []

    def __call__(self, graph, keys, **options):
        started = []
        with dask.callbacks.Callback(pretask=lambda *_: started.append(1)):
            self.results.append(dask.get(graph, keys))
        self.tasks.append(len(started))
        return self.results[-1]

    @property
    def most_bytes(self):
        return max(len(pickle.dumps(result)) for result in self.results)


@pytest.fixture
def passes():
    with dask.config.set(scheduler=(recorder := Recorder())):
        yield recorder


@contextlib.contextmanager
def local_client(**scheduler):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", **scheduler},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="class")
def client():
    with local_client() as client:
        yield client


def drained_log(client):
    """Return the bytes in the scheduler's log of its latest messages to workers, and empty it."""
    logs = [stream.recent_message_log for stream in client.cluster.scheduler.stream_comms.values()]
    return len(cloudpickle.dumps([log.pop() for log in logs for _ in range(len(log))]))


def fit_case_11(X):
    result = of.solve(of.Problem(X, [1, 5, 4, 6], "squared", weights=[3, 1, 1, 2]))
    return result.coef[0], result.intercept


@pytest.mark.slow
class TestOnACluster:
    @pytest.mark.parametrize(
        ("loss", "penalty", "target", "dtype"),
        [
            ("exponential", RIDGE, np.sign, float),
            (of.loss("epsilon_insensitive", epsilon=0.3), RIDGE, np.array, float),
            ("vda", RIDGE, lambda y: np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])], float),
            ("squared", of.penalty("l1", strength=0.3), np.array, float),
            (of.loss("huber", delta=0.5), RIDGE, np.array, complex),
        ],
        ids=["exponential", "epsilon-insensitive", "vda", "lasso", "complex huber"],
    )
    def test_fits_equal_those_in_memory(self, client, loss, penalty, target, dtype):
        X, y = example(dtype=dtype)
        # The two may take different routes, whose coefficients agree only as far as they are asked.
        held = chunked(X).persist()
        found, expected = (
            of.solve(of.Problem(Z, target(y), loss, penalty), stop=of.stop.Optimal(1e-11))
            for Z in (held, X)
        )
        assert_same_fit(found, expected)
        np.testing.assert_array_equal(found.coef == 0, expected.coef == 0)
        if found.classes is not None:
            np.testing.assert_array_equal(found.predict(held).compute(), found.predict(X))

    @pytest.mark.parametrize("step", ["gd", "mm"])
    def test_other_steps(self, client, step):
        X, y = example()
        expected = of.solve(of.Problem(X, y > 0, "logistic", RIDGE))
        found = of.solve(of.Problem(chunked(X, 150).persist(), y > 0, "logistic", RIDGE), step)
        assert found.converged
        assert found.objective == pytest.approx(expected.objective, rel=1e-7)

    def test_an_empty_chunk_with_weights(self, client):
        X = chunked(np.array([[0], [0], [1], [2]]), ((1, 0, 3), 1))
        assert fit_case_11(X) == pytest.approx((2, 2))

    def test_a_third_party_loss_never_leaves_the_client(self, client):
        class Asymmetric(of.Loss):
            def __init__(self):
                self.unpicklable = threading.Lock()

            def value(self, p, y):
                return np.where(p < y, 9, 1) * (p - y) ** 2

            def gradient(self, p, y):
                return np.where(p < y, 18, 2) * (p - y)

        problem = of.Problem(da.ones((2, 1), chunks=1), [0, 10], Asymmetric(), intercept=False)
        assert of.solve(problem).coef == pytest.approx([9])

    def test_a_subclass_of_a_built_in_loss_never_leaves_the_client(self, client):
        class Locked(type(of.loss("logistic"))):
            def __reduce__(self):
                raise AssertionError("pickled")

        X, y = example()
        found = of.solve(of.Problem(chunked(X).persist(), y > 0, Locked(), RIDGE))
        assert_same_fit(found, of.solve(of.Problem(X, y > 0, "logistic", RIDGE)))

    def test_a_portable_loss_runs_on_the_workers(self, client, tmp_path):
        class Travelling(of.Loss):
            portable = True

            def value(self, p, y):
                (tmp_path / str(os.getpid())).touch()
                return np.cosh(p - y)

            def gradient(self, p, y):
                return np.sinh(p - y)

        X, y = example()
        found = of.solve(of.Problem(chunked(X).persist(), y, Travelling(), RIDGE))
        assert {path.name for path in tmp_path.iterdir()} - {str(os.getpid())}
        assert_same_fit(found, of.solve(of.Problem(X, y, Travelling(), RIDGE)))

    @pytest.mark.parametrize("order", ["shuffled", "sorted by target"])
    @pytest.mark.parametrize(
        ("loss", "target", "penalty", "dtype"),
        [
            ("logistic", lambda y: y > 0, None, float),
            ("multinomial", lambda y: np.digitize(y, [-0.5, 0.5]), RIDGE, np.float32),
            ("poisson", lambda y: np.floor(np.exp(y)), RIDGE, float),
            (of.loss("huber", delta=0.5), lambda y: np.c_[y, y**2], None, complex),
        ],
    )
    def test_many_rows_are_sampled_where_they_lie(
        self, client, order, loss, target, penalty, dtype
    ):
        X, y = example(40_000, 3, dtype)
        rows = np.arange(len(y)) if order == "shuffled" else np.argsort(y.real)
        X, y = X[rows] + np.array([1e5, 0, 0], dtype), target(y[rows])
        given = {"weights": rows % 3, "offset": 0.1}
        found, expected = (
            of.solve(of.Problem(Z, y, loss, penalty, **given), stop=of.stop.Optimal(1e-12))
            for Z in (chunked(X, ((25_000, 30, 14_970), 3)).persist(), X)
        )
        assert found.converged
        assert found.objective == pytest.approx(expected.objective, rel=1e-6)
        np.testing.assert_allclose(found.coef, expected.coef, rtol=0, atol=1e-6)

    def test_persisted_chunks_need_no_tasks(self, client, monkeypatch):
        X, y = example()
        distributed.wait(held := chunked(X, (100, 5)).map_blocks(np.copy).persist())
        monkeypatch.setattr(client, "get", None)
        assert of.solve(of.Problem(held, y > 0, "logistic", RIDGE)).converged

    def test_an_array_of_the_clients_is_sent_once(self, client, monkeypatch):
        def get(graph, keys, plain=client.get):
            sizes.append(len(cloudpickle.dumps(graph)))
            return plain(graph, keys)

        (X, y), sizes = example(20_000, 20), []
        monkeypatch.setattr(client, "get", get)
        found = of.solve(of.Problem(chunked(X, (5000, 20)), y > 0, "logistic", RIDGE))
        assert sum(sizes) < X.nbytes / 10
        assert found.converged

    def test_the_scheduler_keeps_no_vector(self, client):
        matrix, U = as_matrix(da.ones((200_000, 2), chunks=(50_000, 2))), np.arange(200_000.0)
        drained_log(client)
        for _ in range(3):
            assert matrix.adjoint(U) == pytest.approx([U.sum()] * 2)
        assert drained_log(client) < U.nbytes / 10

    def test_a_vector_that_dies_with_its_worker_is_sent_again(self, client, tmp_path):
        def read(block):
            with contextlib.suppress(FileNotFoundError):
                (tmp_path / "fuse").unlink()
                os._exit(1)
            return block

        X = da.ones((200_000, 2), chunks=(50_000, 2))
        matrix, U = as_matrix(X.map_blocks(read, meta=np.ones((0, 0)))), np.arange(200_000.0)
        (tmp_path / "fuse").touch()
        assert matrix.adjoint(U) == pytest.approx([U.sum()] * 2)
        assert not (tmp_path / "fuse").exists()
        client.wait_for_workers(2)

    def test_an_error_on_a_worker_reaches_the_caller(self, client):
        class Faulty(of.Loss):
            portable = True

            def value(self, p, y, here=os.getpid()):  # noqa: B008
                assert os.getpid() == here, "not at home"
                return (p - y) ** 4

            def gradient(self, p, y):
                return 4 * (p - y) ** 3

        X, y = example()
        distributed.wait(held := chunked(X, (100, 5)).persist())
        with pytest.raises(AssertionError, match="not at home"):
            of.solve(of.Problem(held, y, Faulty()))

    def test_a_worker_that_dies_in_a_direct_call_changes_nothing(self, client, tmp_path):
        class Fatal(type(of.loss("exponential"))):
            portable = True

            def value(self, p, y, here=os.getpid()):  # noqa: B008
                with contextlib.suppress(FileNotFoundError):
                    if os.getpid() != here:
                        (tmp_path / "fuse").unlink()
                        os._exit(1)
                return super().value(p, y)

        X, y = example()
        client.wait_for_workers(2)
        distributed.wait(held := chunked(X, (50, 5)).map_blocks(np.copy).persist())
        (tmp_path / "fuse").touch()
        found = of.solve(of.Problem(held, y > 0, Fatal(), RIDGE))
        assert not (tmp_path / "fuse").exists()
        assert_same_fit(found, of.solve(of.Problem(X, y > 0, "exponential", RIDGE)))
        client.wait_for_workers(2)

    def test_only_workers_read_the_chunks(self, client):
        def read(block, here=os.getpid()):  # noqa: B008
            assert os.getpid() != here
            return block

        X, y = example()
        lazy = chunked(X).map_blocks(read, meta=X[:0])
        assert_same_fit(*(of.solve(of.Problem(Z, y, "squared", RIDGE)) for Z in (lazy, X)))

    def test_a_worker_that_dies_in_mid_pass_changes_nothing(self, client, tmp_path):
        fuse = tmp_path / "fuse"

        def read(block):
            try:
                fuse.unlink()
            except FileNotFoundError:
                return block
            os._exit(1)

        def light(state):
            if state.iteration == 1:
                fuse.touch()

        X, y = example()
        client.wait_for_workers(2)
        before = set(client.run(os.getpid).values())
        # The worker takes its share of the persisted chunks with it.
        held = chunked(X, 50).map_blocks(np.copy).persist()
        problem = of.Problem(held.map_blocks(read, meta=X[:0]), y > 0, "exponential", RIDGE)
        found = of.solve(problem, callback=light)
        assert len(before - set(client.run(os.getpid).values())) == 1
        assert_same_fit(found, of.solve(of.Problem(X, y > 0, "exponential", RIDGE)))

    def test_a_worker_ended_between_steps_changes_nothing(self, client):
        def end_a_worker(state):
            if state.iteration == 1:
                cluster.sync(next(iter(cluster.workers.values())).close)

        X, y = example()
        cluster, loss = client.cluster, of.loss("epsilon_insensitive", epsilon=0.3)
        client.wait_for_workers(2)
        problem = of.Problem(chunked(X, 75).map_blocks(np.copy).persist(), y, loss, RIDGE)
        found = of.solve(problem, callback=end_a_worker)
        assert len(client.nthreads()) == 1
        assert_same_fit(found, of.solve(of.Problem(X, y, loss, RIDGE)))


@pytest.mark.slow
def test_a_busy_cluster_is_not_shut_down_as_idle():
    with local_client() as client:
        distributed.wait(held := da.ones((2, 1), chunks=1).persist())
        client.cluster.scheduler.idle_timeout = 1
        as_matrix(held).reduce(lambda block: time.sleep(4) or block.sum())
        assert client.submit(abs, -1).result(timeout=10) == 1


def test_dasks_settings_are_left_alone():
    seen, before = [], copy.deepcopy(dask.config.config)
    X = da.ones((4, 1), chunks=2)
    as_matrix(X).reduce(lambda block: seen.append(copy.deepcopy(dask.config.config)) or 0)
    assert seen == [before, before]


def test_per_row_data_follow_their_rows(passes):
    class Shifted(of.Loss):
        domain, portable = of.Domain(data={"shift": "numbers"}), True

        def value(self, p, y, shift):
            return np.cosh(p - y - shift)

        def gradient(self, p, y, shift):
            return np.sinh(p - y - shift)

    X, y = example()
    shift, weights = np.sin(np.arange(300)), np.arange(300) % 3
    found, expected = (
        of.solve(of.Problem(Z, target, Shifted(), weights=weights, data={"shift": values}))
        for Z, target, values in ((chunked(X), y, chunked(shift, 70)), (X, y + shift, 0 * shift))
    )
    assert_same_fit(found, expected)


def test_the_local_scheduler_needs_no_cluster():
    assert fit_case_11(chunked(np.array([[0], [0], [1], [2]]), ((1, 0, 3), 1))) == pytest.approx(
        (2, 2)
    )


def test_dask_is_not_imported_without_a_dask_array():
    code = (
        "import sys, optframe as of; X = [[0], [1], [3]];"
        "of.solve(of.Problem(X, [1, 2, 2], 'squared')).predict(X); assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "c8", "i1", "?"])
@pytest.mark.parametrize("chunks", [UNEVEN, (7, 5)], ids=["uneven", "many"])
def test_every_operation_matches_numpy(passes, dtype, chunks):
    rng, X = np.random.default_rng(1), example(dtype="c16" if dtype[0] == "c" else "i1")[0]
    X = X.astype(dtype)
    rows, columns, shift = np.flatnonzero(rng.random(300) < 0.6), np.array([0, 2, 3]), rng.random(5)
    matrix = as_matrix(chunked(X, chunks)).shifted(shift).rows(rows).columns(columns)
    matrix, Z = matrix.rows(np.arange(3, 120)), (X - shift)[rows[3:120]][:, columns]
    W, U = rng.normal(size=(3, 2)) + 1j, rng.normal(size=(117, 2)) + 1j
    some, weights, any_order = np.array([0, 5, 116]), rng.random(3), np.array([90, 2, 2, 40])
    assert matrix.shape == Z.shape
    for found, expected in (
        (matrix.apply(W), Z @ W),
        (matrix.adjoint(U), Z.conj().T @ U),
        (matrix.block(any_order), Z[any_order]),
        (matrix.block(slice(4, 30, 3)), Z[4:30:3]),
        (matrix.row_squares(weights), np.abs(Z) ** 2 @ weights),
        (matrix.column_squares(weights, Z[1], some), weights @ np.abs(Z[some] - Z[1]) ** 2),
        (matrix.column_squares(weights[:0], Z[1], some[:0]), np.zeros(3)),
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "c8", "c16", "i2"])
def test_types_give_the_coefficients_that_they_give_in_memory(passes, dtype):
    X, y = example(dtype=dtype)
    y = y.astype(np.result_type(X, np.float32))
    assert_same_fit(*(of.solve(of.Problem(Z, y, "squared", RIDGE)) for Z in (chunked(X), X)))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: X + np.array([1e9, 0, 0, 0, 0]), id="far off centre"),
        pytest.param(lambda X: X[:, [0, 1, 2, 2, 4]], id="collinear"),
        pytest.param(lambda X: X * [1, 0, 1, 1, 1e-7], id="zero and tiny"),
    ],
)
def test_hard_columns(passes, change):
    X, y = example()
    X = change(X)
    assert_same_fit(*(of.solve(of.Problem(Z, y, "squared")) for Z in (chunked(X), X)))


def test_sparse_chunks(passes):
    X, y = example()
    X = X * (X > 2)
    lazy = chunked(X, (100, 3)).map_blocks(sparse.csr_matrix)
    assert_same_fit(*(of.solve(of.Problem(Z, y, "squared", RIDGE)) for Z in (lazy, X)))


def test_every_input_may_be_lazy_and_of_unknown_length(passes):
    X, y = example()
    weights, offset, keep = np.arange(300) % 3, np.sin(np.arange(300)), X[:, 0] > 0
    keep[100:200] = False
    lazy = [chunked(v, 100)[chunked(keep, 100)] for v in (X, y, weights, offset)]
    found, expected = (
        of.solve(of.Problem(X, y, "squared", RIDGE, weights=weights, offset=offset))
        for X, y, weights, offset in (lazy, [v[keep] for v in (X, y, weights, offset)])
    )
    assert_same_fit(found, expected)
    assert np.isnan(lazy[0].shape[0]), "the caller's array was changed"
    passes.tasks.clear()
    predicted = found.predict(lazy[0], lazy[3])
    assert not passes.tasks
    np.testing.assert_allclose(predicted.compute(), found.predict(X[keep], offset[keep]))
    np.testing.assert_allclose(found.predict(lazy[0], offset[keep]), predicted)


def test_columns_of_unknown_number(passes):
    X, y = example()
    lazy = chunked(X, (100, 2))[:, chunked(keep := np.array([1, 0, 0, 0, 1], bool), 2)]
    found = of.solve(of.Problem(lazy, y, "squared"))
    assert_same_fit(found, of.solve(of.Problem(X[:, keep], y, "squared")))
    np.testing.assert_allclose(found.predict(lazy), found.predict(X[:, keep]))


def test_a_dask_frame_keeps_its_names_and_stays_lazy(passes):
    frames = pytest.importorskip("dask.dataframe")
    X, y = example()
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0, "c": X[:, 2].astype(int), "y": y})
    table = table.astype({"c": "Int64"}).assign(label=np.where(y > 0, "yes", "no"))
    lazy, names = frames.from_pandas(table, npartitions=3), ["a", "b", "c"]
    for target, loss in (("y", "squared"), ("label", "logistic")):
        found = of.solve(of.Problem(lazy[names], lazy[target], loss))
        assert_same_fit(found, of.solve(of.Problem(table[names], table[target], loss)))
    assert found.feature_names == ("a", "b", "c")
    predicted = found.predict(lazy[names[::-1]])
    np.testing.assert_array_equal(predicted.compute(), found.predict(table[names]))
    with pytest.raises(TypeError, match="column 'label' of X must hold numbers"):
        of.Problem(lazy, y, "squared")


def test_rows_of_weight_zero_are_gone_and_a_chunk_of_them_is_never_read(passes):
    def read(block, block_id=None):
        assert block_id[0] != 1
        return block

    X, y = example()
    weights = np.where(np.arange(300) // 100 == 1, 0, np.arange(300) % 4)
    X[weights == 0], kept = np.nan, weights > 0
    lazy = chunked(X, 100).map_blocks(read, meta=X[:0])
    found = of.solve(of.Problem(lazy, y, "squared", weights=weights))
    assert_same_fit(found, of.solve(of.Problem(X[kept], y[kept], "squared", weights=weights[kept])))


def test_a_pass_is_one_task_for_each_chunk_with_rows_and_one_to_gather(passes):
    matrix = as_matrix(da.ones((18, 3), chunks=(6, 3)) * 2 + 1)
    matrix.apply(np.ones(3))
    matrix.reduce(lambda block: block.sum(), rows=np.array([0, 17]))
    assert passes.tasks == [3 + 1, 2 + 1]


def test_a_kernel_sees_blocks_that_fit_in_cache(passes):
    sizes, matrix = [], as_matrix(da.ones((100_000, 10), chunks=-1))
    total = matrix.reduce(lambda block, v: sizes.append(block.nbytes) or v @ block, np.arange(1e5))
    assert total == pytest.approx(np.full(10, np.arange(1e5).sum()))
    assert max(sizes) <= 2**21


def test_summaries_of_many_chunks_are_added_before_they_come_back(passes):
    matrix = as_matrix(da.ones((300, 2), chunks=1))
    assert matrix.adjoint(np.arange(300.0)) == pytest.approx([44850, 44850])
    assert 2 * 8 < passes.most_bytes < 300 * 8


@pytest.mark.parametrize(
    ("loss", "penalty", "most"),
    [
        ("squared", RIDGE, 5),
        ("squared", of.penalty("l1", strength=0.1), 8),
        ("logistic", RIDGE, 16),
    ],
)
def test_passes_are_few_and_bring_back_no_more_than_a_vector(passes, loss, penalty, most):
    X, y = example(5000, 10)
    of.solve(of.Problem(chunked(X, 2000), y > 0, loss, penalty))
    assert len(passes.tasks) <= most
    assert 8 * 5000 <= passes.most_bytes < 8 * 5200


def test_a_tall_fit_brings_back_no_whole_vector(passes):
    X, y = example(400_000, 3)
    held = chunked(X, (100_000, 3)).persist(scheduler="sync")
    found = of.solve(of.Problem(held, y > 0, "logistic"))
    assert passes.most_bytes < len(y)
    assert found.converged
    assert found.objective == pytest.approx(
        of.solve(of.Problem(X, y > 0, "logistic")).objective, 1e-8
    )


def test_a_wide_matrix_does_not_come_to_the_client(passes):
    X, y = example(20, 5000)
    found = of.solve(of.Problem(chunked(X, (10, 5000)), y, "squared"))
    np.testing.assert_allclose(found.predict(X), y, atol=1e-4)
    assert passes.most_bytes < X.nbytes / 2


def test_a_path_and_cross_validation(passes):
    X, y = example()
    found, expected = (
        of.cross_validate(of.Problem(Z, y, "squared", of.penalty("l1")), [0.5, 0.1], folds=2)
        for Z in (chunked(X), X)
    )
    np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("squared", lambda y: y),
        ("squared", lambda y: y[:, None]),
        ("squared", lambda y: np.column_stack([y, 1j * y**2])),
        ("poisson", np.exp),
        ("logistic", lambda y: np.where(y > 0, "up", "down")),
        ("multinomial", lambda y: np.digitize(y, [-0.5, 0.5])),
    ],
)
@pytest.mark.parametrize("method", ["predict", "decision"])
def test_predictions_are_lazy_and_equal_those_in_memory(passes, loss, target, method):
    X, y = example(dtype="f4")
    result = of.solve(of.Problem(X, target(y), loss, RIDGE))
    call, shape = getattr(result, method), result.decision(X).shape
    offset = np.random.default_rng(0).normal(size=shape)
    for given, same in ((None, None), (0.5, 0.5), (offset, offset), (chunked(offset, 2), offset)):
        passes.tasks.clear()
        lazy, expected = call(chunked(X), given), call(X, same)
        assert not passes.tasks
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-6)
        else:
            np.testing.assert_array_equal(lazy.compute(), expected)


def test_bad_entries_are_named_by_row_and_column(passes):
    X, y = example()
    result, broken, offset = of.solve(of.Problem(X, y, "squared")), X.copy(), np.zeros(300)
    broken[260, 3] = offset[170] = np.nan
    for lazy in (chunked(broken), da.ma.masked_invalid(chunked(broken))):
        with pytest.raises(ValueError, match=r"NaN .* at row 260, column 3$"):
            of.Problem(lazy, y, "squared", weights=np.arange(300) % 3)
        with pytest.raises(ValueError, match=r"NaN .* at row 260, column 3$"):
            result.predict(lazy).compute()
    with pytest.raises(ValueError, match=r"offset has NaN .* at row 170$"):
        result.predict(chunked(X), chunked(offset, 100)).compute()
    unknown = chunked(broken, 100)[chunked(np.ones(300, bool), 100)]
    with pytest.raises(ValueError, match="row 60, column 3, counting from the start of chunk 2"):
        result.predict(unknown).compute()


def test_bad_shapes_and_types_are_refused(passes):
    X, y = example()
    result, lazy = of.solve(of.Problem(X, y, "squared")), chunked(X, 100)
    for error, message, call in (
        (ValueError, "must be 2-D", lambda: of.Problem(lazy[:, 0], y, "squared")),
        (ValueError, "X is empty", lambda: of.Problem(lazy[lazy[:, 0] > 99], y, "squared")),
        (ValueError, "299 rows but X has 300", lambda: of.Problem(lazy, y[1:], "squared")),
        (TypeError, "must hold numbers", lambda: of.Problem(lazy.astype(str), y, "squared")),
        (ValueError, "but Dask says", lambda: of.Problem(lazy.map_blocks(np.diff), y, "squared")),
        (ValueError, "X has 4 columns", lambda: result.predict(lazy[:, 1:])),
        (ValueError, "offset must be a number or", lambda: result.predict(lazy, y[1:])),
        (ValueError, "offset must be a number or", lambda: result.predict(lazy, lazy[1:, 0])),
    ):
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("shape", [(300,), (300, 1)])
def test_a_masked_target_is_refused(passes, shape):
    X, y = example()
    y[170] = -999
    with pytest.raises(ValueError, match="y has a masked entry at row 170"):
        of.Problem(X, da.ma.masked_equal(chunked(y.reshape(shape), 100), -999), "squared")


def test_a_tall_lasso_takes_one_step_and_six_passes(passes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20)) + 3 * rng.normal(size=(2000, 1))
    y, lasso = X @ rng.normal(size=20) + rng.normal(size=2000), of.penalty("l1", strength=0.02)
    result = of.solve(of.Problem(chunked(X, 500), y, "squared", lasso))
    assert (result.iterations, len(passes.tasks)) == (1, 6)
