"""Calling a Dask cluster's workers directly, on the chunks that they hold.

The scheduler batches its messages, which adds tens of milliseconds to a pass of tasks. Only tasks
can recompute a lost chunk, though, or join a band that two workers share.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.numerics.checks import import_extra
from optframe.storage import tuning

Jobs = dict[int, Callable[..., Any]]
"""A function of a band's chunks, for some bands by number."""


def add(*summaries: Any) -> Any:
    """Return the sum, from left to right."""
    with np.errstate(all="ignore"):
        return sum(summaries[1:], summaries[0])


@dataclass
class Heartbeat:
    """Empty tasks. A scheduler sees no direct call, and may shut down a cluster that looks idle."""

    _last: float = -math.inf

    def beat(self, client: Any) -> None:
        """Submit a task, unless one went a moment ago."""
        if time.monotonic() - self._last >= tuning.HEARTBEAT:
            self._last = time.monotonic()
            # Any callback keeps the future alive until the task has run.
            client.submit(int, pure=False).add_done_callback(id)


async def call_workers(
    client: Any, jobs: Jobs, futures: dict[int, list[Any]], summed: bool, heartbeat: Heartbeat
) -> list[Any] | None:
    """Run jobs on the workers that hold their chunks, or return None if any are out of reach."""
    holders = await client.who_has([future for band in futures.values() for future in band])
    shares: dict[str, dict[int, Any]] = defaultdict(dict)
    for i, band in futures.items():
        keys = [future.key for future in band]
        if not (workers := set.intersection(*(set(holders[key]) for key in keys))):
            return None
        least_busy = min(workers, key=lambda worker: len(shares.get(worker, ())))
        shares[least_busy][i] = jobs[i], keys
    replies = asyncio.gather(
        *(
            client.run(_run_share, share, summed, workers=[worker], on_error="return")
            for worker, share in shares.items()
        )
    )
    while not replies.done():
        await asyncio.wait([replies], timeout=tuning.HEARTBEAT)
        heartbeat.beat(client)
    answers = [answer for reply in replies.result() for answer in reply.values()]
    if not all(isinstance(answer, dict) for answer in answers):
        return None
    results = {i: result for answer in answers for i, result in answer.items()}
    return [results[i] for i in sorted(results)]


async def _run_share(share: dict[int, Any], summed: bool, dask_worker: Any) -> Any:
    """On a worker, run jobs in its threads. Each holds one band at a time, as others may spill."""
    loop, threads = asyncio.get_running_loop(), dask_worker.state.nthreads
    results = {}

    async def in_turn(bands: list[int]) -> None:
        for i in bands:
            job, keys = share[i]
            chunks = [dask_worker.data[key] for key in keys]
            results[i] = await loop.run_in_executor(dask_worker.executors["default"], job, *chunks)
            if summed and i != bands[0]:
                results[bands[0]] = add(results[bands[0]], results.pop(i))

    try:
        await asyncio.gather(*(in_turn(list(share)[t::threads]) for t in range(threads)))
    except Exception:
        return None  # as tasks, the jobs will find a chunk that has moved, or report their error
    return {min(results): add(*map(results.get, sorted(results)))} if summed else results


@dataclass
class _ByteCount:
    """A file that keeps only its length."""

    total: int = 0

    def write(self, data: Any) -> None:
        self.total += memoryview(data).nbytes


def pickled_size(value: Any) -> int:
    """Return about how many bytes it takes to send something to a cluster."""
    count = _ByteCount()
    import_extra("cloudpickle", "dask", "a Dask array").dump(value, count)
    return count.total
