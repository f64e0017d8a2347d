"""The formulas at points worked out by hand."""

import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import integrate, stats

from fastrates import trade
from fastrates.trade import formulas


def test_values():
    assert_allclose(trade.linear_exponent([1.2, 1.5, 1.8, 2]), [2 / 3, 1 / 3, 1 / 9, 0])
    assert_allclose(trade.smooth_exponent([1.2, 1.5, 1.8], 1, 1), [5 / 7, 1 / 2, 5 / 13])
    assert trade.smooth_exponent(2, 0.5, 3) == pytest.approx(3 / 4)
    assert formulas.raw_moment(1.5, 1, 3) == pytest.approx(8)
    assert formulas.threshold(1.5, 8, 54, 2) == pytest.approx(36)
    assert formulas.radius(1.5, 8, 54, 2) == pytest.approx(16 / 3)
    assert formulas.bandwidth(2**9, 1.5, 0.5, 3) == pytest.approx(1 / 4)


@pytest.mark.parametrize("offset", [-2.5, -0.3, 0.4, 3])
@pytest.mark.parametrize(
    ("formula", "law"),
    [
        (formulas.uniform_regret, stats.uniform(loc=-0.5)),
        (formulas.laplace_regret, stats.laplace()),
        (formulas.normal_regret, stats.norm()),
        (formulas.student_regret, stats.t(1.7)),
        (formulas.pareto_regret, stats.pareto(1.8, loc=-2.25)),
    ],
)
def test_one_traders_regret(formula, law, offset):
    low, high = law.support()
    expected = integrate.quad(lambda s: s * law.pdf(s), 0, min(max(offset, low), high))[0]
    assert formula(offset, *law.args) == pytest.approx(expected)


def test_symbols():
    p = sp.Symbol("p")
    assert sp.simplify(trade.linear_exponent(p) - (2 / p - 1)) == 0


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((1, 1, 1), "moment_order"),
        ((2.1, 1, 1), "moment_order"),
        ((2, 0, 1), "smoothness"),
        ((2, 1.1, 1), "smoothness"),
        ((2, 1, 0), "dimension"),
    ],
)
def test_domain(arguments, name):
    with pytest.raises(ValueError, match=name):
        trade.smooth_exponent(*arguments)


def test_exponents_pair_a_frame_with_a_list():
    orders = pd.DataFrame({"p": [1.5, 2]})
    assert trade.smooth_exponent(orders, 1, [1, 2]).tolist() == [0.5, 0.5]
    with pytest.raises(TypeError, match="smoothness must be one number"):
        trade.smooth_exponent(sp.Symbol("p"), [0.5, 1], 1)
