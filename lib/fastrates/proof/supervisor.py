"""Make every inquiry return: run it in another process, and end that if it takes too much.

Neither z3 nor Python's long arithmetic can be interrupted from inside. Processes are kept for the
next claim, and a thread that finds none idle starts its own.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import sympy as sp

from fastrates.proof import wire
from fastrates.proof.job import GRACE, Job

MAX_BYTES = 10**9
MAX_CRASHES = 2
# More threads than this wait their turn, which bounds the memory of all workers together.
MAX_WORKERS = 4
_LOOK_SECONDS = 0.02
# A process that gets no CPU time at all in this many looks, a minute's worth, is stuck.
_STALLED_LOOKS = 3000
_START_SECONDS = 60.0

# Ctrl-C is the parent's to handle. With -c, nothing imports the caller's script again.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    "from fastrates.proof.worker import serve; serve()"
)
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # sets have the same order in every run
    "OPENBLAS_NUM_THREADS": "1",  # no idle thread spends the budget
    # glibc keeps one z3 context's memory for the next, which halves the time of an easy claim.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


class _Stopped(Exception):
    """The worker gave no answer; the message tells the reader why."""


class _Crashed(_Stopped):
    """The worker ended by itself, after this much of its budget."""

    def __init__(self, spent: float) -> None:
        super().__init__("the checker's process ended before it had an answer")
        self.spent = spent


class _Worker:
    def __init__(self) -> None:
        import psutil  # a browser has no processes, and no psutil

        self.psutil = psutil
        path = [*map(str, sys.path), str(Path(__file__).parents[2])]
        self.child: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **_ENVIRONMENT},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.process: Any = None
        self.spent = 0.0

    def run(self, job: Job) -> Any:
        if self.process is None:
            self._greet()
        return self._exchange(wire.dumps(job), job.seconds + GRACE)

    def _greet(self) -> None:
        self.process = self.psutil.Process(self.child.pid)
        try:
            # In a virtual environment on Windows, the child is only a launcher for the worker.
            self.process = self.psutil.Process(self._exchange(None, _START_SECONDS))
        except _Stopped:
            self.child.kill()
            output = self.child.stderr.read().decode(errors="replace")
            raise RuntimeError(f"the checker's process did not start:\n{output}") from None

    def _exchange(self, request: bytes | None, seconds: float) -> Any:
        """Talk on a thread, as pipes have no time limit on Windows, and watch from this one."""
        replies: list[bytes] = []

        def talk() -> None:
            with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
                if request is not None:
                    pickle.dump(request, self.child.stdin)
                    self.child.stdin.flush()
                replies.append(pickle.load(self.child.stdout))

        talker = threading.Thread(target=talk, daemon=True)
        with suppress(self.psutil.NoSuchProcess):
            start = self._cpu_seconds()
            talker.start()
            self._watch(talker, start, seconds)
        if not replies:
            raise _Crashed(self.spent)
        return pickle.loads(replies[0])

    def _watch(self, talker: threading.Thread, start: float, seconds: float) -> None:
        self.spent, stalled = 0.0, 0
        talker.join(_LOOK_SECONDS)
        while talker.is_alive():
            before, self.spent = self.spent, self._cpu_seconds() - start
            stalled = stalled + 1 if self.spent == before else 0
            if self.spent > seconds:
                raise _Stopped(f"the budget of {seconds - GRACE:g} seconds of CPU time ran out")
            if self.process.memory_info().rss > MAX_BYTES:
                raise _Stopped(f"the budget of {MAX_BYTES / 10**9:g} GB of memory ran out")
            if stalled > _STALLED_LOOKS:
                raise _Stopped("the checker's process was given no CPU time for a minute")
            talker.join(_LOOK_SECONDS)

    def _cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system

    def is_fit(self) -> bool:
        """Return whether it is alive, with most of its memory left for the next claim."""
        with suppress(self.psutil.NoSuchProcess):
            return self.child.poll() is None and self.process.memory_info().rss < MAX_BYTES / 3
        return False

    def end(self) -> None:
        if self.process is not None:
            with suppress(self.psutil.NoSuchProcess):
                self.process.kill()
        self.child.kill()
        self.child.wait()
        self.close()

    def close(self) -> None:
        for pipe in (self.child.stdin, self.child.stdout, self.child.stderr):
            with suppress(OSError):
                pipe.close()


class _Pool:
    def __init__(self) -> None:
        self.idle: list[_Worker] = []
        self.turns = threading.Semaphore(MAX_WORKERS)

    def run(self, job: Job) -> Any:
        with self.turns:
            worker = self._take()
            try:
                outcome = worker.run(job)
            except BaseException:
                worker.end()
                raise
            self.idle.append(worker)
            return outcome

    def _take(self) -> _Worker:
        with suppress(IndexError):
            while not (worker := self.idle.pop()).is_fit():
                worker.end()
            return worker
        return _Worker()

    def end(self) -> None:
        while self.idle:
            self.idle.pop().end()

    def disown(self) -> None:
        """In a forked copy of the program, leave the workers to the original."""
        for worker in self.idle:
            worker.child.poll()
            worker.close()
        self.idle, self.turns = [], threading.Semaphore(MAX_WORKERS)


_pool = _Pool()
atexit.register(_pool.end)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.disown)


def run(job: Job) -> tuple[Any, dict[Any, sp.Basic] | None, str]:
    """Return the job's status, witness and method."""
    if sys.platform == "emscripten":
        # This is already a web worker, which the page ends when its time is up.
        from fastrates.proof.worker import work

        return work(job)
    try:
        return _pool.run(job)
    except _Stopped as reason:
        if isinstance(reason, _Crashed) and job.crashes < MAX_CRASHES:
            return run(replace(job, seconds=job.seconds - reason.spent, crashes=job.crashes + 1))
        return "undecided", None, str(reason)
