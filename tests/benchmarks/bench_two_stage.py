"""The two-stage learner against Theorem 3's algorithm, when the noise ignores the context.

The market is m(x) = x on [0, 1] with p = 1.5, where the exponents are 1/3 and 1/2. The noise has a
spike of probability 1/T, 8/T, T^(-3/4) or 8 T^(-3/4). A slope is fitted to the worst mean regret
over these four laws, for T from 2^16 to 2^22. Times are one-thread CPU time, best of three.
"""

import numpy as np
from timing import best_time

from fastrates import fit_rate, trade

HORIZONS = 4 ** np.arange(8, 12)


def market(weight, dimension=1):
    noise = trade.Bumps([0, (2 * weight) ** (-1 / 1.5)], [1 - weight, weight]).centred()
    return trade.Market(lambda x: x[:, 0], lambda rng, n: rng.random((n, dimension)), noise)


def worst_regret(learner, horizon, runs, rng):
    weights = [count / horizon**power for power in (1, 0.75) for count in (1, 8)]
    results = [trade.simulate(market(q), learner, horizon - 1, runs, rng=rng) for q in weights]
    return max((result.regret[:, -1] for result in results), key=np.mean)


def slope_row(name, learner, runs, target):
    rng = np.random.default_rng(0)
    fit = fit_rate(HORIZONS, np.transpose([worst_regret(learner, t, runs, rng) for t in HORIZONS]))
    return {
        "case": f"{name}: worst-case regret",
        "measured": fit.slope,
        "unit": "slope",
        "target": target,
        "detail": f"95% interval {fit.interval[0]:.2f} to {fit.interval[1]:.2f}; {runs} runs; "
        f"regret {fit.values[-1]:,.0f} at the longest horizon",
    }


def time_row(dimension):
    def seconds(learner):
        return best_time(lambda: trade.simulate(market(1e-3, dimension), learner, 2**20 - 1, 1))

    ours, theirs = seconds(trade.TwoStage(1.5, 1)), seconds(trade.TruncatedCells(1.5, 1, 1))
    return {
        "case": f"two stages: 2^20 rounds, d = {dimension}",
        "measured": ours / theirs,
        "unit": "times the time of Theorem 3's algorithm",
        "target": "",
        "detail": f"{ours:.2f} s against {theirs:.2f} s",
    }


def measure():
    return [
        slope_row("Theorem 3's algorithm", trade.TruncatedCells(1.5, 1, 1), 3, ">= 0.45"),
        slope_row("two stages", trade.TwoStage(1.5, 1), 30, "<= 0.383"),
        time_row(1),
        time_row(8),
    ]
