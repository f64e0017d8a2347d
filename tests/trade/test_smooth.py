import numpy as np
import pytest
from scipy import stats

from fastrates import trade


def fitted(contexts, valuations):
    rule = trade.AdaptiveSmooth().fit(trade.History(contexts, *valuations, len(contexts)))
    return lambda new: rule(np.reshape(new, (len(new), -1)))


def error(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2))


def wave(size, width=2, seed=0):
    rng = np.random.default_rng(seed)
    contexts = rng.random((size, width))
    values = np.sin(6 * contexts[:, 0]) + 2 * np.abs(contexts[:, 1] - 0.5)
    return rng, contexts, values


@pytest.mark.parametrize("width", [2, 4, 12])
@pytest.mark.parametrize("noise", [stats.norm(), stats.t(1.3), stats.pareto(2.2, loc=-2.2 / 1.2)])
def test_it_finds_the_mean_whatever_the_noise_and_the_idle_columns(width, noise):
    # The values vary by 0.76, and the skewed law has its median 0.46 below its mean.
    rng, contexts, values = wave(10_000, width)
    valuations = values + noise.rvs((2, 10_000), random_state=rng)
    assert error(fitted(contexts, valuations)(contexts), values) < 0.1


def test_skew_that_bends_with_the_context_is_corrected():
    rng, contexts, values = wave(40_000)
    scale = 0.2 + 12 * (contexts[:, 0] - 0.5) ** 2
    valuations = values + scale * (rng.exponential(size=(2, 40_000)) - 1)
    # The medians miss by 0.31 * scale, and that varies by 0.27 about its best line.
    assert error(fitted(contexts, valuations)(contexts), values) < 0.06


def test_a_narrow_peak_is_not_mistaken_for_outliers():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    values = 100 * np.exp(-((x - 0.3) ** 2) / 0.001)
    assert error(fitted(x, values + rng.standard_normal((2, 4000)))(x), values) < 0.2


def test_prices_follow_any_unit_and_origin():
    rng, contexts, values = wave(700)
    contexts = np.round(contexts * 2**10)
    valuations = values + rng.pareto(1.5, (2, 700))
    moved = np.c_[contexts * [-1e-9, 1] + [0, 1.7e12], np.full(700, 0.3)]
    found = fitted(moved, 100 * valuations + 1e6)(moved)
    assert (found - 1e6) / 100 == pytest.approx(fitted(contexts, valuations)(contexts), abs=1e-6)


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("wild", [999, -1e12])
def test_wild_contexts_leave_the_other_prices_alone(count, wild):
    rng, contexts, values = wave(5000)
    contexts[:count, 0] = wild
    prices = fitted(contexts, values + 0.5 * rng.standard_t(1.5, (2, 5000)))(contexts)
    assert error(prices[count:], values[count:]) < 0.07


def test_one_freak_valuation_changes_little():
    rng, contexts, values = wave(2000)
    valuations = values + rng.standard_normal((2, 2000))
    clean = fitted(contexts, valuations)(contexts)
    valuations[0, np.argmax(contexts.sum(axis=1))] = 1e12
    assert error(fitted(contexts, valuations)(contexts), clean) < 0.04


def test_beyond_the_range_a_column_counts_as_its_end():
    x = np.linspace(0, 1, 200)
    rule = fitted(x, [5 * x**2] * 2)
    assert rule([-3, 0.5, 1e9]) == pytest.approx([0, 1.25, 5], abs=1e-4)


def test_awkward_logs_give_finite_prices():
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape = int(2 ** rng.uniform(0, 9)), rng.choice([1, 3, 30])
        kinds = [rng.standard_cauchy(shape), rng.integers(2, size=shape), np.zeros(shape)]
        contexts = rng.choice(kinds)
        common = rng.choice([0, 1, 1e6]) * rng.standard_t(0.5, len(contexts))
        common += rng.choice([0, 1]) * contexts.sum(axis=1)
        own = rng.choice([0, 1e-7, 1]) * rng.standard_t(0.5, (2, len(contexts)))
        assert np.isfinite(fitted(contexts, common + own)(contexts)).all()


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="at most 100 columns"):
        fitted(np.eye(101), np.zeros((2, 101)))


def test_it_has_less_regret_than_the_papers_algorithm():
    market = trade.Market(lambda x: np.sin(6 * x[:, 0]), lambda rng, n: rng.random(n), stats.t(1.5))
    ours, theirs = (
        trade.simulate(market, learner, 4095, runs=4).regret[:, -1].mean()
        for learner in (trade.AdaptiveSmooth(), trade.TruncatedCells(1.4, 6, 1))
    )
    assert 3 * ours < theirs
