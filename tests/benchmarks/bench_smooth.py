"""The broker for smooth markets against Theorem 3's algorithm and scikit-learn."""

import numpy as np
from rivals import centred, noise_and_norm
from scipy import stats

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
