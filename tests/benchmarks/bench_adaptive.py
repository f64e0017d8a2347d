"""The broker for linear markets against Theorem 2's algorithm, least squares and scikit-learn.

Regret: all learners meet the same traders for 16,383 rounds. Theorem 2's algorithm is told the true
coefficient norm and noise norm, at a moment order 0.1 below the tail index and at most 2. Least
squares and `HuberRegressor`, at its defaults, have both valuations of all earlier rounds, and refit
when `Adaptive` does. Intervals are 95%, from resampling pairs of runs. The method was developed on
the tuning markets. The blind markets were listed once it was fixed, and none was dropped.

Speed: one-thread CPU time, best of three. `HuberRegressor` also estimates a scale. The first two
rows hand its final threshold to `huber_fit`, so that the answers can be compared. The third times
all of `Adaptive.fit` (scale, fit and correction) against it on the same valuations.
"""

import numpy as np
from rivals import Peer, centred, final_regrets, huber, mean_row, noise_and_norm, norm, ratio
from scipy import stats
from sklearn.linear_model import HuberRegressor
from timing import best_time

from fastrates import trade
from fastrates.trade import Adaptive, huber_fit

HORIZON = 2**14 - 1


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


def incomes():
    """Two lognormal columns, scaled so that all but one context in 10,000 is in the unit ball."""
    law, slopes = stats.t(2.2), np.array([20, 40, -20])

    def contexts(rng, n):
        return np.c_[np.full(n, 10), rng.lognormal(size=(n, 2))] / 50

    market = trade.Market(lambda x: x @ slopes, contexts, law)
    return market, trade.TruncatedLinear(2, norm(law, 2), np.linalg.norm(slopes))


def tuning():
    laws = {
        "Student 1.5": (stats.t(1.5), 1.4),
        "Student 1.8": (stats.t(1.8), 1.7),
        "Pareto 1.5": (centred(stats.pareto, 1.5), 1.4),
        "Gaussian": (stats.norm(), 2),
    }
    jumps = trade.Bumps([-25, 0, 25], [0.01, 0.98, 0.01], width=2)
    windfalls = trade.Bumps([0, 40], [0.995, 0.005], width=2).centred()
    lopsided = trade.Bumps([-25, 0, 25], [0.005, 0.98, 0.015], width=2).centred()
    ties = np.repeat([0.0, 1, 3, 20], [80, 12, 7, 1])
    return {f"{name}, d = {d}": case(d, *law) for d in (1, 5) for name, law in laws.items()} | {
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
        "Student 1.3, d = 3": case(3, stats.t(1.3), 1.2),
        "Laplace, d = 1": case(1, stats.laplace()),
        "exponential, d = 1": case(1, stats.expon(-1)),
        "Student 4, d = 2": case(2, stats.t(4)),
        "Gumbel, d = 1": case(1, centred(stats.gumbel_r)),
        "gamma 30, d = 1": case(1, centred(stats.gamma, 30, scale=0.2)),
        "lognormal 0.3, d = 2": case(2, centred(stats.lognorm, 0.3, scale=3)),
        "uniform, d = 1": case(1, stats.uniform(-1, 2)),
        "inverse gamma 4, d = 1": case(1, centred(stats.invgamma, 4, scale=4)),
        "Student 1.4, d = 1": case(1, stats.t(1.4), 1.3),
        "Student 1.15, d = 4": case(4, stats.t(1.15), 1.05),
        "Student 2.1, scale by context, d = 3": case(3, stats.t(2.1), scale=lambda u: 0.3 + 3 * u),
        "Student 2.2, lognormal contexts, d = 3": incomes(),
        "Student 1.7 against Gaussian, d = 2": case(2, stats.t(1.7), 1.6, other=stats.norm()),
        "logistic, d = 12": case(12, stats.logistic()),
        "triangular, d = 2": case(2, stats.triang(0.5, -2, 4)),
        "jumps either way, d = 2": case(2, jumps),
        "a windfall once in 200, d = 3": case(3, windfalls),
        "Rayleigh, d = 1": case(1, centred(stats.rayleigh)),
        "chi-square 1, d = 1": case(1, centred(stats.chi2, 1)),
        "lognormal 1.2, skewed left, d = 2": case(2, centred(stats.lognorm, 1.2), left=True),
        "Lomax 1.45, d = 6": case(6, centred(stats.lomax, 1.45), 1.35),
        "Frechet 2.2, scale by context, d = 2": case(
            2, centred(stats.invweibull, 2.2), scale=lambda u: 2.2 - 2 * u
        ),
        "lopsided jumps, d = 1": case(1, lopsided),
    }


def blind():
    shocks = trade.Bumps([-60, -10, 0, 10, 60], [0.002, 0.02, 0.956, 0.02, 0.002], width=3)
    defaults = trade.Bumps([0, -15], [0.98, 0.02], width=1.5).centred()
    return {
        "Student 1.6, d = 1": case(1, stats.t(1.6), 1.5),
        "Student 1.25, d = 2": case(2, stats.t(1.25), 1.15),
        "Student 1.45, scale by context, d = 4": case(
            4, stats.t(1.45), 1.35, scale=lambda u: 0.5 + 2 * u**2
        ),
        "Student 3 against Laplace, d = 6": case(6, stats.t(3), other=stats.laplace()),
        "hyperbolic secant, d = 1": case(1, stats.hypsecant()),
        "semicircle, d = 4": case(4, stats.semicircular(0, 2)),
        "shocks of two sizes, d = 3": case(3, shocks),
        "a default once in 50, d = 2": case(2, defaults),
        "asymmetric Laplace, d = 2": case(2, centred(stats.laplace_asymmetric, 1.3)),
        "half-normal, d = 1": case(1, centred(stats.halfnorm, scale=2)),
        "inverse Gaussian 2, d = 1": case(1, centred(stats.invgauss, 2)),
        "log-logistic 2.3, skewed left, d = 3": case(3, centred(stats.fisk, 2.3), left=True),
        "Pareto 1.35, d = 9": case(9, centred(stats.pareto, 1.35), 1.25),
        "lognormal 0.9, scale by context, d = 2": case(
            2, centred(stats.lognorm, 0.9), scale=lambda u: 0.4 + 1.5 * u
        ),
    }


def regrets(market, paper, runs):
    learners = {
        "Adaptive": Adaptive(),
        "Theorem 2": paper,
        "least squares": trade.PooledSquares(),
        "Huber": Peer(Adaptive(), huber),
    }
    return final_regrets(market, learners, HORIZON, runs)


def market_row(name, found):
    best = min(found["least squares"], found["Huber"], key=np.mean)
    measured, low, high = ratio(found["Adaptive"], best)
    means = "; ".join(f"{learner} {runs.mean():,.1f}" for learner, runs in found.items())
    return {
        "case": name,
        "measured": measured,
        "unit": "times the better peer's regret",
        "target": "<= 1.3",
        "detail": f"{low:.2f} to {high:.2f}; {len(best)} runs; {means}",
    }


def regret_rows():
    found = {name: regrets(*pair, 40) for name, pair in blind().items()}
    tuned = tuning()
    hardest = ["Student 1.3, d = 3", "jumps either way, d = 2", "lopsided jumps, d = 1"]
    return [
        *(market_row(f"Blind: {name}", each) for name, each in found.items()),
        *(
            mean_row("Blind", found.values(), "Adaptive", rival)
            for rival in ("Theorem 2", "least squares", "Huber")
        ),
        *(market_row(f"Tuning: {name}", regrets(*tuned[name], 40)) for name in hardest),
    ]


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
