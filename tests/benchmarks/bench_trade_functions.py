"""Every public function of `trade`, and `fit_rate`, at three sizes.

The sizes are a small one, one typical of a call in the book, and ten times that. Times are
one-thread CPU time: the best of three calls, or one call at the largest size. Inputs are built
beforehand, and a law's table is reused. Markets have Student noise; the linear ones have d = 5.
"""

from functools import partial

import numpy as np
from scipy import stats
from timing import best_time, sizes_row

from fastrates import fit_rate, trade

STUDENT, SKEWED = stats.t(1.5), stats.f(3, 3, loc=-3)
SPIKE = trade.Bumps([0, 60], [0.999, 0.001]).centred()
SCALED = trade.Scaled(STUDENT, lambda x: 1 + x[:, 0])
PAPER = trade.TruncatedLinear(1.4, 6, 1)


def market(dimension=5, noise=STUDENT):
    return trade.Market(lambda x: x[:, 0], lambda rng, n: rng.random((n, dimension)), noise)


def draws(*shape):
    return np.random.default_rng(0).standard_t(1.5, shape)


def orders(size):
    return np.linspace(1.1, 2, size)


def centred(values):
    return values - values.mean()


def one_run(learner, **options):
    return lambda n: partial(trade.simulate, market(**options), learner, n, runs=1)


# Each case takes a size, and returns the call to time.
CASES = {
    ("points", 10, 10**5): {
        "linear_exponent": lambda n: partial(trade.linear_exponent, orders(n)),
        "smooth_exponent": lambda n: partial(trade.smooth_exponent, orders(n), 1, 2),
        "two_stage_exponent": lambda n: partial(trade.two_stage_exponent, orders(n), 1, 2),
        "realised_gain": lambda n: partial(trade.realised_gain, *draws(3, n)),
        "expected_gain": lambda n: partial(trade.expected_gain, draws(n), SKEWED),
        "price_regret": lambda n: partial(trade.price_regret, draws(n), SKEWED),
    },
    ("observations", 10, 10**5): {
        "price_regret, observed law": lambda n: partial(trade.price_regret, 1, centred(draws(n))),
        "truncated_mean": lambda n: partial(trade.truncated_mean, draws(n), 10),
        "huber_fit": lambda n: partial(trade.huber_fit, *market().sample(n)[:2], 1),
        "Market.sample": lambda n: partial(market().sample, n),
        "replay": lambda n: partial(trade.replay, PAPER, *market().sample(n)),
    },
    ("rounds", 100, 2**18): {
        "TruncatedLinear": one_run(PAPER),
        "LeastSquares": one_run(trade.LeastSquares()),
        "MedianOfMeans": one_run(trade.MedianOfMeans()),
        "TruncatedCells": one_run(trade.TruncatedCells(1.4, 6, 1), dimension=1),
        "TwoStage": one_run(trade.TwoStage(1.4, 6), dimension=1),
        "Bumps, in a market": one_run(PAPER, noise=SPIKE),
        "Scaled, in a market": one_run(PAPER, noise=SCALED),
    },
    ("rounds", 100, 2**16): {"Adaptive": one_run(trade.Adaptive())},
    ("rounds", 100, 2**30): {
        "linear_lower_bound": lambda n: partial(trade.linear_lower_bound, n, 1.5),
        "smooth_lower_bound": lambda n: partial(trade.smooth_lower_bound, n, 1.5, 1, 1),
    },
    ("runs", 2, 200): {
        "simulate, 4,095 rounds": lambda n: partial(trade.simulate, market(), PAPER, 4095, n),
        "fit_rate, 12 sizes": lambda n: partial(fit_rate, 2 ** np.arange(12), abs(draws(n, 12))),
    },
}


def row(name, case, noun, small, book):
    plan = [(small, 3), (book, 3), (10 * book, 1)]
    return sizes_row(name, noun, {size: best_time(case(size), repeats) for size, repeats in plan})


def measure():
    return [row(*case, *sizes) for sizes, cases in CASES.items() for case in cases.items()]
