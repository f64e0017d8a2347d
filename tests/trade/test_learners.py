"""Each learner against its algorithm written out round by round."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastrates import trade


def random_log(size, dimension, seed=0):
    rng = np.random.default_rng(seed)
    contexts = rng.random((size, dimension))
    return contexts, *(contexts.mean(axis=1) + rng.standard_t(1.2, (2, size)))


def by_round(log, price):
    contexts, midpoints = log[0], (log[1] + log[2]) / 2
    prices = [0.0]
    for t in range(2, len(contexts) + 1):
        start = 2 ** int(math.log2(t))
        last_epoch = slice(start // 2 - 1, start - 1)
        prices.append(price(contexts[t - 1], contexts[last_epoch], midpoints[last_epoch]))
    return prices


@pytest.mark.parametrize(("horizon", "dimension"), [(1, 2), (2, 1), (64, 1), (100, 3)])
def test_truncated_linear(horizon, dimension):
    def price(x, contexts, y):
        tau = ((0.7 + 0.4) ** 1.5 * len(y) / math.log(dimension * horizon)) ** (1 / 1.5)
        scores = contexts * y[:, None]
        mean = (scores * (abs(scores) <= tau)).mean(axis=0)
        return x @ np.linalg.pinv(contexts.T @ contexts / len(y), rcond=1e-12) @ mean

    contexts, first, second = random_log(horizon, dimension)
    log = contexts - 0.7, first, second
    found = trade.replay(trade.TruncatedLinear(1.5, 0.4, 0.7), *log).prices
    assert_allclose(found, by_round(log, price), rtol=1e-7)


@pytest.mark.parametrize(
    ("dimension", "side"), [(1, None), (2, None), (2, 0.3), (3, 1e-3), (25, 0.97), (90, 0.995)]
)
def test_truncated_cells(dimension, side):
    h = side or 300 ** (-0.5 / (0.8 * 1.5 + dimension * 0.5))
    confidence = math.log(math.ceil(1 / h) ** dimension * 300)

    def price(x, contexts, y):
        y = y[(contexts // h == x // h).all(axis=1)]
        tau = (6**1.5 * len(y) / confidence) ** (1 / 1.5)
        return (y * (abs(y) <= tau)).mean() if len(y) else 0

    log = random_log(300, dimension)
    learner = trade.TruncatedCells(1.5, 4, 2, 0.8, bandwidth=side)
    assert_allclose(trade.replay(learner, *log).prices, by_round(log, price))


def test_corners_belong_to_the_cube():
    learner = trade.TruncatedCells(2, 9, 9, bandwidth=1 / 49)
    rule = trade.replay(learner, [0, 1], [1, 2], [1, 2]).rule
    assert rule([0.01, 0.5, 0.99]).tolist() == [1, 0, 2]
    assert rule([]).shape == (0,)
    with pytest.raises(ValueError, match="cube"):
        rule([1.01])


def test_least_squares_with_collinear_contexts():
    contexts, first, second = random_log(70, 2)
    log = np.column_stack([contexts, contexts.sum(axis=1), np.zeros(70)]), first, second
    expected = by_round(log, lambda x, contexts, y: x @ np.linalg.lstsq(contexts, y)[0])
    assert_allclose(trade.replay(trade.LeastSquares(), *log).prices, expected, rtol=1e-7)


@pytest.mark.parametrize("change", [[1e-6, 1e6], 1e-200, 1e200])
def test_least_squares_ignores_the_units_of_contexts(change):
    contexts, first, second = random_log(70, 2)
    logs = [(contexts * units, first, second) for units in (1, change)]
    plain, scaled = (trade.replay(trade.LeastSquares(), *log).prices[3:] for log in logs)
    assert_allclose(scaled, plain, rtol=1e-8)


def test_least_squares_keeps_a_context_with_a_large_origin():
    contexts, first, second = random_log(300, 2)
    plain, moved = (np.c_[np.ones(300), contexts + origin] for origin in (0, 1e7))
    expected = plain @ np.linalg.lstsq(plain, (first + second) / 2)[0]
    found = trade.replay(trade.LeastSquares(), moved, first, second).rule(moved)
    assert_allclose(found, expected, atol=1e-5)


def test_the_threshold_grows_with_columns_that_leave_the_unit_ball():
    contexts, first, second = random_log(300, 1)
    signs = np.where(contexts < 0.5, -1, 1)
    plain, large = (
        trade.replay(trade.TruncatedLinear(1.5, 1, 2 / unit), unit * signs, first, second).prices
        for unit in (1, 1e6)
    )
    assert_allclose(large, plain)


def test_median_of_means():
    def price(x, contexts, y):
        return np.median(y.reshape(-1, min(len(y), 4)).mean(axis=0))

    log = np.ones((50, 1)), *random_log(50, 1)[1:]
    assert_allclose(trade.replay(trade.MedianOfMeans(), *log).prices, by_round(log, price))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: trade.TruncatedLinear(1, 1, 1), "moment_order"),
        (lambda: trade.TruncatedLinear(2.5, 1, 1), "moment_order"),
        (lambda: trade.TruncatedLinear(2, 0, 1), "noise_norm"),
        (lambda: trade.TruncatedLinear(2, 1, -1), "coefficient_norm"),
        (lambda: trade.TruncatedCells(2, 1, 1, 1.5), "smoothness"),
        (lambda: trade.TruncatedCells(2, 1, 1, bandwidth=0), "bandwidth"),
        (lambda: trade.MedianOfMeans(0), "blocks"),
        (lambda: trade.truncated_mean([], 1), "samples"),
        (lambda: trade.truncated_mean([1], -1), "threshold"),
    ],
)
def test_bad_parameters(make, name):
    with pytest.raises(ValueError, match=name):
        make()
