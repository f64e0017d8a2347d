import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

from fastrates import trade
from fastrates.trade import TwoStage, two_stage_exponent
from fastrates.trade.formulas import cell_side


def rule(learner, contexts, midpoints):
    return learner.fit(trade.History(contexts, midpoints, midpoints, horizon=10**6))


def huber(values, level):
    return brentq(lambda at: (values - at).clip(-level, level).sum(), -1e13, 1e13, maxiter=500)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("steepness", [1, 300])
def test_matches_a_cell_by_cell_fit(seed, steepness):
    rng = np.random.default_rng(seed)
    contexts = rng.random((1250, 2))
    cell = (5 * contexts).astype(int) @ [5, 1]  # 625 rounds in each half give 5 cells per axis.
    midpoints = steepness * cell + rng.pareto(1.2, 1250)
    midpoints[0] = 1e12
    shape = np.array([huber(midpoints[:625][cell[:625] == j], 2) for j in range(25)])
    residuals = (midpoints - shape[cell])[625:]
    correction = residuals[np.abs(residuals) <= 0.5 * 625 ** (2 / 3)].sum() / 625
    prices = rule(TwoStage(1.5, 0.5), contexts, midpoints)(contexts)
    np.testing.assert_allclose(prices, shape[cell] + correction, atol=1e-7)


@pytest.mark.parametrize("size", [1, 2, 3, 10, 500])
@pytest.mark.parametrize("dimension", [1, 30])
def test_prices_follow_a_change_of_currency_and_origin(size, dimension):
    rng = np.random.default_rng(size)
    contexts, new = rng.random((size, dimension)), rng.random((50, dimension))
    midpoints = rng.standard_t(1.5, size)
    plain = rule(TwoStage(1.4, 2), contexts, midpoints)(new)
    moved = rule(TwoStage(1.4, 2000), contexts, 1000 * midpoints + 1e6)(new)
    np.testing.assert_allclose(moved, 1000 * plain + 1e6, atol=1e-4)


def test_stops_when_the_threshold_is_below_the_spacing_of_floats():
    contexts = np.linspace(0, 1, 400)[np.random.default_rng(0).permutation(400), None]
    prices = rule(TwoStage(1.5, 1e-12), contexts, 1e9 * contexts[:, 0])(contexts)
    assert np.abs(prices - 1e9 * contexts[:, 0]).max() < 1e9 / 6


def test_second_stage_removes_the_bias_of_skewed_noise():
    rng = np.random.default_rng(0)
    contexts = rng.random((2**18, 1))
    noise = 20 * (rng.random(2**18) < 0.02) - 0.4
    assert huber(noise, 4) < -0.3
    prices = rule(TwoStage(1.5, 1), contexts, contexts[:, 0] + noise)(contexts)
    assert abs(np.mean(prices - contexts[:, 0])) < 0.04


def test_contexts_outside_the_cube_are_refused():
    market = trade.Market(lambda x: x[:, 0], lambda rng, n: 2 + rng.random((n, 1)), stats.norm())
    with pytest.raises(ValueError, match="cube"):
        trade.simulate(market, TwoStage(1.5, 1), 10, runs=1)


@pytest.mark.parametrize(
    ("name", "value"), [("moment_order", 1), ("noise_norm", 0), ("smoothness", 1.5)]
)
def test_bad_input_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        TwoStage(**{"moment_order": 1.5, "noise_norm": 1} | {name: value})


def test_formulas_at_known_points():
    assert two_stage_exponent([1.2, 1.8], 0.5, [1, 3]) == pytest.approx([2 / 3, 3 / 4])
    assert cell_side(10**4, 0.5, 3) == pytest.approx(0.1)
