"""A reader's own problem: against QuantEcon's `DiscreteDP`, and on the panel of known answers.

Both solvers get a regulator whose value at 0 Riccati's equation gives. `DiscreteDP` gets its
sparse state-action form, built without Python loops over states: an even grid, actions that are
whole numbers of cells, and the exact normal probability of each cell out to four deviations. It
gets the faster of its two policy iterations, and a warm-up for Numba. On the line it is timed on
the coarsest grid of a ladder that is within 0.1%. In the plane no grid that fits in 4 GB is, so
it is timed on one that nearly fills them. Times include building the problem and reading the law.
"""

import resource
import runpy
import time
from pathlib import Path

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse, stats
from timing import best_time

from fastrates import control

KNOWN = runpy.run_path(str(Path(__file__).parents[1] / "control" / "panel.py"))
LINE = (1, 1, 1, 0.95, 30, 10)
WIDE_LINE = (1, 1, 1, 0.95, 100, 10)
PLANE = ([[1, 0.5], [0, 1]], [[0], [1]], 0.2, 0.9, 5, 5)
ACCURACY, PLANE_CELLS = 0.001, 106
SECONDS = {1: 0.5, 2: 3, 3: 20}


def landing(means, axis, deviation):
    """For each mean, the probabilities of the nodes nearest to mean + noise."""
    step = axis[1] - axis[0]
    edges = np.concatenate([[-np.inf], axis[:-1] + step / 2, [np.inf]])
    table = np.diff(stats.norm.cdf(edges, means[:, None], deviation))
    table[np.abs(axis - means.clip(axis[0], axis[-1])[:, None]) > 4 * deviation + step / 2] = 0
    return sparse.csr_matrix(table / table.sum(axis=1, keepdims=True))


def peer(cells, drift, push, deviation, discount, box, reach):
    drift, push = np.atleast_2d(drift, push)
    axis, step = np.linspace(-box, box, cells + 1), 2 * box / cells
    states = np.stack(np.meshgrid(*[axis] * len(drift), indexing="ij"), -1).reshape(-1, len(drift))
    actions = step * np.arange(-int(reach / step), int(reach / step) + 1)
    state, action = np.divmod(np.arange(len(states) * len(actions)), len(actions))
    moves, rows = sparse.csr_matrix([[1.0]]), 0
    for means in (states[state] @ drift.T + np.outer(actions[action], push)).T:
        halves, which = np.unique(np.rint(2 * means / step), return_inverse=True)
        moves = sparse.kron(moves, landing(halves * step / 2, axis, deviation), format="csr")
        rows = rows * len(halves) + which
    reward = -(states**2).sum(axis=1)[state] - actions[action] ** 2
    return DiscreteDP(reward, moves[rows], discount, state, action)


def peer_result(cells, setting):
    """The value at 0, and the seconds to build and to solve by the faster method."""
    start = time.process_time()
    model = peer(cells, *setting)
    building, times = time.process_time() - start, []
    for method in ("policy_iteration", "modified_policy_iteration"):
        start = time.process_time()
        values = model.solve(method, epsilon=1e-4).v
        times.append(time.process_time() - start)
    return values[len(values) // 2], building + min(times)


def compare(name, setting, ladder, target):
    truth = KNOWN["regulator"](*setting)[2](0)
    for cells in ladder:
        found, theirs = peer_result(cells, setting)
        if (missed := abs(found / truth - 1)) <= ACCURACY:
            break

    def solve():
        problem, noise, _ = KNOWN["regulator"](*setting)
        return control.solve(problem, noise, tolerance=max(missed, ACCURACY)).value(0)

    ours, error = best_time(solve, repeats=5), abs(solve() / truth - 1)
    assert error <= ACCURACY, error
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    detail = (
        f"{1000 * ours:.0f} ms with error {error:.0e}, against {theirs:.2f} s with error "
        f"{missed:.1e} on {cells} cells an axis; peak {gigabytes:.1f} GB"
    )
    return row(
        f"Regulator {name}, against DiscreteDP", theirs / ours, "times faster", target, detail
    )


def row(case, measured, unit, target, detail):
    return {"case": case, "measured": measured, "unit": unit, "target": target, "detail": detail}


def panel(title, cases):
    for name, case in cases.items():
        start = time.process_time()
        try:
            error = np.abs(np.divide(*case.run()) - 1).max()
            verdict = "within" if error <= case.tolerance else "**outside**"
            detail = f"relative error {error:.0e}, {verdict} {case.tolerance:g}"
        except control.AccuracyError:
            detail = "**refused**"
        seconds = time.process_time() - start
        yield row(f"{title}: {name}", seconds, "s", f"<= {SECONDS[case.dimension]}", detail)


def measure() -> list[dict]:
    peer_result(20, LINE)
    return [
        compare("on a line, box 30", LINE, range(400, 1600, 50), ">= 10"),
        compare("on a line, box 100", WIDE_LINE, range(1800, 4000, 150), ">= 10"),
        compare("in the plane", PLANE, [PLANE_CELLS], ">= 100"),
        *panel("Panel", KNOWN["PANEL"]),
        *panel("Blind", KNOWN["BLIND"]),
    ]
