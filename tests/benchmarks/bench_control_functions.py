"""CPU time of each public function of `control`: on a small input, the book's, and ten times it.

The measured figure is the time at the book's size. Each time is that of a single call. Problems
are built anew, so that no solution is remembered from an earlier one.
"""

import math
from functools import partial

import numpy as np
from scipy import stats
from timing import best_time, sizes_row

from fastrates import control

DEMAND = stats.gamma(2)
SHOCKS = [stats.norm(0, 0.3)] * 2


def shop():
    return control.Inventory(10, 1, 0.5, 4, 0.95)


def team():
    return control.ServiceAllocation(6, 2.5, 4, [1, 2], 0.9)


def arrivals(components=2):
    scales = np.linspace(0.3, 0.7, components)
    return control.Mixture([[stats.gamma(2, scale=scale)] * 2 for scale in scales])


def own_shop():
    def reward(x, a, w):
        over = np.minimum(x + a, 10) - w
        return -a - np.maximum(0.5 * over, -4 * over)

    return control.Problem(
        lambda x, a, w: (np.minimum(x + a, 10) - w).clip(0), reward, (0, 10), (0, 10), 0.95
    )


def regulator():
    return control.Problem(
        lambda x, a, w: (x / 2 + a + w).clip(-2, 2),
        lambda x, a, w: -(x**2 + a**2).sum(axis=1),
        ([-2, -2], [2, 2]),
        ([-1, -1], [1, 1]),
        0.9,
    )


def side(nodes):
    return math.isqrt(nodes) - 1


def cases():
    """Yield a name, what is counted, its three sizes, and the task as a function of the size."""
    law, line = arrivals(), partial(np.linspace, 0, 6)
    days, work = DEMAND.rvs(10**5, random_state=0), law.sample(10**5, rng=0)
    best, learnt = control.solve(team(), law), control.learn(team(), work[:1000], 36)
    ordering = control.solve(shop(), DEMAND)
    nodes, states, samples = (81, 2401, 24_025), (10, 1000, 10_000), (10, 10**4, 10**5)

    def backlogs(n):
        return np.column_stack([line(n), line(n)[::-1]])

    def tosses(n):
        return np.geomspace(10, 10**12, n).round()

    def margin_mass(n):
        measure = control.occupancy(shop(), ordering, DEMAND, cells=n)
        return control.margin_mass(ordering, measure, line(20))

    def on_grid(function, *policy):
        return lambda n: function(team(), *policy, law, cells=side(n))

    yield "Inventory", "items", (1, 7, 70), lambda n: control.Inventory([10] * n, 1, 1, 4, 0.9)
    yield "ServiceAllocation", "calls", (1, 10, 100), lambda n: [team() for _ in range(n)]
    yield "Problem", "calls", (1, 10, 100), lambda n: [regulator() for _ in range(n)]
    yield "Mixture", "components", (1, 2, 20), arrivals
    yield "Mixture.sample", "draws", samples, law.sample
    yield "solve, inventory", "nodes", states, lambda n: control.solve(shop(), DEMAND, n - 1)
    yield "solve, service", "nodes", (81, 9409, 94_249), on_grid(control.solve)
    yield (
        "solve, own problem",
        "cells",
        (16, 256, 2560),
        lambda n: control.solve(own_shop(), DEMAND, n),
    )
    yield (
        "solve, own problem in the plane",
        "nodes",
        (9, 64, 625),
        lambda n: control.solve(regulator(), SHOCKS, side(n)),
    )
    yield "learn, inventory", "samples", samples, lambda n: control.learn(shop(), days[:n])
    yield "learn, service", "samples", samples, lambda n: control.learn(team(), work[:n])
    yield "learn, own problem", "samples", samples, lambda n: control.learn(own_shop(), days[:n])
    yield "Policy.action", "states", states, lambda n: best.action(backlogs(n))
    yield "Policy.value", "states", states, lambda n: best.value(backlogs(n))
    yield "Policy.q", "states", states, lambda n: best.q(backlogs(n), 1)
    for function in (control.regret, control.evaluate, control.occupancy):
        yield function.__name__, "nodes", nodes, on_grid(function, learnt)
    yield "grid_error", "nodes", (81, 9409, 94_249), on_grid(control.grid_error)
    yield (
        "estimation_error",
        "states",
        (1, 25, 250),
        lambda n: control.estimation_error(learnt, best, states=backlogs(n)),
    )
    yield (
        "growth_exponent",
        "distances",
        (2, 10, 100),
        lambda n: control.growth_exponent(best, 0, np.geomspace(0.01, 0.1, n)),
    )
    yield (
        "growth_coefficient",
        "states",
        states,
        lambda n: control.growth_coefficient(best, backlogs(n)),
    )
    yield "margin_mass", "nodes", states, margin_mass
    yield "shift_modulus", "samples", samples, lambda n: control.shift_modulus(work[:n], [0.1, 0])
    yield "exponent", "points", samples, lambda n: control.exponent(1 + line(n), 1, 1)
    yield (
        "hard_regret",
        "values of theta",
        (1, 200, 2000),
        lambda n: control.hard_regret("plus", line(n) / 60, 1001),
    )
    yield "worst_regret", "sizes", (1, 10, 100), lambda n: control.worst_regret("plus", tosses(n))
    yield "fair_coin_regret", "sizes", (1, 10, 100), lambda n: control.fair_coin_regret(tosses(n))


def measure() -> list[dict]:
    rows = []
    for case, counted, sizes, task in cases():
        task(sizes[0])
        seconds = {size: best_time(partial(task, size), repeats=1) for size in sizes}
        rows.append(sizes_row(case, counted, seconds))
    return rows
