import numpy as np
import pytest
from scipy import stats

from fastrates import control


def one_stage(reward):
    """The state is redrawn uniformly whatever is done, so gaps in Q are gaps in the reward."""
    return control.Problem(lambda x, a, w: w, reward, (0, 1), (-1, 1), 0.5)


@pytest.mark.parametrize("regularity", [0, 0.5, 1])
def test_estimation_error_of_a_linear_tilt(regularity):
    problem = control.Problem(lambda x, a, w: 0, lambda x, a, w: x * a * w, (0, 2), (-1, 1), 0.5)
    tilted, flat = (control.solve(problem, [w], cells=4) for w in (0.1, 0))
    error = control.estimation_error(tilted, flat, regularity)
    assert (error.uniform, error.modulus) == pytest.approx((0.2, 0.4 / 2**regularity))


@pytest.mark.parametrize(("growth", "margin"), [(1.5, 1), (2, 2), (3, 0.5)])
def test_growth_and_margin_of_a_power_law(growth, margin):
    problem = one_stage(lambda x, a, w: -(x**margin) * np.abs(a - 0.25) ** growth)
    optimum = control.solve(problem, stats.uniform(), cells=16)
    assert control.growth_exponent(optimum, 0.5, [0.01, 0.1]) == pytest.approx(growth, abs=1e-3)
    states = np.array([0.3, 0.8])
    assert control.growth_coefficient(optimum, states, growth) == pytest.approx(
        states**margin, 0.01
    )
    measure = control.occupancy(problem, lambda x: 0, stats.uniform(), start=1, cells=64)
    mass = control.margin_mass(optimum, measure, states**margin, growth)
    assert mass == pytest.approx(states / 2, abs=0.01)


@pytest.mark.parametrize(
    ("noise", "shift", "exact"),
    [
        (stats.norm(), 0.3, 4 * stats.norm.cdf(0.15) - 2),
        (stats.gamma(0.5), -1e-4, 2 * stats.gamma(0.5).cdf(1e-4)),
        (stats.poisson(6), 1, 2 * stats.poisson(6).pmf(6)),
        (stats.poisson(6), 0, 0),
        ([stats.norm()] * 2, [0.3, 0.4], 4 * stats.norm.cdf(0.25) - 2),
        ([0.1, 0.2, 0.3, 0.4], 0.1, 0.5),
        (control.Mixture([stats.randint(0, 1), stats.uniform()]), 1e-6, 1 + 1e-6),
    ],
)
def test_shift_modulus(noise, shift, exact):
    assert control.shift_modulus(noise, shift) == pytest.approx(exact, rel=1e-4)


def test_growth_is_refused_where_it_has_no_meaning():
    optimum = control.solve(one_stage(lambda x, a, w: 0), [0], cells=4)
    with pytest.raises(ValueError, match="not unique"):
        control.growth_exponent(optimum, 0.5, [0.1, 0.2])
    with pytest.raises(ValueError, match="that far"):
        control.growth_exponent(optimum, 0.5, [1, 5])


SHOP = control.Inventory(10, 1, 0.5, 4, 0.95)
SMALL = control.Inventory(5, 1, 0.5, 4, 0.95)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda best: control.estimation_error(best, SHOP), "optimum must be a Policy"),
        (lambda best: control.estimation_error(control.solve(SMALL, [1]), best), "same box"),
        (lambda best: control.estimation_error(best, best, states=[]), "number of states"),
        (lambda best: control.growth_coefficient(best, [0], actions=[]), "number of actions"),
        (lambda best: control.growth_exponent(best, 0, [0.1]), "distances"),
        (lambda best: control.growth_exponent(best, [0, 1], [0.1, 0.2]), "one state"),
        (lambda best: control.margin_mass(best, [1, 2], 0.1), "measure must be"),
        (lambda best: control.shift_modulus([stats.expon()] * 2, 0.1), "shift must have"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(control.solve(SHOP, [1, 2]))
