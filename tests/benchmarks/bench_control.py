"""The Bellman solver against QuantEcon's sparse `DiscreteDP`, on the same gridded problem.

Both start from 10,000 observations of the noise, share each among its neighbouring nodes, and
solve with discount 0.95. Their values must agree at every node to 1e-6 relative. Times include
building the problem. `DiscreteDP` gets its sparse state-action form, built without Python loops
over states, the faster of policy iteration and modified policy iteration, and a warm-up that
compiles its Numba code. The gain comes from structure that a general solver cannot assume.

Memory is the peak that `tracemalloc` sees during one solve, NumPy's arrays included.
"""

import itertools
import time
import tracemalloc

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse, stats
from timing import best_time

from fastrates import control

DISCOUNT, OBSERVATIONS = 0.95, 10_000


def arrivals(classes):
    return control.Mixture([[stats.gamma(2, scale=scale)] * classes for scale in (0.3, 0.7)])


def landing_matrix(origins, jumps, cells):
    """Transitions from each origin to clip(origin + jump, 0, cells), all counted in cells."""
    low = np.floor(jumps).astype(int)
    corners = np.array(list(itertools.product((0, 1), repeat=jumps.shape[1])))[:, None]
    shares = np.where(corners, jumps - low, 1 - jumps + low).prod(axis=2).ravel() / len(jumps)
    moves, which = np.unique((low + corners).reshape(len(shares), -1), axis=0, return_inverse=True)
    mass = np.bincount(which.ravel(), shares)
    places = (cells + 1) ** np.arange(jumps.shape[1])[::-1]
    targets = (origins[:, None] + moves).clip(0, cells) @ places
    rows = np.arange(len(origins)).repeat(len(moves))
    shape = (len(origins), (cells + 1) ** jumps.shape[1])
    return sparse.csr_matrix((np.tile(mass, len(origins)), (rows, targets.ravel())), shape)


def peer_inventory(demand, cells):
    step, stock = 10 / cells, np.arange(cells + 1)
    moves = landing_matrix(stock[:, None], -demand[:, None] / step, cells)
    leftover = moves @ stock * step
    cost = 0.5 * leftover + 4 * (demand.mean() - stock * step + leftover)
    state, level = np.triu_indices(cells + 1)
    return DiscreteDP(-(level - state) * step - cost[level], moves[level], DISCOUNT, state, level)


def peer_service(work, cells):
    step = 6 / cells
    most = round(2.4 / step)
    axis = np.arange(-most, cells + 1)
    net, states, actions = (
        np.array(list(itertools.product(points, repeat=2)))
        for points in (axis, range(cells + 1), range(most + 1))
    )
    actions = actions[actions.sum(axis=1) <= most]
    squares = [(np.maximum(axis[:, None] * step + w, 0) ** 2).mean(axis=1) for w in work.T]
    holding = np.add.outer(squares[0], 2 * squares[1]).ravel()
    state, action = np.divmod(np.arange(len(states) * len(actions)), len(actions))
    after = (states[state] - actions[action] + most) @ [len(axis), 1]
    reward = -4 * step * actions.sum(axis=1)[action] - holding[after]
    return DiscreteDP(
        reward, landing_matrix(net, work / step, cells)[after], DISCOUNT, state, action
    )


def timed(task, *arguments, **options):
    start = time.process_time()
    return task(*arguments, **options), time.process_time() - start


def compare(case, target, problem, peer, samples, cells, repeats):
    values, theirs = control.solve(problem, samples, cells).node_values, np.inf
    ours = best_time(lambda: control.solve(problem, samples, cells), repeats=20)
    for _ in range(repeats):
        model, building = timed(peer, samples, cells)
        for method in ("policy_iteration", "modified_policy_iteration"):
            result, solving = timed(model.solve, method, epsilon=1e-5)
            np.testing.assert_allclose(values, result.v, rtol=1e-6)
            theirs = min(theirs, building + solving)
        del model, result
    detail = f"{1000 * ours:.1f} ms against {1000 * theirs:,.0f} ms"
    return row(f"{case}, against DiscreteDP", theirs / ours, "times faster", target, detail)


def row(case, measured, unit, target, detail):
    return {"case": case, "measured": measured, "unit": unit, "target": target, "detail": detail}


def measure() -> list[dict]:
    demand = stats.gamma(2).rvs(OBSERVATIONS, random_state=0)
    work = arrivals(2).sample(OBSERVATIONS, rng=0)
    for method in ("policy_iteration", "modified_policy_iteration"):
        peer_inventory(demand, 10).solve(method)
    shop = control.Inventory(10, 1, 0.5, 4, DISCOUNT)
    server = control.ServiceAllocation(6, 2.4, 4, [1, 2], DISCOUNT)
    rows = [
        compare("Inventory on 201 points", ">= 15", shop, peer_inventory, demand, 200, 5),
        compare("Inventory on 1001 points", ">= 1000", shop, peer_inventory, demand, 1000, 1),
        compare("Service allocation on 41 x 41", ">= 50", server, peer_service, work, 40, 2),
    ]

    three, law = control.ServiceAllocation(6, 3.75, 4, [1, 2, 3], DISCOUNT), arrivals(3)
    seconds = best_time(lambda: control.solve(three, law, 32), repeats=2)
    tracemalloc.start()
    policy = control.solve(three, law, 32)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    case, detail = "Three classes on 33 x 33 x 33", f"Bellman error {policy.bellman_error:.0e}"
    return [
        *rows,
        row(f"{case}, time", seconds, "s", "<= 10", detail),
        row(f"{case}, memory", megabytes, "MB", "<= 300", detail),
    ]
