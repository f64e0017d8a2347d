import dataclasses
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sympy as sp

from fastrates.proof import checker
from fastrates.proof.checker import check, follows, refutation

claims = runpy.run_path(str(Path(__file__).with_name("claims.py")))
x, y = sp.symbols("x y", real=True)


def refutes(claim, where, witness):
    return refutation(claim, where, witness) is not None


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not turn a verdict into a time-out."""
    monkeypatch.setattr(checker, "SECONDS", 120)


@pytest.mark.parametrize(
    "line",
    [line for name in ("samples", "powers", "calculus", "traps") for line in claims["table"](name)],
)
def test_verdict(line):
    expected, claim, where = claims["parse"](line)
    verdict = check(claim, where)
    assert verdict.status != "proved" if expected == "unproved" else verdict.status == expected
    assert (verdict.witness is not None) == (verdict.status == "refuted")


@pytest.mark.parametrize("line", [s for s in claims["table"]("samples") if "refuted" in s])
def test_sympy_agrees_with_the_witness(line):
    _, claim, where = claims["parse"](line)
    witness = check(claim, where).witness
    assert all(value.is_Rational for value in witness.values())
    assert all(hypothesis.subs(witness) for hypothesis in where)
    gap = (claim.lhs - claim.rhs).subs(witness).evalf(60)
    assert not sp.Rel(gap, 0, claim.rel_op)


def test_verdict_is_frozen_and_true_only_when_proved():
    proved, refuted, undecided = check(x**2 + 1 > x), check(x > 1), check(1 / x**2 + 1 > 1)
    assert proved and not refuted and not undecided
    assert repr(proved) == "proved (real arithmetic)"
    assert "do not show that x is not zero" in undecided.method
    with pytest.raises(dataclasses.FrozenInstanceError):
        undecided.status = "proved"


def test_contradiction_is_named():
    assert check(x > 5, [x > 1, x < 0]).method == "the hypotheses contradict each other"


def test_hypotheses_come_in_any_order_and_nesting():
    claim, low, high = x > 1, x > 0, sp.log(x) > 0
    for where in ([high, low], (low, [high]), sp.And(low, high), {low, high}, iter([high, low])):
        assert check(claim, where)


def test_assumptions_are_hypotheses():
    positive, plain = sp.Symbol("u", positive=True), sp.Symbol("v")
    verdict = check(positive**3 + 1 > positive)
    assert verdict and str(verdict.where) == "(u > 0,)"
    assert check(plain**2 + 1 > plain)
    assert check(positive > 1, [positive < -1]).status == "undecided"


def test_a_witness_keeps_to_the_assumptions():
    odd = sp.Symbol("n", odd=True, positive=True)
    assert check(odd**2 < 3).witness[odd] % 2 == 1
    assert check(sp.Ne(odd**2 + odd, 6, evaluate=False)).status != "refuted"


u, k = sp.Symbol("u", positive=True), sp.Symbol("k", integer=True, positive=True)
even = sp.Symbol("n", even=True)


@pytest.mark.parametrize(
    ("simplified", "wrong"),
    [
        (sp.Integral(sp.Abs(u), (u, -1, 1)), 0),
        (sp.Limit(sp.sign(u), u, 0, "-"), 1),
        (sp.Limit(sp.sign(u), u, -sp.oo), 1),
        (sp.Sum(sp.sign(k), (k, 0, 3)), 4),
        (sp.Sum((-1) ** even, (even, 0, 3)), 4),
        (sp.Subs(sp.Abs(u), u, -1), -1),
    ],
)
def test_a_bound_variable_may_not_leave_its_assumptions(simplified, wrong):
    assert "outside the assumptions" in check(sp.Eq(simplified, wrong, evaluate=False)).method


def test_a_bound_variable_may_fill_its_assumptions():
    assert check(sp.Eq(sp.Integral(u, (u, 0, x)), x**2 / 2), [x >= 0])
    assert check(sp.Eq(sp.Limit(x * sp.sin(u) / u, u, 0), x))
    assert check(sp.Eq(sp.Sum(x / 2**k, (k, 1, sp.oo)), x))


def test_assumptions_on_a_function_can_contradict_the_hypotheses():
    whole, positive = sp.Function("g", integer=True), sp.Function("h", positive=True)
    assert check(x > 5, [whole(x) > 0, whole(x) < 1]).status == "undecided"
    assert check(y < 1, [positive(x) < y, y < 0]).status == "undecided"
    assert check(whole(x) >= 1, [whole(x) > 0])


def test_a_hypothesis_does_not_help_to_evaluate_itself():
    where = [sp.Integral(sp.Abs(y), (y, 0, x)) > 0]
    assert refutes(x > 2, where, {x: 1})
    assert not refutes(x > 2, where, {x: -1})


@pytest.mark.parametrize("claim", [sp.exp(x) > 1 + x, sp.atan(x) < x])
def test_round_off_is_no_witness(claim):
    assert not refutes(claim, [x > 0], {x: sp.Rational(1, 2**250)})


def test_an_integer_symbol_is_shown_as_a_hypothesis():
    n = sp.Symbol("n", integer=True)
    assert r"For $n \in \mathbb{Z}$" in check(n**2 >= n)._repr_markdown_()


def test_a_collapsed_claim_is_neither_proved_nor_refuted():
    tail = sp.Integral(x ** sp.Rational(-3, 2), (x, 1, sp.oo))
    bump = sp.Integral(sp.exp(-((x - 30) ** 2)), (x, -sp.oo, sp.oo))
    for claim in (sp.Eq(x / x, 1), sp.Eq(x, x + 1), sp.Eq(tail, 2), bump < 1):
        verdict = check(claim)
        assert verdict.status == "undecided" and "write it as text" in verdict.method
    assert not refutes(sp.false, [], {})


def test_collapsed_hypotheses():
    assert check(u**2 + 1 > u, [u > 0])
    assert "a hypothesis into False" in check(x > 1, [u < 0]).method


def test_a_link_of_a_chain_needs_no_point():
    assert follows(x > 5, [x > 1, x < 0]) and follows(x > 5, [sp.false])
    assert follows(x > 5, [x > 1]).status == "refuted"


def test_closed_claims():
    assert check(sp.Lt(sp.log(2), sp.log(2) + sp.Rational(1, 10**100), evaluate=False))
    assert check(sp.Eq(sp.sqrt(3 + 2 * sp.sqrt(2)), 1 + sp.sqrt(2), evaluate=False))
    assert check(sp.Gt(sp.pi, sp.Rational(22, 7), evaluate=False)).witness == {}


def test_unevaluated_expressions_keep_their_gaps():
    ratio = sp.Mul(x, sp.Pow(x, -1), evaluate=False)
    assert check(sp.Eq(ratio, 1, evaluate=False)).status == "undecided"
    kept = sp.Eq(x * sp.UnevaluatedExpr(1 / x), 1)
    assert check(kept).status == "undecided" and check(kept, [x > 0])
    assert check(sp.Eq(sp.Pow(0, 0, evaluate=False), 1, evaluate=False)).status == "undecided"


def test_names_are_only_names():
    first, second = sp.Symbol("v1) (assert false", real=True), sp.Symbol("1/0", real=True)
    assert check(first <= second).status == "refuted"
    assert check(sp.Dummy("t") <= sp.Dummy("t")).status == "refuted"


@pytest.mark.parametrize(
    ("claim", "where", "error", "message"),
    [
        (x <= 0.1, (), TypeError, r"0\.1 is not exact: write sympy\.Rational\(1, 10\)"),
        (x > 0, [x > 1 / 3], TypeError, r"Rational\(1, 3\)"),
        (x > 0, [x > 1e-17], TypeError, rf"Rational\(1, {10**17}\)"),
        (x**2.0 > -1, (), TypeError, r"Integer\(2\)"),
        (x == y, (), TypeError, r"claim holds Python's False.*Eq\(a, b\)"),
        (x > 0, [x != 0], TypeError, "where holds Python's True"),
        (x - y, (), TypeError, "claim needs text"),
        (x > 0, {x: 1}, TypeError, "where needs text"),
        (x > 0, [sp.Symbol("x") > 1], ValueError, "two different symbols are named x"),
        (sp.Eq(sp.Symbol("z", imaginary=True) ** 2, x), (), ValueError, "z must be real"),
        (sp.Eq(sp.Function("g", imaginary=True)(x) ** 2, x), (), ValueError, "must be real"),
        (x > 2**0.5, (), TypeError, r"the formula that gave it, such as sympy\.sqrt"),
        (sp.And(x, y > 0), (), TypeError, "claim needs text.*not x"),
        (x > 0, [sp.Q.positive(x)], TypeError, "where needs text"),
        (sp.Eq(x > 0, y > 0, evaluate=False), (), TypeError, "must compare real numbers"),
    ],
)
def test_bad_input(claim, where, error, message):
    with pytest.raises(error, match=message):
        check(claim, where)


def test_refutes():
    claim, where = sp.log(x) > 1 / y, [x < 5]
    assert refutes(claim, where, {x: 2, y: 1})
    assert not refutes(claim, where, {x: 3, y: 1})
    assert not refutes(claim, where, {x: 6, y: sp.Rational(1, 9)})
    assert not refutes(claim, where, {x: 2, y: 0})
    assert not refutes(claim, where, {x: sp.I, y: 1})
    assert not refutes(claim, where, {x: sp.E, y: 1 + sp.Rational(1, 10**50)})
    assert refutes(claim, where, {x: sp.E, y: 1})
    with pytest.raises(ValueError, match="no value for y"):
        refutes(claim, where, {x: 2})
    with pytest.raises(TypeError, match="Rational"):
        refutes(claim, where, {x: 2, y: 0.5})


def test_refutes_an_integral_at_a_witness():
    claim = sp.Eq(sp.Integral(y**-x, (y, 1, sp.oo)), 1 / x)
    assert refutes(claim, [], {x: 2})


@pytest.mark.parametrize(
    "claim",
    [
        sp.Le((x + 1) ** 10**12, (x + 1) ** (10**12 + 2) + 1, evaluate=False),
        sp.Le(12 ** (x + sp.Rational(10**9 - 1, 10**9)), 13 * 12**x, evaluate=False),
        sp.Le(sp.exp(sp.exp(sp.exp(x**2))), sp.exp(sp.exp(sp.exp(x**2 + 1))), evaluate=False),
        sp.Le(x, x**2 + 10**5000, evaluate=False),
        sp.Gt(sp.Sum(2**k, (k, 1, 10**10)), -(x**2), evaluate=False),
        sp.Gt(2 ** sp.Sum(k, (k, 1, 10**6)), -(x**2), evaluate=False),
        sp.Gt(sp.Integral(x * 2 ** (x + 10**10), (x, 0, 1)), 0, evaluate=False),
    ],
    ids=["degree", "root", "tower", "digits", "sum", "exponent", "integral"],
)
def test_huge_true_claims_come_back_unrefuted(claim, monkeypatch):
    monkeypatch.setattr(checker, "SECONDS", 1)
    assert check(claim).status != "refuted"


def test_threads_agree():
    work = [sp.exp(x) >= 1 + x, sp.exp(x) >= 2 * x + 1] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(check, work)) == list(map(check, work))
