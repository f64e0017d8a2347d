"""The expected gain, against closed forms, direct integration and sums over all pairs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from fastrates import trade

GAP = stats.rv_histogram(([1, 0, 1], [-2, -1, 1, 2]), density=True)


def centred(family, *shapes, scale=1.0):
    return family(*shapes, loc=-family.mean(*shapes, scale=scale), scale=scale)


def over_pairs(offset, first, second):
    (v, p), (w, q) = first, second
    low, high = np.minimum.outer(v, w), np.maximum.outer(v, w)
    return p @ ((high - low) * ((low <= offset) & (offset <= high))) @ q


@pytest.mark.parametrize(
    ("law", "gain", "regret"),
    [
        (stats.t(1.5), 2.044409888, 0.077287979),
        (stats.t(df=1.8), 1.571184773, 0.079645410),
        (stats.norm(), 0.797884561, 0.093753907),
        (stats.Normal(), 0.797884561, 0.093753907),
        (stats.pareto(1.5, -3), 2.309401077, 0.018590432),
    ],
)
def test_reference_values(law, gain, regret):
    assert trade.expected_gain(0, law) == pytest.approx(gain, rel=1e-7)
    assert trade.price_regret(0.5, law) == pytest.approx(regret, rel=1e-7)


def test_two_laws_match_the_double_integral():
    def case(limits):
        def integrand(w, v):
            return abs(v - w) * np.exp(-v - 1 - w * w / 2) / np.sqrt(2 * np.pi)

        return integrate.dblquad(integrand, *limits)[0]

    direct = case((0.7, 40, -10, 0.7)) + case((-1, 0.7, 0.7, 10))
    assert trade.expected_gain(0.7, stats.expon(-1), stats.norm()) == pytest.approx(direct)


@pytest.mark.parametrize("scale", [1e-9, 1, 3e7])
@pytest.mark.parametrize(
    "spec",
    [
        (stats.uniform,),
        (stats.laplace,),
        (stats.norm,),
        (stats.t, 1.5),
        (stats.t, 1.005),
        (stats.t, 1e6),
        (stats.pareto, 1.2),
        (stats.pareto, 3),
        (stats.triang, 0.3),
        (stats.lognorm, 2),
        (stats.dweibull, 0.5),
    ],
    ids=lambda spec: f"{spec[0].name}{spec[1:]}",
)
def test_regret_matches_quadrature(spec, scale):
    standard = centred(*spec)
    offsets = np.array([1e-12, -1e-8, 1e-4, -3e-3, 0.1, -0.3, 0.45])
    expected = [
        2
        * integrate.fixed_quad(
            lambda u, d=d: 2 * d * d * u**3 * standard.pdf(d * u * u), 0, 1, n=2000
        )[0]
        for d in offsets
    ]
    found = trade.price_regret(scale * offsets, centred(*spec, scale=scale))
    assert_allclose(found / scale, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "law", [stats.uniform(-0.5), stats.laplace(), stats.norm(), stats.t(3), stats.pareto(1.5, -3)]
)
def test_closed_form_regret_and_tabulated_gain_add_up(law):
    offsets = np.array([-1e9, -7, -1.9, -0.6, -0.2, 0.3, 0.6, 4, 1e9])
    total = trade.expected_gain(offsets, law) + trade.price_regret(offsets, law)
    assert_allclose(total, trade.expected_gain(0, law), rtol=1e-8)


def test_far_offsets_keep_their_digits():
    assert_allclose(trade.expected_gain([-37, 9], stats.norm()), 2 * stats.norm.pdf([37, 9]), 1e-6)
    far = np.array([10, 1e8, 1e50])
    tail = 2 * (1.5 + far**2) / 0.5 * stats.t.pdf(far, 1.5)
    assert_allclose(trade.expected_gain(far, stats.t(1.5)), tail, rtol=1e-6)


def test_pole_at_the_edge_of_the_support():
    points = np.array([0.05, 0.1, 3])
    tail = 0.2 * (stats.gamma.sf(points, 1.1) - stats.gamma.sf(points, 0.1))
    assert_allclose(trade.expected_gain(points - 0.1, stats.gamma(0.1, -0.1)), tail, rtol=1e-6)


@pytest.mark.parametrize("law", [GAP, trade.Bumps([-1.5, 1.5], [0.5, 0.5])])
def test_gap_in_the_support(law):
    assert_allclose(trade.price_regret([-0.9, 1 + 1e-8, -1.5, 9], law), [0, 1e-8, 0.625, 1.5], 1e-6)
    assert_allclose(trade.expected_gain([0.5, 2 - 1e-8, -2.1], law), [1.5, 2e-8, 0], 1e-6)


def test_narrow_far_bump_is_found():
    weights, edges = [1 - 1e-6, 0, 1e-6], np.array([-0.5, 0.5, 9999.5, 10000.5]) - 0.01
    spike = trade.Bumps([0, 10000], weights[::2]).centred()
    histogram, offsets = stats.rv_histogram((weights, edges), density=False), [-0.2, 5, 10000]
    assert_allclose(
        trade.expected_gain(offsets, histogram), trade.expected_gain(offsets, spike), 1e-6
    )


def test_stable_laws():
    mean_size = 2 / np.pi * special.gamma(1 - 1 / 1.5)
    assert trade.expected_gain(0, stats.levy_stable(1.5, 0)) == pytest.approx(mean_size)
    skewed = stats.levy_stable(1.8, 1)
    direct = 2 * integrate.fixed_quad(lambda s: s * skewed.pdf(s), 0, -0.5)[0]
    assert trade.price_regret(-0.5, skewed) == pytest.approx(direct)
    with pytest.raises(ArithmeticError, match="light tail"):
        trade.expected_gain(-50, skewed)
    weight = 2 / np.pi * special.gamma(1.8) * np.sin(0.9 * np.pi)
    assert trade.expected_gain(1e9, skewed) == pytest.approx(
        2 * weight * 1.8 / 0.8 * 1e9**-0.8, 1e-6, 0
    )


@pytest.mark.parametrize("seed", range(10))
def test_observations_match_the_sum_over_pairs(seed):
    rng = np.random.default_rng(seed)
    first, second = (np.r_[x, -x.sum()] for x in (rng.integers(-3, 4, n) for n in (6, 4)))
    laws = [(x, np.full(len(x), 1 / len(x))) for x in (first, second)]
    offsets = np.arange(-24, 25) / 2
    gains = np.array([over_pairs(offset, *laws) for offset in offsets])
    assert_allclose(trade.expected_gain(offsets, first, second), gains, atol=1e-12)
    assert_allclose(trade.price_regret(offsets, first, second), gains[24] - gains, atol=1e-12)


@pytest.mark.parametrize(
    "law",
    [
        stats.poisson(2.5, loc=-2.5),
        stats.binom(4, 0.5, loc=-2),
        stats.dlaplace(0.8),
        stats.rv_discrete(values=([-1.5, 0, 3], [0.5, 0.25, 0.25])),
    ],
)
def test_discrete_laws_match_the_sum_over_pairs(law):
    points = np.arange(-120, 121) / 2
    atoms, offsets = (points, law.pmf(points)), [-1.5, -1, 0, 0.2, 0.5, 2, 9]
    expected = [over_pairs(offset, atoms, atoms) for offset in offsets]
    assert_allclose(trade.expected_gain(offsets, law), expected, rtol=1e-9)


def test_heavy_discrete_tail():
    mean = stats.zipf.mean(2.5)
    law = stats.zipf(2.5, loc=-mean)
    tail = (special.zeta(1.5, 1001) - mean * special.zeta(2.5, 1001)) / special.zeta(2.5)
    assert trade.expected_gain(1000.5 - mean, law) == pytest.approx(2 * tail)
    with pytest.raises(ValueError, match="offset must be within"):
        trade.expected_gain(1e9, law)


@pytest.mark.parametrize("flat", [stats.uniform(-2, 4), trade.Bumps([0], [1], width=4)])
def test_atom_against_a_density(flat):
    # A valuation of 1 trades at price 1 with everyone; one of -1, with those above 1.
    assert_allclose(trade.expected_gain([-1, 1], [-1, 1], flat), (10 / 8 + 5 / 8) / 2)


def test_containers_and_shapes():
    data, offsets = [-3, 1, 2], [[0, 1.5], [-2, 5]]
    expected = trade.expected_gain(np.array(offsets), np.array(data, float))
    assert expected.shape == (2, 2)
    for noise in (data, pd.Series(data, index=[7, 3, 5]), pd.DataFrame({"noise": data})):
        assert_allclose(trade.expected_gain(offsets, noise), expected)
    assert trade.price_regret([], stats.logistic()).shape == (0,)
    assert trade.price_regret(0, stats.t(1.5)) == 0


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (stats.norm(1e-4), "mean is 0.0001"),
        (stats.norm(1e-12, 1e-12), "mean is 1e-12"),
        (stats.norm(100, 1e-3), "mean is 100"),
        (stats.expon(), "mean zero"),
        (stats.poisson(2), "mean is 2"),
        ([1, 2], "mean is 1.5"),
        (trade.Bumps([1], [1]), "mean is 1"),
        (stats.cauchy(), "undefined"),
        (stats.t(0.5), "undefined"),
        (stats.pareto(1, -3), "undefined"),
        (stats.zipf(1.5), "undefined"),
        (stats.levy_stable(0.9, 0), "undefined"),
        (stats.t(-1), "not valid"),
        (stats.t, "parameters"),
        (stats.Normal, "each parameter"),
        (stats.Normal(sigma=[1, 2]), "each parameter"),
        (stats.poisson([1, 2], loc=-1), "shape parameters"),
        (stats.norm(0, [1, 2]), "2 laws"),
        ([], "at least one"),
        ([1, np.nan], "finite"),
    ],
)
def test_bad_laws(law, message):
    with pytest.raises(ValueError, match=f"other.*{message}"):
        trade.price_regret(0.1, stats.norm(), law)


@pytest.mark.parametrize(
    "law",
    [
        centred(stats.jf_skew_t, 0.8, 3),
        centred(stats.ncf, 27, 27, 0.4),
        stats.tukeylambda(-0.6),
        stats.tukeylambda(0),
        stats.vonmises(2),
    ],
    ids=lambda law: law.dist.name,
)
def test_densities_that_scipy_gets_wrong_far_out(law):
    offsets = np.array([-3, -0.1, 1e-7, 2.5])
    low = law.support()[0]
    direct = [integrate.quad(lambda s: 2 * s * law.pdf(s), 0, max(d, low))[0] for d in offsets]
    assert_allclose(trade.price_regret(offsets, law), direct, rtol=1e-6)
    assert_allclose(trade.expected_gain(offsets, law) + direct, trade.expected_gain(0, law), 1e-6)


def test_tukey_gain_matches_the_integral_of_its_quantiles():
    expected = 2 * (1 - 0.5**-0.6) / (-0.6 * 0.4)
    assert trade.expected_gain(0, stats.tukeylambda(-0.6)) == pytest.approx(expected)


def test_regret_keeps_growing_beyond_the_table():
    law, far = stats.t(1.005), np.array([-1e50, 1e31])
    expected = 2 * (1.005 * law.pdf(0) - (1.005 + far**2) * law.pdf(far)) / 0.005
    assert_allclose(trade.price_regret(far, law), expected, rtol=1e-6)


def test_extreme_scales():
    assert_allclose(trade.price_regret(1e300, stats.laplace(0, 1e-20)), 1e-20)
    assert_allclose(trade.price_regret(1e199, trade.Bumps([0], [1], 1e200)), 1e198)
    far = trade.Bumps([-1e12, 1e12], [0.5, 0.5], width=0.001)
    assert_allclose([trade.expected_gain(0, far), far.absolute_moment(1.5)], [1e12, 1e18])


def test_data_centred_in_single_precision():
    data = np.random.default_rng(0).normal(100, 1, 1000).astype(np.float32)
    expected = trade.expected_gain(0.1, data - data.mean(dtype=float))
    assert trade.expected_gain(0.1, data - data.mean()) == pytest.approx(expected)
    with pytest.raises(ValueError, match="mean zero"):
        trade.expected_gain(0.1, data)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_a_discrete_random_variable_is_not_taken_for_a_density():
    with pytest.raises(ValueError, match="its mean is 2;"):
        trade.expected_gain(0, stats.Binomial(n=4, p=0.5))


def test_realised_gain_pairs_a_frame_with_lists():
    assert trade.realised_gain(pd.DataFrame({"price": [1, 9]}), [0, 0], [3, 4]).tolist() == [3, 0]
    with pytest.raises(ValueError, match=r"price \(3,\), first \(2,\)"):
        trade.realised_gain([1, 2, 3], [0, 0], 4)
