"""How often the 95% interval of `fit_rate` covers the slope that unlimited runs would give.

Each case is a pool of runs, whose own slope is the truth. Each trial fits a resample of the pool.
"""

import numpy as np
from scipy import stats

from fastrates import fit_rate, trade

SIZES = 2 ** np.arange(4, 10)
POOL, TRIALS, RUNS = 3000, 300, (3, 10, 100)


def regrets(learner, noise):
    market = trade.Market(lambda x: x[:, 0], lambda rng, n: rng.random((n, 1)), noise)
    return trade.simulate(market, learner, SIZES[-1], POOL, rounds=SIZES).regret


def squared_errors(law, rng):
    draws = law.rvs((POOL, SIZES[-1]), random_state=rng) - law.mean()
    return (draws.cumsum(axis=1)[:, SIZES - 1] / SIZES) ** 2


def cases(rng):
    gaussian = regrets(trade.LeastSquares(), stats.norm())
    student = regrets(trade.LeastSquares(), stats.t(1.5))
    skewed = regrets(trade.MedianOfMeans(), stats.pareto(1.5, loc=-3))
    light, heavy = (squared_errors(law, rng) for law in (stats.expon(), stats.t(3)))
    return [
        ("regret, least squares, Gaussian noise", gaussian, np.mean),
        ("regret, least squares, Student 1.5", student, np.mean),
        ("regret, least squares, Student 1.5, median run", student, np.median),
        ("regret, median of means, Pareto 1.5", skewed, np.mean),
        ("squared error of a mean, exponential data", light, np.mean),
        ("squared error of a mean, Student 3 (infinite variance)", heavy, np.mean),
        ("squared error of a mean, Student 3, median run", heavy, np.median),
    ]


def coverage(pool, statistic, runs, rng):
    truth = fit_rate(SIZES, statistic(pool, axis=0)).slope
    fits = (fit_rate(SIZES, rng.choice(pool, runs), statistic=statistic) for _ in range(TRIALS))
    return 100 * np.mean([fit.interval[0] <= truth <= fit.interval[1] for fit in fits])


def measure():
    rng, rows = np.random.default_rng(0), []
    for name, pool, statistic in cases(rng):
        shares = {runs: coverage(pool, statistic, runs, rng) for runs in RUNS}
        detail = "; ".join(f"{runs} runs: {share:.0f}%" for runs, share in shares.items())
        row = {"case": name, "measured": min(shares.values()), "unit": "%", "target": ">= 90"}
        rows.append(row | {"detail": detail})
    return rows
