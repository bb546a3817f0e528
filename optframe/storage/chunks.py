"""One pass over a Dask array: a job for each band of rows, run where that band is."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from optframe.numerics.checks import import_extra

Jobs = dict[int, Callable[..., Any]]
"""A function of a band's chunks, for some bands by number."""

# Summaries are added on the workers, this many at a time, so that the client gets only a few.
_FAN_IN = 16
# Per-row vectors travel in the graph on purpose: scattered data would die with its worker.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1 PB"}


def dask(module: str) -> Any:
    """Import a part of Dask."""
    return import_extra(module, "dask", "a Dask array")


def task(key: Any, function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """Return the task that calls a function on the results of other keys."""
    spec = dask("dask.task_spec")
    return spec.Task(key, function, *map(spec.TaskRef, inputs))


def add(*summaries: Any) -> Any:
    """Return the sum, from left to right."""
    with np.errstate(all="ignore"):
        return sum(summaries[1:], summaries[0])


class Chunks:
    """The chunks of a Dask matrix or vector, with their graph optimised once."""

    def __init__(self, array: Any) -> None:
        self.array, self.edges = array, np.cumsum([0, *array.chunks[0]])
        self._keys = [band if array.ndim == 2 else [band] for band in array.__dask_keys__()]
        given = array.__dask_graph__()
        self._graph = dict(array.__dask_optimize__(given, self._keys))
        kind = dask("dask.task_spec").Task
        self.persisted = not any(isinstance(node, kind) for node in self._graph.values())
        self._futures = [[given[key] for key in band] for band in self._keys if self.persisted]

    def run(self, jobs: Jobs, summed: bool) -> Sequence[Any]:
        """Return the jobs' results in order. With `summed`, some come back added together."""
        compute = dask("dask.base").get_scheduler(collections=[self.array])
        client: Any = getattr(compute, "__self__", None)
        owners = {getattr(future, "client", None) for band in self._futures for future in band}
        if client is not None and owners == {client}:
            results = client.sync(self._call_workers, client, jobs, summed)
            if results is not None:
                return list(results)
        tasks, keys = self._tasks(jobs, summed)
        with dask("dask.config").set(_QUIET):
            return list(compute(self._fused(tasks, keys), keys))

    async def _call_workers(self, client: Any, jobs: Jobs, summed: bool) -> list[Any] | None:
        """Run jobs on the workers that hold their chunks, or return None if any are out of reach.

        The scheduler batches its messages, which adds tens of milliseconds to a pass of tasks.
        Only tasks can recompute a lost chunk, though, or join a band that two workers share.
        """
        futures = {i: self._futures[i] for i in jobs}
        holders = await client.who_has([future for band in futures.values() for future in band])
        shares: dict[str, dict[int, Any]] = defaultdict(dict)
        for i, band in futures.items():
            keys = [future.key for future in band]
            if not (workers := set.intersection(*(set(holders[key]) for key in keys))):
                return None
            shares[min(workers, key=lambda w: len(shares.get(w, ())))][i] = jobs[i], keys
        replies = await asyncio.gather(
            *(
                client.run(_run_share, share, summed, workers=[worker], on_error="return")
                for worker, share in shares.items()
            )
        )
        answers = [answer for reply in replies for answer in reply.values()]
        if not all(isinstance(answer, dict) for answer in answers):
            return None
        results = {i: result for answer in answers for i, result in answer.items()}
        return [results[i] for i in sorted(results)]

    def _tasks(self, jobs: Jobs, summed: bool) -> tuple[dict[Any, Any], list[Any]]:
        name = f"optframe-{uuid.uuid4().hex}"
        tasks = {(name, i): task((name, i), job, self._keys[i]) for i, job in jobs.items()}
        keys: list[Any] = list(tasks)
        while summed and len(keys) > _FAN_IN:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(f"sum-{name}", len(tasks) + i) for i in range(len(groups))]
            tasks |= {key: task(key, add, group) for key, group in zip(keys, groups, strict=True)}
        return tasks, keys

    def _fused(self, tasks: dict[Any, Any], keys: list[Any]) -> dict[Any, Any]:
        """Drop the chunks that no task needs, and fuse the reading of the others into theirs."""
        graph = dict(self.array.__dask_optimize__(self._graph | tasks, keys))
        # Dask renames a fused task and leaves an alias, which would be scheduled as a second one.
        for key in tasks.keys() & graph.keys():
            if isinstance(alias := graph[key], dask("dask.task_spec").Alias):
                graph[key] = graph.pop(alias.target).substitute({}, key=key)
        return graph


async def _run_share(share: dict[int, Any], summed: bool, dask_worker: Any) -> Any:
    """On a worker, run jobs in its threads. Each holds one band at a time, as others may spill."""
    loop, threads, results = asyncio.get_running_loop(), dask_worker.state.nthreads, {}

    async def in_turn(bands: list[int]) -> None:
        for i in bands:
            job, keys = share[i]
            chunks = [dask_worker.data[key] for key in keys]
            results[i] = await loop.run_in_executor(dask_worker.executor, job, *chunks)
            if summed and i != bands[0]:
                results[bands[0]] = add(results[bands[0]], results.pop(i))

    try:
        await asyncio.gather(*(in_turn(list(share)[t::threads]) for t in range(threads)))
    except Exception:
        return None  # as tasks, the jobs will find a chunk that has moved, or report their error
    return {min(results): add(*map(results.get, sorted(results)))} if summed else results
