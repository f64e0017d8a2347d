import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from fastrates import control, trade
from fastrates.formula import Formula

p, q = sp.symbols("p q", real=True)
ratio = Formula(p / (p - q), where=[q >= 0, p > q], growth=p, regularity=q)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, tuple])
def test_integers_in_any_container_broadcast(container):
    assert ratio(container([2, 3]), regularity=1).tolist() == [2, 1.5]


def test_substitution_is_simultaneous_and_exact():
    assert ratio(q, p) == q / (q - p)
    assert ratio(sp.Integer(4), 1) == sp.Rational(4, 3)


@pytest.mark.parametrize("growth", [[3, 1], sp.Integer(1)])
def test_a_point_outside_the_domain_is_named(growth):
    with pytest.raises(ValueError, match="need growth > regularity, got growth = 1"):
        ratio(growth, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.nan, 1), "growth must be finite"),
        ((2, "one"), "regularity must hold real numbers"),
        ((2 + 1j, 1), "growth must hold real numbers"),
        ((2,), "expected the arguments growth, regularity"),
        ((2, 1, 0), "expected the arguments"),
        (([2, 3], [0, 0, 1]), r"growth \(2,\), regularity \(3,\)"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ratio(*arguments)


def test_an_unused_branch_is_silent_but_a_missing_value_is_not():
    assert Formula(sp.Piecewise((1 / p, p > 0), (7, True)), x=p)([0, 2]).tolist() == [7, 0.5]
    with pytest.raises(ValueError, match="no value"):
        Formula(sp.sqrt(p), x=p)(-1)


def test_pickles_after_use():
    ratio(2, 1)
    assert pickle.loads(pickle.dumps(ratio))(3, 1) == 1.5


def test_at_infinity_the_result_is_the_limit():
    assert control.exponent(2, 1, sp.oo) == control.exponent(sp.oo, 1, 1) == sp.Rational(1, 2)
    assert control.exponent(sp.oo, 1, sp.oo) == sp.Rational(1, 2)
    assert control.exponent(p, q, sp.oo).subs({p: 2, q: 1}) == sp.Rational(1, 2)
    assert trade.smooth_exponent(2, 1, sp.oo) == ratio(sp.oo, q) == 1
    with pytest.raises(ValueError, match="no limit"):
        Formula(p / (p + q), x=p, y=q)(sp.oo, sp.oo)


@pytest.mark.parametrize("growth", [sp.nan, sp.zoo, sp.I, sp.true])
def test_a_symbolic_argument_must_be_real(growth):
    with pytest.raises(ValueError, match="growth must be real"):
        ratio(growth, 1)


def test_series_are_matched_by_label():
    assert ratio(pd.Series({"a": 2, "b": 3}), pd.Series({"b": 0, "a": 1})).tolist() == [2, 1]
