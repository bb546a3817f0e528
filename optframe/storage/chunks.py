"""One pass over a Dask array: a job for each band of rows, run where that band is."""

import operator
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.checks import import_extra
from optframe.storage import tuning
from optframe.storage.cluster import Heartbeat, Jobs, add, call_workers, pickled_size


def dask(module: str) -> Any:
    """Import a part of Dask."""
    return import_extra(module, "dask", "a Dask array")


def task(key: Any, function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """Return the task that calls a function on the results of other keys."""
    spec = dask("dask.task_spec")
    return spec.Task(key, function, *map(spec.TaskRef, inputs))


def _client() -> Any:
    """Return the `distributed.Client` that Dask would compute with, or None."""
    scheduler = dask("dask.config").get("scheduler", None)
    if scheduler in ("dask.distributed", "distributed"):
        return dask("distributed").get_client()
    return scheduler if hasattr(scheduler, "scatter") else None


def sent_once(array: Any) -> Any:
    """Persist an array whose graph holds its data, which each pass would send to a cluster anew."""
    client = _client()
    most = max(tuning.CARRIED_SHARE * array.nbytes, tuning.SMALL_GRAPH)
    carried = client is not None and pickled_size(array.__dask_graph__()) > most
    return client.persist(array) if carried else array


class Chunks:
    """The chunks of a Dask matrix or vector, with their graph optimised once."""

    def __init__(self, array: Any) -> None:
        self.array, self.edges = array, np.cumsum([0, *array.chunks[0]])
        self._keys = [band if array.ndim == 2 else [band] for band in array.__dask_keys__()]
        given = array.__dask_graph__()
        self._nodes = [[given[key] for key in band] for band in self._keys]
        self.persisted = all(_is_computed(node) for band in self._nodes for node in band)
        """Whether every chunk is in memory, here or on a worker."""
        self._graph = dict(given if self.persisted else array.__dask_optimize__(given, self._keys))
        self._heartbeat = Heartbeat()

    def run(self, jobs: Jobs, summed: bool) -> Sequence[Any]:
        """Return the jobs' results in order. With `summed`, some come back added together."""
        client = _client()
        if client is None:
            graph, keys = self._tasks(jobs, summed)
            name = f"gather-{uuid.uuid4().hex}"
            graph[name] = task(name, _listed, keys)
            return list(dask("dask.delayed").Delayed(name, graph).compute(optimize_graph=False))
        futures = {i: self._nodes[i] for i in jobs}
        if all(getattr(f, "client", None) is client for band in futures.values() for f in band):
            results = client.sync(call_workers, client, jobs, futures, summed, self._heartbeat)
            if results is not None:
                return list(results)
        # The scheduler logs its last thousand messages, so per-row vectors stay out of tasks.
        if pickled_size(jobs) > tuning.SMALL_GRAPH and client.nthreads():
            try:
                sent = client.scatter(list(jobs.values()), hash=False)
                return list(client.get(*self._tasks(dict(zip(jobs, sent, strict=True)), summed)))
            except (CancelledError, OSError):
                pass  # scattered data die with their worker, but tasks are run again
        return list(client.get(*self._tasks(jobs, summed)))

    def _tasks(self, jobs: Jobs, summed: bool) -> tuple[dict[Any, Any], list[Any]]:
        """Return the graph of a pass, less the chunks that it does not need, and its last keys."""
        name, spec = f"optframe-{uuid.uuid4().hex}", dask("dask.task_spec")
        tasks = {
            (name, i): spec.Task((name, i), operator.call, job, *map(self._argument, self._keys[i]))
            for i, job in jobs.items()
        }
        keys: list[Any] = list(tasks)
        while summed and len(keys) > tuning.FAN_IN:
            groups = [keys[i : i + tuning.FAN_IN] for i in range(0, len(keys), tuning.FAN_IN)]
            keys = [(f"sum-{name}", len(tasks) + i) for i in range(len(groups))]
            tasks |= {key: task(key, add, group) for key, group in zip(keys, groups, strict=True)}
        return dask("dask.optimization").cull(self._graph | tasks, keys)[0], keys

    def _argument(self, key: Any) -> Any:
        """Nest the task that makes a chunk in its job's, which then finds the chunk in cache."""
        spec, node = dask("dask.task_spec"), self._graph[key]
        return node if isinstance(node, spec.Task) else spec.TaskRef(key)


def _is_computed(node: Any) -> bool:
    return isinstance(node, np.ndarray) or sparse.issparse(node) or hasattr(node, "result")


def _listed(*results: Any) -> tuple[Any, ...]:
    return results
