"""A solver on one case in a forked process, which is ended if it overruns."""

import gc
import multiprocessing
import warnings
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

import numpy as np
from threadpoolctl import ThreadpoolController

from benchmarks.case import Case
from benchmarks.command import peak_bytes, timed
from benchmarks.peers import OPTFRAME, Peer

# A run shorter than this is dominated by cold caches, so it is made twice.
_BRIEF = 0.02
_WARM_UP_CAP = 60
_POOLS = ThreadpoolController()


class Failure(Exception):
    """A solver raised an error, or its process died."""


@dataclass(frozen=True)
class Run:
    seconds: float
    objectives: np.ndarray


class Runner:
    """Use it in a `with` block."""

    def __init__(self, peer: Peer, case: Case) -> None:
        self._peer, self._case, self._process = peer, case, None
        if peer.compiles:
            # Compiled here, the code is inherited by every later fork.
            with _POOLS.limit(limits=1):
                self._warm_up(1e-6)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *error: object) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None

    def run(self, tol: float | None, threads: int, cap: float) -> Run | None:
        """Time one call and score its answer; return None if it takes longer than `cap`."""
        self._send(tol, threads, False)
        if not self._pipe.poll(cap + 2 * _BRIEF):
            self.__exit__()
            return None
        run = Run(self._receive(), self._receive())
        return run if run.seconds <= cap else None

    def peak_bytes(self, tol: float) -> int:
        self._send(tol, 1, True)
        return self._receive()

    def _send(self, *request: object) -> None:
        if self._process is None:
            context = multiprocessing.get_context("fork")
            self._pipe, other = context.Pipe()
            self._process = context.Process(target=self._serve, args=(other,), daemon=True)
            self._process.start()
            other.close()
            if not self._pipe.poll(_WARM_UP_CAP):
                raise Failure("the warm-up did not end")
            self._receive()
        self._pipe.send(request)

    def _receive(self) -> object:
        try:
            message = self._pipe.recv()
        except EOFError:
            raise Failure("its process died") from None
        if isinstance(message, Failure):
            raise message
        return message

    def _warm_up(self, tol: float | None) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._peer.fit(self._case.miniature or self._case, tol)

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()
        gc.freeze()
        warnings.simplefilter("default" if self._peer is OPTFRAME else "ignore")
        try:
            _POOLS.limit(limits=1)
            self._warm_up(self._peer.loosest and 1e-1)
            pipe.send("ready")
            while True:
                self._answer(pipe, *pipe.recv())
        except EOFError:
            return
        except Exception as error:
            pipe.send(Failure(f"{type(error).__name__}: {error}"))

    def _answer(self, pipe: Connection, tol: float | None, threads: int, traced: bool) -> None:
        _POOLS.limit(limits=threads)
        case, call = self._case, partial(self._peer.fit, self._case, tol)
        if traced:
            return pipe.send(peak_bytes(call))
        seconds, answer = timed(call)
        if seconds < _BRIEF:
            seconds, answer = timed(call)
        pipe.send(seconds)
        with np.errstate(all="ignore"):
            pipe.send(case.objectives([answer] if case.strengths is None else answer))
