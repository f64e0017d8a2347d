import numpy as np
import pytest
import sympy as sp
from scipy import integrate

from fastrates.control import formulas
from fastrates.control.formulas import exponent


def test_exponent_is_the_smaller_of_the_two_printed_exponents():
    rng = np.random.default_rng(0)
    q, m = rng.uniform(0, 1, 500), rng.uniform(0.1, 8, 500)
    p = q + rng.exponential(2, 500)
    assert exponent(p, q, m) == pytest.approx(np.minimum(p / (2 * (p - q)), (m + 1) / (2 * m)))


@pytest.mark.parametrize(("shape", "expected"), [((1, 1, 2), (3, 4)), ((3, 0, 5), (1, 2))])
def test_exponent_at_the_edges_of_its_domain(shape, expected):
    assert exponent(*shape) == pytest.approx(expected[0] / expected[1])
    assert exponent(*map(sp.Integer, shape)) == sp.Rational(*expected)


def test_exponent_broadcasts_and_takes_symbols():
    assert exponent([[1], [4]], [0, 1], 1) == pytest.approx(np.array([[0.5, 1], [0.5, 2 / 3]]))
    p = sp.Symbol("p")
    assert exponent(p, 1, 1).subs(p, 3) == sp.Rational(3, 4)


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ((0, 0, 1), "growth"),
        ((0.5, 1, 1), "growth"),
        ((2, -0.1, 1), "regularity"),
        ((2, 1.1, 1), "regularity"),
        ((2, 1, 0), "margin"),
        ((2, 1, np.nan), "margin"),
    ],
)
def test_exponent_names_the_bad_argument(shape, name):
    with pytest.raises(ValueError, match=name):
        exponent(*shape)


def test_plus_family_against_values_worked_by_hand():
    assert formulas.blend([-1, 0, 0.5, 1], 3) == pytest.approx([0, 1 / 2, 27 / 28, 1])
    assert formulas.plus_width(-0.5, 2) == pytest.approx(0.5)
    values = formulas.plus_action_value([0.25, 0.5, 0.75], 0.5, -0.4, 0.5, 2, 3)
    assert values == pytest.approx([0.9 / 64 - 0.04, 0.9 / 8 - 0.04, 0.9 * 27 / 64])
    area, _ = integrate.quad(lambda x: 0.7 - x**2.5, 0, 0.4)
    assert formulas.plus_gain(0.4, 0.7, 2.5) == pytest.approx(area)


def test_minus_and_joint_families_against_values_worked_by_hand():
    assert formulas.minus_width(-1 / 32, 3, 0.5) == pytest.approx(1 / 4)
    assert formulas.minus_value(-1 / 32, 3, 0.5) == pytest.approx(1 / 64)
    actions, tilt, penalty = [-0.75, 0.04], np.array([-0.3, 0.12]), np.array([0.5, 0.21]) ** 3
    assert formulas.minus_action_value(actions, 0.6, 0.25, 3, 0.5) == pytest.approx(tilt - penalty)
    joint = formulas.joint_action_value(0.3, actions, 0.6, 0.25, 3, 0.5, 2)
    assert joint == pytest.approx(tilt - 0.09 * penalty)
