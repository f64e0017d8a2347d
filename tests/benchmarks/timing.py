"""The clock that every benchmark uses."""

import time


def best_time(task, repeats=3):
    """Return the least CPU time, in seconds, of several calls of `task`."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return min(times)
