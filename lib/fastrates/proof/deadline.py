"""Stop the calling thread's Python code when its time is up, on any thread and any platform."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfTime(BaseException):
    """Not an Exception, so that SymPy's own handlers let it through."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise OutOfTime inside the block after this long, and again until the block ends."""
    target, finished = ctypes.c_ulong(threading.get_ident()), threading.Event()
    interrupt, lock = ctypes.pythonapi.PyThreadState_SetAsyncExc, threading.Lock()

    def watch() -> None:
        wait = seconds
        while not finished.wait(wait):
            with lock:
                if not running:
                    return
                interrupt(target, ctypes.py_object(OutOfTime))
            wait = 0.5

    running, watcher = True, threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        running = False  # a plain assignment, which no interruption can cut short
        with lock:
            finished.set()
        watcher.join()
