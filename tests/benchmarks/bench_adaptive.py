"""The broker with no tuning against Theorem 2's algorithm, and its fit against scikit-learn's.

Regret: both learners meet the same traders for 65,535 rounds, and each row is the ratio of their
mean regrets, with a 95% interval from resampling pairs of runs. Theorem 2's algorithm is told the
true coefficient norm and noise norm, at a moment order 0.1 below the tail index and at most 2.
Least squares, in the details, has all earlier rounds and refits as often as `Adaptive` does.
The constants of `Adaptive` were chosen on the eight panel markets. The held-out markets did not
set them, but two of its rules were written with those markets known. The blind markets were listed
once the method was fixed, and none was dropped.

Speed: one-thread CPU time, best of three. `HuberRegressor` also estimates a scale. The first two
rows hand its final threshold to `huber_fit`, so that the answers can be compared. The third times
all of `Adaptive.fit` (scale, fit and correction) against it on the same valuations.
"""

import numpy as np
from rivals import centred, noise_and_norm, norm
from scipy import stats
from sklearn.linear_model import HuberRegressor
from timing import best_time

from fastrates import trade
from fastrates.trade import Adaptive, huber_fit

HORIZON = 2**16 - 1


class PooledSquares(trade.LeastSquares):
    pooled, next_epoch = True, Adaptive.next_epoch


def case(dimension, law, order=2, *, left=False, scale=None, other=None):
    """A market with x = (1, U, ..., U) / sqrt(d) and |phi| = 1, and the paper's learner for it."""
    root = np.sqrt(dimension)

    def contexts(rng, n):
        return np.c_[np.ones(n), rng.random((n, dimension - 1))] / root

    noise, size = noise_and_norm(law, order, left, scale, lambda x: root * x[:, 1])
    size = size if other is None else max(size, norm(other, order))
    market = trade.Market(lambda x: x.sum(axis=1) / root, contexts, noise, other)
    return market, trade.TruncatedLinear(order, size, 1)


def spike(chance):
    return trade.Bumps([0, (2 * chance) ** (-2 / 3)], [1 - chance, chance]).centred()


def panel():
    laws = {
        "Student 1.5": (stats.t(1.5), 1.4),
        "Student 1.8": (stats.t(1.8), 1.7),
        "Pareto 1.5": (centred(stats.pareto, 1.5), 1.4),
        "Gaussian": (stats.norm(), 2),
    }
    return {f"{name}, d = {d}": case(d, *law) for d in (1, 5) for name, law in laws.items()}


def flipping():
    """Bumps in the proportions of a Pareto tail, skewed right if x > 1/2 and left otherwise."""
    sizes = 2.0 ** np.arange(16)
    law = trade.Bumps(sizes, sizes**-1.8 / np.sum(sizes**-1.8), width=2).centred()
    market, paper = case(2, law, 1.7)

    def noise(x):
        signs = np.sign(x[:, 1:] - x[:, :1] / 2)
        return trade.Bumps(signs * law.centres, law.weights, law.width)

    return trade.Market(market.value, market.contexts, noise), paper


def steep():
    law, slopes = stats.t(2.5), np.array([30, -20, 10])
    market = trade.Market(lambda x: x @ slopes, lambda rng, n: rng.random((n, 3)) / 3**0.5, law)
    return market, trade.TruncatedLinear(2, norm(law, 2), np.linalg.norm(slopes))


def held_out():
    ties = np.repeat([0.0, 1, 3, 20], [80, 12, 7, 1])
    return {
        "Pareto 1.3, skewed left, d = 1": case(1, centred(stats.pareto, 1.3), 1.2, left=True),
        "Pareto 2.5, d = 3": case(3, centred(stats.pareto, 2.5)),
        "lognormal 1.5, d = 3": case(3, centred(stats.lognorm, 1.5)),
        "Weibull 0.5, skewed left, d = 1": case(1, centred(stats.weibull_min, 0.5), left=True),
        "Pareto 1.7, skewed left, scale by context, d = 3": case(
            3, centred(stats.pareto, 1.7), 1.6, left=True, scale=lambda u: 0.2 + 2 * u
        ),
        "skew that flips with the context, d = 2": flipping(),
        "a spike once in 1,000, d = 1": case(1, spike(1e-3), 1.5),
        "a spike once in 10,000, d = 1": case(1, spike(1e-4), 1.5),
        "uniform, d = 3": case(3, stats.uniform(-1, 2)),
        "four values, 80% tied, d = 2": case(2, ties - ties.mean()),
        "Student 1.2, d = 10": case(10, stats.t(1.2), 1.1),
        "exponential against Student 2.5, d = 2": case(2, stats.expon(-1), other=stats.t(2.5)),
        "steep slopes, no constant column, d = 3": steep(),
    }


def blind():
    return {
        "Frechet 1.6, d = 2": case(2, centred(stats.invweibull, 1.6), 1.5),
        "log-logistic 1.4, skewed left, d = 4": case(4, centred(stats.fisk, 1.4), 1.3, left=True),
        "inverse gamma 1.8, d = 1": case(1, centred(stats.invgamma, 1.8), 1.7),
        "gamma 0.3, skewed left, d = 1": case(1, centred(stats.gamma, 0.3), left=True),
        "Laplace, d = 8": case(8, stats.laplace()),
        "Student 1.6, scale by context, d = 2": case(
            2, stats.t(1.6), 1.5, scale=lambda u: np.exp(4 * u - 2)
        ),
        "Lomax 1.9, scale by context, d = 5": case(
            5, centred(stats.lomax, 1.9), 1.8, scale=lambda u: 0.1 + 3 * u**2
        ),
        "two unequal camps, d = 2": case(2, trade.Bumps([0, 6], [0.7, 0.3]).centred()),
    }


def compare(name, market, paper, runs):
    theirs, ours, squares = (
        trade.simulate(market, learner, HORIZON, runs, rng=1).regret[:, -1]
        for learner in (paper, Adaptive(), PooledSquares())
    )
    picks = np.random.default_rng(0).integers(runs, size=(2000, runs))
    low, high = np.quantile(theirs[picks].mean(axis=1) / ours[picks].mean(axis=1), [0.025, 0.975])
    return {
        "case": name,
        "measured": theirs.mean() / ours.mean(),
        "unit": "times less regret",
        "target": ">= 1",
        "detail": f"{theirs.mean():.1f} against {ours.mean():.1f}; ratio {low:.2f} to {high:.2f}; "
        f"{runs} runs; least squares {squares.mean():.1f}",
    }


def regret_rows():
    # Pareto noise at d = 1 is the closest case, and the noisiest.
    rows = [
        compare(f"Panel: {name}", *pair, 300 if name == "Pareto 1.5, d = 1" else 60)
        for name, pair in panel().items()
    ]
    rows.append(
        {
            "case": "Panel: geometric mean",
            "measured": stats.gmean([row["measured"] for row in rows]),
            "unit": "times less regret",
            "target": ">= 5",
            "detail": f"smallest ratio {min(row['measured'] for row in rows):.2f}",
        }
    )
    for group, markets in [("Held out", held_out()), ("Blind", blind())]:
        rows += [compare(f"{group}: {name}", *pair, 30) for name, pair in markets.items()]
    return rows


def race(name, ours, contexts, responses):
    """Time `ours(peer)` against the peer's fit, and return the row with both answers."""
    peer = HuberRegressor(epsilon=1.345, alpha=0, fit_intercept=False)
    slow = best_time(lambda: peer.fit(contexts, responses))
    fast = best_time(lambda: ours(peer))
    row = {
        "case": name,
        "measured": slow / fast,
        "unit": "times faster than scikit-learn",
        "target": ">= 5",
        "detail": f"{1000 * fast:.0f} ms against {1000 * slow:.0f} ms",
    }
    return row, ours(peer), peer.coef_


def speed_rows():
    market, _ = case(5, stats.t(1.5), 1.4)
    rows = []
    for power in (16, 20):
        x, y, _ = market.sample(2**power)
        row, ours, theirs = race(
            f"Huber fit, 2^{power} rows, d = 5",
            lambda peer, x=x, y=y: huber_fit(x, y, peer.epsilon * peer.scale_),
            x,
            y,
        )
        assert np.allclose(ours, theirs, atol=1e-3)
        rows.append(row)
    x, first, second = market.sample(2**16)
    row, rule, theirs = race(
        "Whole adaptive fit, 2^16 rounds, d = 5",
        lambda _: Adaptive().fit(trade.History(x, first, second, HORIZON)),
        np.r_[x, x],
        np.r_[first, second],
    )
    # The two choose different thresholds, so they agree only up to sampling error.
    assert np.allclose(rule(x), x @ theirs, atol=0.05)
    return [*rows, row]


def measure():
    return speed_rows() + regret_rows()
