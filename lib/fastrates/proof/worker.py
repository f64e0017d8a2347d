"""The process in which inquiries run, so that one can always be ended. See ``supervisor``."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
from typing import BinaryIO

from fastrates.proof import wire
from fastrates.proof.core.language import bare
from fastrates.proof.core.points import Undecided
from fastrates.proof.inquiry import Inquiry, Outcome
from fastrates.proof.job import GRACE, Job

# SymPy takes several frames for each of a claim's levels.
_FRAMES = 4000


def work(job: Job) -> Outcome:
    """Decide the claim, or verify that the job's point refutes it."""
    # The last inquiry's z3 context is 17 MB that the collector takes for one small object.
    gc.collect(1)
    try:
        inquiry = Inquiry(job.claim, job.where, job.symbols, job.seconds, job.crashes)
        if job.point is None:
            return inquiry.decide(vacuous=job.vacuous)
        point = {bare(key) if key in job.symbols else key: v for key, v in job.point.items()}
        return inquiry.verify(point)
    except Undecided as reason:
        return "undecided", None, str(reason)
    except Exception as error:  # SymPy and z3 give up with errors of every kind
        return "undecided", None, f"the checker's algebra failed on it ({type(error).__name__})"


def serve() -> None:
    """Answer the jobs on standard input, until it closes."""
    sys.setrecursionlimit(_FRAMES)
    replies = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, jobs), daemon=True).start()
    reply: object = os.getpid()
    while True:
        pickle.dump(wire.dumps(reply), replies)
        replies.flush()
        job = pickle.loads(jobs.get())
        if sys.platform != "win32":
            # An orphan that is deep in one huge multiplication cannot listen. This ends it.
            signal.setitimer(signal.ITIMER_PROF, job.seconds + 3 * GRACE)
        reply = work(job)


def _listen(requests: BinaryIO, jobs: queue.SimpleQueue[bytes]) -> None:
    """Pass on each job, and end the process with its parent, even in the middle of one."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)
