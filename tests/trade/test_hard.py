import numpy as np
import pytest
from scipy.integrate import quad

from fastrates import fit_rate
from fastrates.trade import Bumps, price_regret
from fastrates.trade.hard import linear_lower_bound, smooth_lower_bound, spike_weight, tent_height


@pytest.mark.parametrize("order", [1.2, 1.5, 2])
@pytest.mark.parametrize("horizon", [1, 2, 37, 2**15])
def test_linear_bound_is_the_sum_over_rounds(order, horizon):
    position = max((horizon / 2) ** (1 / order), 4 ** (1 / (order - 1)))
    weight = position**-order / 2
    quiet = (1 - weight) ** (2 * np.arange(horizon) + 1)
    expected = (weight * position) ** 2 / 2 * np.sum(quiet / (1 + quiet))
    assert linear_lower_bound(horizon, order) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("dimension", "cells", "smoothness"), [(1, 5, 1), (2, 4, 1), (1, 50, 0.5)])
def test_smooth_bound_is_the_regret_of_the_posterior_price(dimension, cells, smoothness):
    rng, runs, horizon = np.random.default_rng(0), 400, 2000
    gap = (2 * cells) ** -smoothness
    # By symmetry one cell is enough: a round falls in it with probability cells**-d.
    inside = rng.random((runs, horizon)) < cells**-dimension
    value = gap * (1 - np.abs(rng.uniform(-1, 1, (runs, horizon, dimension))).max(axis=2)) * inside
    calm = 1 - value * 2 * gap  # At p = 2 the spike sits at 1 / (2 gap).
    odds = np.cumprod(calm**2, axis=1) / calm
    price = value * odds / (1 + odds)
    totals = cells**dimension * (price**2 + odds * (value - price) ** 2).sum(axis=1) / 2
    exact = smooth_lower_bound(horizon, 2, smoothness, dimension, cells=cells)
    assert abs(totals.mean() - exact) < 4 * totals.std() / np.sqrt(runs) < 0.1 * exact


def test_one_round_of_the_smooth_bound_by_quadrature():
    def cost(radius):
        value = (1 - radius) / 10
        calm = 1 - value / 25
        return 3 * radius**2 * value**2 / 2 * calm / (1 + calm)

    assert smooth_lower_bound(1, 1.5, 1, 3, cells=5) == pytest.approx(quad(cost, 0, 1)[0], rel=1e-9)


@pytest.mark.parametrize("horizon", [1, 100, 2**14])
def test_default_cells_are_the_hardest(horizon):
    best = max(smooth_lower_bound(horizon, 1.5, 1, 1, cells=k) for k in range(1, 60))
    assert smooth_lower_bound(horizon, 1.5, 1, 1) == pytest.approx(best, rel=2e-3)


@pytest.mark.parametrize(("p", "beta", "d"), [(1.3, 1, 1), (1.7, 0.5, 2), (2, 1, 3)])
def test_smooth_bound_has_the_minimax_exponent(p, beta, d):
    horizons = [2**56, 2**59, 2**62]
    slope = fit_rate(horizons, [smooth_lower_bound(t, p, beta, d) for t in horizons]).slope
    assert slope == pytest.approx(1 - 2 * beta * (p - 1) / (beta * p + d * (p - 1)), abs=0.005)


def test_a_spike_too_rare_for_floats_is_never_seen():
    assert linear_lower_bound(1000, 1.0001) == pytest.approx(1000 / 8**2 / 4)


def test_formulas_at_known_points():
    assert spike_weight(0.05, 1.5) == pytest.approx(0.0005)
    assert tent_height(0.5, 0.5) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("horizon", 0),
        ("horizon", 2**70),
        ("moment_order", 1),
        ("moment_order", 2.5),
        ("smoothness", 1.5),
        ("dimension", 1.5),
        ("cells", 0),
    ],
)
def test_bad_input_is_named(name, value):
    good = {"horizon": 10, "moment_order": 1.5, "smoothness": 1, "dimension": 1}
    with pytest.raises(ValueError, match=name):
        smooth_lower_bound(**good | {name: value})


@pytest.mark.parametrize("order", [1.1, 1.5, 2])
@pytest.mark.parametrize("share", [0.1, 1])
def test_the_largest_spike_meets_the_assumptions_and_costs_what_the_bounds_assume(order, share):
    weight = spike_weight(1 / 8, order)
    noise = Bumps([0, 1 / 8 / weight], [1 - share * weight, share * weight]).centred()
    assert noise.absolute_moment(order) <= 1
    assert price_regret(-share / 8, noise) == pytest.approx((1 - share * weight) * (share / 8) ** 2)
