"""Steps of textbook proofs and their false twins, typed as text."""

import runpy
from pathlib import Path

import mpmath as mp
import pytest
import sympy as sp

from fastrates.proof import checker
from fastrates.proof.checker import check

claims = runpy.run_path(str(Path(__file__).with_name("claims.py")))
oracle = runpy.run_path(str(Path(__file__).with_name("oracle.py")))
TABLES = claims["tables"]("textbook.txt")
LINES = [line for name in TABLES if name not in ("hard", "further") for line in TABLES[name]]


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A slow processor must not fail a test of the rules."""
    monkeypatch.setattr(checker, "SECONDS", 120)


def as_numbers(witness):
    def function(formula):
        variables, body = formula.args
        return lambda *args: oracle["value"](body, dict(zip(variables, args, strict=True)))

    return {
        key: function(value) if isinstance(value, sp.Lambda) else mp.mpf(value.evalf(mp.mp.dps))
        for key, value in witness.items()
    }


@pytest.mark.parametrize("line", LINES)
def test_verdict(line):
    expected, *question = claims["as_text"](line)
    verdict = check(*question)
    assert verdict.status == expected
    if expected == "refuted" and "density" not in line:
        with mp.workdps(500):
            point = as_numbers(verdict.witness)
            assert all(oracle["holds"](hypothesis, point) for hypothesis in verdict.where)
            try:
                assert not oracle["holds"](verdict.claim, point)
            except oracle["Unknown"]:
                assert any(
                    word in line for word in ("Sum", "Integral", "Limit", "Derivative", "erfc")
                )


@pytest.mark.parametrize(
    ("claim", "named"),
    [
        ("x <= O(x)", "O"),
        ("asin(x) >= x", "asin"),
        ("Product(1 + 1/k**2, (k, 1, oo)) < 4", "an infinite product"),
        ("Derivative(g(x), x)**2 >= 0", "the derivative of g"),
        ("Integral(g(x)**2, (x, 0, 1)) >= 0", "the integral of g"),
    ],
)
def test_what_cannot_be_read_is_named(claim, named):
    verdict = check(claim)
    assert verdict.status == "undecided" and f"no rules for {named}" in verdict.method


def test_a_hypothesis_on_one_index_is_not_used_against_its_author():
    verdict = check("Sum(a(t), (t, 1, n)) >= 0", ["a(t) >= 0", "n >= 1"], "n")
    assert verdict.status == "undecided" and "a(t) >= 0 is about one point" in verdict.method
