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


def sizes_row(case, counted, seconds):
    """Report a task's time at a small, a typical and a large size, given in that order."""
    times = {size: 1000 * taken for size, taken in seconds.items()}
    detail = "; ".join(f"{size:,}: {ms:,.1f} ms" for size, ms in times.items())
    _, typical, _ = times.values()
    row = {"case": case, "measured": typical, "unit": "ms", "target": ""}
    return row | {"detail": f"By {counted}, {detail}"}
