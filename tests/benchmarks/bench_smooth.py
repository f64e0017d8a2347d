"""The broker for smooth markets against Theorem 3's algorithm and scikit-learn.

All learners meet the same traders for 16,383 rounds. Theorem 3's algorithm is told the true noise
norm, bound and smoothness, at a moment order 0.1 below the tail index and at most 2. The peers have
both valuations of all earlier rounds, and refit when `AdaptiveSmooth` does: the sqrt(n) nearest
rounds, and `HistGradientBoostingRegressor` with early stopping. Intervals are 95%, from resampling
pairs of runs. The method was developed on the tuning markets, and on a dozen more with peaks, jumps
and uneven contexts. The blind markets played no part in that, and none was dropped.
"""

import numpy as np
from rivals import (
    Peer,
    boosting,
    centred,
    final_regrets,
    mean_row,
    neighbours,
    noise_and_norm,
    ratio,
)
from scipy import stats
from timing import best_time

from fastrates import trade

HORIZON = 2**14 - 1


def case(dimension, value, law, order=2, *, smoothness=1, left=False, scale=None, contexts=None):
    """A market on the unit cube, and Theorem 3's algorithm told its true constants."""
    contexts = contexts or (lambda rng, n: rng.random((n, dimension)))
    noise, size = noise_and_norm(law, order, left, scale, lambda x: x[:, 0])
    market = trade.Market(lambda x: value(*x.T), contexts, noise)
    bound = np.abs(market.value(np.random.default_rng(0).random((10**5, dimension)))).max()
    return market, trade.TruncatedCells(order, size, bound, smoothness)


def correlated(dimension, correlation):
    """Uniform coordinates, which in three rounds out of four share a Gaussian factor."""

    def contexts(rng, n):
        shared = correlation * (rng.random((n, 1)) < 0.75)
        common, own = rng.standard_normal((n, 1)), rng.standard_normal((n, dimension))
        return stats.norm.cdf(np.sqrt(shared) * common + np.sqrt(1 - shared) * own)

    return contexts


def tuning():
    sin, pi, normal = np.sin, np.pi, stats.norm()
    student, pareto = stats.t(1.5), centred(stats.pareto, 1.8)
    return {
        "sine, Student 1.5, d = 1": case(1, lambda a: sin(2 * pi * a), student, 1.4),
        "cusp, Gaussian, d = 1": case(1, lambda a: 2 * abs(a - 0.4) ** 0.5, normal, smoothness=0.5),
        "line, Pareto 1.8, d = 1": case(1, lambda a: 2 * a - 1, pareto, 1.7),
        "kink, lognormal with a scale by context, d = 1": case(
            1, lambda a: 3 * abs(a - 0.6), centred(stats.lognorm, 1), scale=lambda u: 0.2 + u**2
        ),
        "kink plus square, Pareto 1.8, d = 2": case(
            2, lambda a, b: 2 * abs(a - 0.5) + b**2, pareto, 1.7
        ),
        "bump, Gaussian, d = 2": case(
            2, lambda a, b: 2 * np.exp(-12 * ((a - 0.4) ** 2 + (b - 0.6) ** 2)), stats.norm(0, 0.5)
        ),
        "diagonal kink, Student 1.5, d = 2": case(2, lambda a, b: 3 * abs(a - b), student, 1.4),
        "plane, Student 2.5, correlated, d = 2": case(
            2, lambda a, b: 2 * a - b, stats.t(2.5), contexts=correlated(2, 0.7)
        ),
        "wave, Student 1.8, d = 3": case(
            3, lambda a, b, c: sin(pi * (a + b)) + c, stats.t(1.8), 1.7
        ),
        "maximum, exponential, d = 3": case(
            3, lambda *x: 3 * np.max(x, axis=0) - 2, stats.expon(-0.5, 0.5)
        ),
        "plane, uniform, d = 3": case(3, lambda a, b, c: a + b - 2 * c, stats.uniform(-1, 2)),
        "product, Pareto 1.6 skewed left, correlated, d = 3": case(
            3,
            lambda a, b, c: 4 * a * b * c,
            centred(stats.pareto, 1.6, scale=0.5),
            1.5,
            left=True,
            contexts=correlated(3, 0.5),
        ),
        "Friedman's function, Gaussian, d = 4": case(
            4, lambda a, b, c, d: 2 * sin(pi * a * b) + 4 * (c - 0.5) ** 2 + 2 * d - 2, normal
        ),
        "cone, Student 1.5, d = 4": case(
            4,
            lambda *x: 3 * np.linalg.norm(np.array(x) - 0.5, axis=0) - 1.5,
            stats.t(1.5, scale=0.5),
            1.4,
        ),
        "plane, gamma 0.5, d = 4": case(
            4, lambda a, b, c, d: a - b + c - d, centred(stats.gamma, 0.5)
        ),
    }


def blind():
    cos, exp, pi = np.cos, np.exp, np.pi
    return {
        "chirp, Student 1.7, d = 1": case(1, lambda a: cos(14 * a**2), stats.t(1.7), 1.6),
        "saw teeth, Laplace, d = 1": case(
            1, lambda a: 3 * abs(3 * a % 1 - 0.5) - 0.75, stats.laplace(0, 0.5)
        ),
        "cube root, Frechet 1.7, d = 1": case(
            1, lambda a: np.cbrt(a - 0.7), centred(stats.invweibull, 1.7), 1.6, smoothness=1 / 3
        ),
        "line, Student 1.3, d = 1": case(1, lambda a: 1 - 3 * a, stats.t(1.3), 1.2),
        "two hills, Student 2.2, d = 2": case(
            2,
            lambda a, b: (
                2 * exp(-20 * ((a - 0.25) ** 2 + (b - 0.3) ** 2))
                + exp(-40 * ((a - 0.75) ** 2 + (b - 0.7) ** 2))
            ),
            stats.t(2.2, scale=0.5),
        ),
        "ramp, Weibull 0.7 skewed left, d = 2": case(
            2,
            lambda a, b: np.clip(4 * (a + b) - 4, -1, 1),
            centred(stats.weibull_min, 0.7, scale=0.5),
            left=True,
        ),
        "circular ridge, Gaussian, d = 2": case(
            2, lambda a, b: 4 * abs(np.hypot(a - 0.5, b - 0.5) - 0.3) - 0.5, stats.norm(0, 0.3)
        ),
        "plane, Lomax 1.6 with a scale by context, d = 2": case(
            2, lambda a, b: a + 2 * b - 1.5, centred(stats.lomax, 1.6), 1.5, scale=lambda u: 0.2 + u
        ),
        "sigmoid, logistic, correlated, d = 3": case(
            3,
            lambda a, b, c: np.tanh(4 * (a - b + c - 0.5)),
            stats.logistic(0, 0.4),
            contexts=correlated(3, 0.6),
        ),
        "median, Student 1.4, d = 3": case(
            3, lambda *x: 4 * np.median(x, axis=0) - 2, stats.t(1.4), 1.3
        ),
        "square roots, lognormal, d = 3": case(
            3,
            lambda a, b, c: 2 * np.sqrt(a * b) - np.sqrt(c),
            centred(stats.lognorm, 1, scale=0.5),
            smoothness=0.5,
        ),
        "plane, Student 1.6 with a scale by context, d = 3": case(
            3, lambda a, b, c: 2 * a - b - c, stats.t(1.6), 1.5, scale=lambda u: 1.5 - u
        ),
        "saddles, inverse gamma 2.5, d = 4": case(
            4,
            lambda a, b, c, d: cos(pi * a) * cos(pi * b) + 2 * c * d - 0.5,
            centred(stats.invgamma, 2.5),
        ),
        "options, Student 1.9, correlated, d = 4": case(
            4,
            lambda a, b, c, d: 3 * np.maximum(a - b, 0) - 2 * np.minimum(c, d),
            stats.t(1.9, scale=0.7),
            1.8,
            contexts=correlated(4, 0.4),
        ),
        "one hill, uniform, d = 4": case(
            4,
            lambda *x: 3 * exp(-3 * np.sum((np.array(x) - 0.4) ** 2, axis=0)) - 1,
            stats.uniform(-1, 2),
        ),
        "plane, Pareto 1.4, d = 4": case(
            4, lambda a, b, c, d: 2 * a - b - c, centred(stats.pareto, 1.4, scale=0.5), 1.3
        ),
    }


def regrets(market, paper, runs, models):
    ours = trade.AdaptiveSmooth()
    peers = {name: Peer(ours, model) for name, model in models.items()}
    return final_regrets(market, {"ours": ours, "Theorem 3": paper} | peers, HORIZON, runs)


def market_row(name, found):
    measured, low, high = ratio(found["Theorem 3"], found["ours"])
    means = "; ".join(f"{learner} {runs.mean():,.0f}" for learner, runs in found.items())
    return {
        "case": f"Blind: {name}",
        "measured": measured,
        "unit": "times less regret than Theorem 3",
        "target": ">= 1",
        "detail": f"{low:.1f} to {high:.1f}; {len(found['ours'])} runs; {means}",
    }


def time_row():
    market, _ = blind()["two hills, Student 2.2, d = 2"]
    seconds = best_time(lambda: trade.simulate(market, trade.AdaptiveSmooth(), 2**16, 1))
    row = {"case": "One run of 2^16 rounds, d = 2", "measured": seconds, "unit": "s"}
    return row | {"target": "<= 1.5", "detail": "two hills; CPU time, best of three"}


def measure():
    models = {
        "neighbours": neighbours,
        "squared boosting": boosting("squared_error"),
        "absolute boosting": boosting("absolute_error"),
    }
    found = {name: regrets(*pair, 8, models) for name, pair in blind().items()}
    tuned = [regrets(*pair, 4, {}) for pair in tuning().values()]
    return [
        *(market_row(name, each) for name, each in found.items()),
        mean_row("Blind", found.values(), "ours", "Theorem 3", ">= 3"),
        *(mean_row("Blind", found.values(), "ours", peer, ">= 2") for peer in models),
        mean_row("Tuning", tuned, "ours", "Theorem 3"),
        time_row(),
    ]
