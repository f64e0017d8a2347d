"""The library's own laws, and the samplers behind every law."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fastrates import trade
from fastrates.laws import as_law


class Tent(stats.rv_continuous):
    def _pdf(self, x):
        return 1 - abs(x)


BUMPS = trade.Bumps([-1, 0.5, 4], [0.5, 0.3, 0.2], width=2).centred()
GRID = np.arange(-3, 6, 1e-4) + 5e-5


@pytest.mark.parametrize(
    ("law", "cdf"),
    [
        (stats.t(1.2), stats.t(1.2).cdf),
        (stats.t(30, scale=3), stats.t(30, scale=3).cdf),
        (stats.pareto(1.5, -6, 2), stats.pareto(1.5, -6, 2).cdf),
        (stats.Normal(), stats.norm.cdf),
        (Tent(a=-1, b=1), stats.triang(0.5, -1, 2).cdf),
        (BUMPS, lambda x: np.interp(x, GRID, BUMPS.pdf(GRID).cumsum() * 1e-4)),
    ],
)
def test_samples_follow_the_law(law, cdf):
    draws = as_law("law", law).sample(np.random.default_rng(0), 50_000)
    assert stats.kstest(draws, cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "given",
    [
        stats.t(1.5, scale=2),
        stats.Normal(),
        stats.rv_histogram(([1, 1], [-1, 0, 1])),
        stats.poisson(2.5, loc=-2.5),
        stats.rv_discrete(values=([-0.5, 1.5], [0.75, 0.25])),
        [-3, 1, 2],
    ],
)
def test_laws_survive_pickling_and_draw_around_zero(given):
    law = as_law("law", given)
    copy, offsets = pickle.loads(pickle.dumps(law)), np.array([-0.7, 1e-9, 40])
    draws = copy.sample(np.random.default_rng(0), 20_000)
    assert_allclose(draws, law.sample(np.random.default_rng(0), 20_000))
    assert_allclose(copy.outer(offsets), law.outer(offsets))
    assert abs(draws.mean()) < 4 * stats.sem(draws)


def test_bump_moments_match_a_riemann_sum():
    for order in (1, 1.5, 2):
        expected = BUMPS.pdf(GRID) @ np.abs(GRID) ** order * 1e-4
        assert BUMPS.absolute_moment(order) == pytest.approx(expected, rel=1e-6)


def test_one_law_for_each_context():
    chances, offsets = np.array([0, 0.1, 1]), np.array([0.2, -0.4, 3])
    laws = trade.Bumps([0, 5], np.column_stack([1 - chances, chances]))
    singles = [trade.Bumps([0, 5], weights).centred() for weights in laws.weights]
    expected = list(map(trade.price_regret, offsets, singles))
    assert_allclose(trade.price_regret(offsets, laws.centred()), expected)
    assert_allclose(laws.sample(np.random.default_rng(0), 3)[[0, 2]], [0, 5], atol=0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0.5, 0.6]), "sum to 1"),
        (([0, 1], [1.5, -0.5]), "non-negative"),
        (([0, 1], [1]), "each bump"),
        (([], []), "each bump"),
        ((np.zeros((3, 1)), np.ones((4, 1))), "each bump"),
        (([0], [1], 0), "width"),
        (([1e17], [1]), "width"),
    ],
)
def test_bad_bumps(arguments, message):
    with pytest.raises(ValueError, match=message):
        trade.Bumps(*arguments)
