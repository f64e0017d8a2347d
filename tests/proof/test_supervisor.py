"""Every inquiry returns, whatever it does, and leaves no process behind."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from fastrates import check
from fastrates.proof import supervisor

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals, or forks")


class Calls:
    """Stands in for a claim, and makes the worker call a function as it reads the job."""

    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


def reason(claim, seconds=60):
    status, witness, method = supervisor.run(supervisor.Job(claim, (), [], seconds))
    assert (status, witness) == ("undecided", None)
    return method


def script(tmp_path, source):
    (path := tmp_path / "script.py").write_text(textwrap.dedent(source), encoding="utf-8")
    return [sys.executable, "-W", "error", str(path)]


def test_one_endless_multiplication_is_ended_and_the_next_claim_works(monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE", 0.1)
    threads = threading.active_count()
    with ThreadPoolExecutor(1) as pool:
        method = pool.submit(reason, Calls(pow, 9, 9**9), 0.2).result()
    assert method == "the budget of 0.2 seconds of CPU time ran out"
    assert check("x^2 >= 0")
    assert threading.active_count() <= threads + 1


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_BYTES", 3 * 10**8)
    assert "0.3 GB of memory" in reason(Calls(list, range(3 * 10**7)))


def test_a_crash_is_an_answer():
    assert "ended before it had an answer" in reason(Calls(os._exit, 1))


def test_a_crash_gets_another_try(monkeypatch):
    run = supervisor._pool.run

    def crashing_once(job):
        return run(job if job.crashes else replace(job, claim=Calls(os._exit, 1)))

    monkeypatch.setattr(supervisor._pool, "run", crashing_once)
    assert check("x^2 >= 0")


def test_waiting_for_the_processor_spends_no_budget(monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE", 0.1)
    assert "budget" not in reason(Calls(time.sleep, 1), seconds=0.2)


def test_a_stuck_process_is_ended(monkeypatch):
    assert check("x^2 >= 0")
    monkeypatch.setattr(supervisor, "_STALLED_LOOKS", 10)
    assert "no CPU time" in reason(Calls(time.sleep, 600))


def test_a_worker_that_died_while_idle_is_replaced():
    assert check("x^2 >= 0")
    worker = supervisor._pool.idle[-1]
    worker.child.kill()
    worker.child.wait()
    assert check("x^2 >= 0")


def test_one_worker_serves_many_claims_in_steady_memory():
    assert check("x^2 + 1 > x")
    worker = supervisor._pool.idle[-1]
    before = worker.process.memory_info().rss
    assert all(check(f"x^2 + {n} > x") for n in range(2, 60))
    assert supervisor._pool.idle[-1] is worker
    assert worker.process.memory_info().rss < before + 10**8


def test_a_worker_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setattr(supervisor, "_pool", supervisor._Pool())
    monkeypatch.setattr(supervisor, "_START", "import no_such_solver")
    with pytest.raises(RuntimeError, match="no_such_solver"):
        check("x^2 >= 0")


@posix
def test_ctrl_c_ends_the_work():
    assert check("x^2 >= 0")
    worker = supervisor._pool.idle[-1]
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        reason(Calls(pow, 9, 9**9))
    signal.signal(signal.SIGINT, before)
    assert worker.child.poll() is not None


@posix
def test_a_script_runs_once_loads_little_and_may_fork(tmp_path):
    source = """
        import os, sys, warnings
        import sympy as sp
        from fastrates import check

        class Mine(sp.Function):
            pass

        print(check(Mine(sp.Symbol("x")) > 0).method, flush=True)
        print([name for name in ("scipy", "matplotlib") if name in sys.modules], flush=True)
        warnings.filterwarnings("ignore", ".*multi-threaded")
        if os.fork() == 0:
            print(check("x > 0").status)
        else:
            os.wait()
            print(check("x^2 >= 0").status)
    """
    done = subprocess.run(script(tmp_path, source), capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "the checker has no rules for Mine",
        "[]",
        "refuted",
        "proved",
    ]


def test_a_busy_worker_ends_with_its_parent(tmp_path):
    source = """
        import threading, time
        from fastrates import check
        from fastrates.proof import supervisor

        class Sleeps:
            def __reduce__(self):
                return time.sleep, (600,)

        check("x > 0")
        threading.Timer(0.2, print, [supervisor._pool.idle[0].process.pid], {"flush": True}).start()
        supervisor.run(supervisor.Job(Sleeps(), (), [], 600))
    """
    with subprocess.Popen(script(tmp_path, source), stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(600):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    pytest.fail("the worker outlived its parent")
