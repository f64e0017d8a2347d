"""Every kind of law, read by both halves of the library."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from fastrates import control, trade
from fastrates.laws import as_joint, as_law, common_unit

SHOP = control.Inventory(100, 1, 0.5, 4, 0.95)
Gamma = stats.make_distribution(stats.gamma)


class OnlyCdf(stats.rv_continuous):
    def _cdf(self, x, index):
        return 1 - x**-index


class BarelyNoMean(stats.rv_continuous):
    def _pdf(self, x):
        return 1 / (x**2 * np.log(x) * special.exp1(np.log(2)))


def twins(shift):
    """Pairs of one law, written in two ways. Each has mean `shift`."""
    frozen = [stats.norm(shift - 1, 0.5), stats.norm(shift + 3, 1)]
    newer = [stats.Normal(mu=shift - 1, sigma=0.5), stats.Normal(mu=shift + 3)]
    flat = stats.rv_histogram(([3, 0, 1], shift + np.array([-1.5, -0.5, 2.5, 3.5])), density=False)
    coin = [stats.randint(0, 1, loc=shift - 1), stats.randint(0, 1, loc=shift + 3)]
    lognormal_shift = shift - np.exp(0.5)
    return [
        (2 * stats.Normal() + shift, stats.norm(shift, 2)),
        (1.5 * Gamma(a=2) + (shift - 3), stats.gamma(2, shift - 3, 1.5)),
        (stats.truncate(stats.Normal(), -1, 1) + shift, stats.truncnorm(-1, 1, shift)),
        (stats.exp(stats.Normal()) + lognormal_shift, stats.lognorm(1, lognormal_shift)),
        (stats.Uniform(a=shift - 1, b=shift + 1), stats.uniform(shift - 1, 2)),
        (stats.Mixture(newer, weights=[0.75, 0.25]), control.Mixture(frozen, [0.75, 0.25])),
        (control.Mixture(newer, [0.75, 0.25]), control.Mixture(frozen, [0.75, 0.25])),
        (trade.Bumps([shift - 1, shift + 3], [0.75, 0.25]), flat),
        (control.Mixture(coin, [0.75, 0.25]), shift + np.array([-1, -1, -1, 3])),
    ]


@pytest.mark.parametrize(("one", "other"), twins(0))
def test_trade_reads_every_kind(one, other):
    offsets = [-1.2, -1, 0, 1e-6, 0.4, 3]
    for function in (trade.expected_gain, trade.price_regret):
        assert_allclose(function(offsets, one), function(offsets, other), rtol=1e-6, atol=1e-30)
    market = trade.Market(lambda x: 0 * x[:, 0], lambda rng, n: np.ones((n, 1)), one)
    draws = market.sample(20_000)[1]
    assert abs(draws).mean() == pytest.approx(trade.expected_gain(0, other), rel=0.03)


@pytest.mark.parametrize(("one", "other"), twins(20))
def test_control_reads_every_kind(one, other):
    first, second = (control.solve(SHOP, law) for law in (one, other))
    assert first.value(0) == pytest.approx(second.value(0), rel=1e-7)
    assert as_joint(one).marginals[0].mean_square == pytest.approx(
        as_joint(other).marginals[0].mean_square
    )


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_a_newer_discrete_law():
    points, masses = as_joint(stats.Binomial(n=3, p=0.5)).marginals[0].atoms
    assert_allclose([points, 8 * masses], [[0, 1, 2, 3], [1, 3, 3, 1]])


def test_a_mixture_in_a_list_is_split_into_pure_parts():
    idle = control.Mixture([stats.randint(0, 1), stats.expon()], [0.6, 0.4])
    joint = pickle.loads(pickle.dumps(as_joint([idle, stats.poisson(2)])))
    assert_allclose(joint.weights, [0.6, 0.4])
    assert [[w.discrete for w in parts] for parts in joint.parts] == [[True, True], [False, True]]
    assert_allclose(joint.marginals[0].atoms, [[0], [0.6]])
    assert [w.mean for w in as_joint([idle] * 40).marginals] == pytest.approx([0.4] * 40)


@pytest.mark.parametrize(
    ("law", "index"),
    [
        (stats.invweibull(0.8), 0.8),
        (stats.t(2, scale=1e40), 2),
        (stats.levy_l(), 0.5),
        (stats.levy_stable(0.9, 0), 0.9),
        (stats.zipf(2.5), 1.5),
        (stats.make_distribution(stats.pareto)(b=1.5) * -3, 1.5),
        (OnlyCdf(a=1)(0.8), 0.8),
        (control.Mixture([stats.norm(), stats.t(1.2)], [1 - 1e-9, 1e-9]), 1.2),
        (stats.weibull_min(0.2), np.inf),
        (stats.poisson(3), np.inf),
    ],
)
def test_the_tail_index_is_measured(law, index):
    assert as_law("noise", law).tail_index() == pytest.approx(index)


@pytest.mark.parametrize("law", [stats.invweibull(0.8), stats.pareto(1), OnlyCdf(a=1)(1)])
def test_both_halves_refuse_a_law_with_no_mean(law):
    with pytest.raises(ValueError, match="finite mean"):
        control.solve(control.Inventory(20, 1, 0.5, 4, 0.95), law)
    with pytest.raises(ValueError, match="infinite or undefined"):
        trade.expected_gain(0, law)


def test_moments_at_the_boundary():
    assert not as_law("noise", BarelyNoMean(a=2)).has_moment(1)
    assert as_joint(stats.invweibull(1.5)).marginals[0].mean_square == np.inf
    assert as_joint(stats.lognorm(8)).marginals[0].mean_square == pytest.approx(np.exp(128))


@pytest.mark.parametrize("shape", [5, 8, 12])
def test_a_very_skewed_lognormal(shape):
    law = stats.lognorm(shape, loc=-np.exp(shape**2 / 2))
    expected = 2 * np.exp(shape**2 / 2) * special.erf(shape / 2**1.5)
    assert trade.expected_gain(0, law) == pytest.approx(expected)


def test_a_lognormal_past_double_precision_is_told_so():
    with pytest.raises(ValueError, match="too far out for double precision"):
        trade.expected_gain(0, stats.lognorm(17, loc=-np.exp(17**2 / 2)))


@pytest.mark.parametrize(
    "law", [stats.poisson(1e13), stats.poisson(1e19), stats.geom(1e-6), stats.zipf(1.2)]
)
def test_a_discrete_law_too_wide_to_list(law):
    with pytest.raises(ValueError, match="likely values; use a continuous law"):
        control.solve(SHOP, law)


def test_a_large_count_keeps_its_mean():
    assert as_joint(stats.poisson(1e9)).marginals[0].mean == pytest.approx(1e9, abs=0.01)


@pytest.mark.parametrize(
    "law", [stats.norm(3, 2), stats.pareto(2.5), stats.betaprime(5, 6), stats.t(3, scale=2)]
)
def test_quantiles_are_accurate_in_both_tails(law):
    (marginal,), levels = as_joint(law).marginals, np.array([1e-40, 1e-15, 1e-9, 1e-4, 0.6])
    assert_allclose(law.sf(marginal.upper_quantile(levels)), levels, rtol=1e-4)
    assert_allclose(marginal.quantile(levels), law.ppf(levels), rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        ([2, 5], 1),
        ([0, 6, 10, 15], 1),
        ([0.3, 0.7, 99.9], 0.1),
        ([4, 12], 4),
        ([1, np.pi], 0),
        ([0], 0),
    ],
)
def test_the_common_unit_is_the_greatest_divisor(values, unit):
    assert common_unit(as_joint(values).marginals, at_least=0.01) == pytest.approx(unit)


def test_a_tie_survives_round_off():
    counts = np.arange(60)
    chances, low, high = (
        stats.poisson.pmf(counts, 2.3),
        *np.sort(np.meshgrid(counts, counts), axis=0),
    )
    expected = chances @ ((high - low) * (low <= 3) * (high >= 3)) @ chances
    assert trade.expected_gain(0.7, stats.poisson(2.3, loc=-2.3)) == pytest.approx(expected)
    data = np.array([1, 2, 2, 3, 3, 3, 7])
    for unit in (0.1, 0.7, 1e-9 / 3):
        offsets, rounded = unit * np.array([-2, -1, 0, 4]), unit * data - (unit * data).mean()
        exact = trade.expected_gain([-2, -1, 0, 4], data - 3)
        assert_allclose(trade.expected_gain(offsets, rounded), unit * exact)


def test_labels_are_matched():
    centres, weights = pd.Series({"calm": 0, "spike": 10}), pd.Series({"spike": 0.1, "calm": 0.9})
    assert trade.Bumps(centres, weights).mean() == pytest.approx(1)
    laws = pd.Series({"calm": stats.norm(0), "spike": stats.norm(10)})
    assert control.Mixture(laws, weights).marginals[0].mean == pytest.approx(1)
    assert as_joint(pd.DataFrame({"rvs": [1], "tea": [2]})).labels == ("rvs", "tea")


def test_offsets_must_be_labelled_as_the_laws_are():
    sizes = pd.Series({"a": 1.0, "b": 3.0})
    bumps = trade.Bumps(pd.DataFrame({"low": -sizes, "high": sizes}), [0.5, 0.5]).centred()
    for law in (stats.expon(loc=-sizes[::-1], scale=sizes), bumps):
        assert_allclose(
            trade.expected_gain(0 * sizes, law) / sizes, trade.expected_gain([0, 0], law)[0]
        )
        with pytest.raises(ValueError, match="offset must have the labels of noise"):
            trade.expected_gain(sizes[::-1], law)


def test_threads_leave_warnings_as_they_were():
    market = trade.Market(
        lambda x: x[:, 0], lambda rng, n: rng.random((n, 1)), lambda x: stats.t(3, 0, 1 + x[:, 0])
    )
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        trade.simulate(market, trade.LeastSquares(), 4096, 40, workers=pool.map)
    assert warnings.filters == before
