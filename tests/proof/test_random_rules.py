"""Seeded random claims for the rules on sums, limits and one variable, against plain numerics.

In check() the search refutes most false claims first, which would hide an unsound rule. So here
the rules run alone. ROUNDS=20 in the environment makes each test twenty times as long.
"""

import os
import random
import re
import runpy
from contextlib import suppress
from pathlib import Path

import mpmath as mp
import pytest
import sympy as sp

from fastrates.proof.calculus.estimates import Estimate
from fastrates.proof.calculus.operations import Calculus
from fastrates.proof.core.budget import OutOfBudget
from fastrates.proof.core.language import INFINITE, Total, Undecided, conjuncts, parts
from fastrates.proof.core.pieces import by_pieces
from fastrates.proof.core.points import enclosure, truth
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.solver import Solver
from fastrates.proof.inquiry import FIRST_MOVES, LAST_MOVES
from fastrates.proof.question import ask
from fastrates.proof.text import parse

claims = runpy.run_path(str(Path(__file__).with_name("claims.py")))
oracle = runpy.run_path(str(Path(__file__).with_name("oracle.py")))
seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("ROUNDS", 1))))
x, n = sp.Symbol("x", real=True), sp.Symbol("n", integer=True)

# Each is x + O(x**2) at 0.
NEAR_X = ["(exp(x) - 1)", "log(1 + x)", "atan(x)", "sin(x)", "tanh(x)", "x/(1 + x)", "x*exp(-x)"]
NEAR_X += ["(2*sqrt(1 + x) - 2)", "sqrt(pi)*erf(x)/2", "((1 + x)**(1 + x) - 1)", "x"]
GROWING = ["x", "x**2", "sqrt(x)", "(x + 3)", "sqrt(x**2 + x)", "(x + 1)**(3/2)", "x*log(x)"]


def rules_prove(question, seconds, first=FIRST_MOVES, last=LAST_MOVES, depth=2):
    with suppress(Undecided, OutOfBudget):
        calculus = Calculus(prover := Prover(Solver(seconds), first, last))
        known = ()
        for hypothesis in question.where:
            known = conjuncts(*known, calculus.defined(hypothesis, known))
        goal = calculus.defined(question.claim, known)
        return any(prover.proves(goal, known, level) for level in range(1, depth + 1))
    return False


def closed_form(text):
    with suppress(Undecided, OutOfBudget):
        calculus = Calculus(Prover(Solver(1), FIRST_MOVES, LAST_MOVES))
        calculus.defined(parse(f"{text} > 0"), ())
        (form,) = calculus.closed.values()
        return form if form in INFINITE else enclosure(form, 30, {})[0]
    return None


@seeds
def test_cutting_the_range_proves_nothing_false(seed):
    rng, proved = random.Random(seed), 0
    for _ in range(20):
        term = rng.choice(["0", "x**2/2", "x**2", "x**3/3", "x**2/1000", "1/1000", "x**3/6"])
        gap = f"{rng.choice(NEAR_X)} - {rng.choice(NEAR_X)} {rng.choice('++-')} {term}"
        low, high = rng.choice([(-1, 0), (-1, 1), (0, 1), (0, 10**9), (0, 3), (-1, 10**9), (2, 9)])
        where = [f"x {'>' if low < 0 else '>='} {low}", *[f"x <= {high}"] * (high < 10**9)]
        question = ask(f"{gap} {rng.choice(['>=', '>=', '>'])} 0", where)
        if rules_prove(question, 0.5, (), [by_pieces], depth=1):
            proved += 1
            with mp.workdps(200):
                steps = [mp.mpf(2) ** (k / 3) for k in range(-60, 30)]
                grid = [c + s * step for c in (low, 0, high) for s in (1, -1) for step in steps]
                for place in [*grid, *mp.linspace(low, min(high, 12), 101)[low < 0 :]]:
                    with suppress(oracle["Unknown"]):
                        inside = low <= place <= high and place > -1
                        assert not inside or oracle["holds"](question.claim, {x: place}), gap
    assert proved >= 2


@seeds
def test_limits_agree_with_values_far_out(seed):
    rng, found = random.Random(seed), 0
    for _ in range(25):
        small = [f"({f.replace('exp', 'EXP')})" for f in rng.sample(NEAR_X, 2)]
        a, b = (f.replace("x", f"({rng.choice([1, 1, 2, -1])}/x)").lower() for f in small)
        big, other = rng.sample(GROWING, 2)
        body = rng.choice(
            [
                f"({a} - {b})*x**{rng.randint(1, 3)}",
                f"(1 + {a})**{rng.choice(['x', 'sqrt(x)', '(x + 3)'])}",
                f"{big} - {other}",
                f"({big} - {other})*{a}",
                f"log({big})/log({other} + 1)",
                f"x*({a}/{b} - 1)",
            ]
        )
        if (limit := closed_form(f"Limit({body}, x, oo)")) is None:
            continue
        found += 1
        with mp.workdps(1500), suppress(oracle["Unknown"]):
            far = oracle["value"](parse(body), {x: mp.mpf(10) ** 300})
            # Logarithms converge slowly: log(log(x))/log(x) is 0.01 here.
            if limit in INFINITE:
                assert far * (1 if limit > 0 else -1) > 100, body
            else:
                assert abs(far - float(limit)) < 0.03 * max(1, abs(far)), body
    assert found >= 15


@seeds
def test_gaussian_and_gamma_integrals_agree_with_quadrature(seed):
    rng, found = random.Random(seed), 0
    for _ in range(8):
        a, b, c = (f"({rng.randint(low, 6)}/2)" for low in (1, -6, 1))
        if rng.random() < 0.6:
            body = f"(x - {c})**{rng.randint(1, 4)}*exp({b}*x - {a}*x**2)"
            ends = rng.choice([("-oo", "oo"), (b, "oo"), ("-oo", c), (c, b)])
        else:
            body, ends = f"x**({c} - 1/2)*exp(-{a}*x**{rng.choice([1, 2, 3])})", ("0", "oo")
        if (area := closed_form(f"Integral({body}, (x, {ends[0]}, {ends[1]}))")) is not None:
            found += 1
            low, high = (max(-40, min(40, oracle["value"](parse(end), {}))) for end in ends)
            tree = parse(body)
            value = mp.quad(lambda t, f=tree: oracle["value"](f, {x: t}), mp.linspace(low, high, 9))
            assert float(area) == pytest.approx(float(value), rel=1e-6, abs=1e-8), body
    assert found >= 6


@seeds
def test_bounds_on_sums_hold_when_the_terms_are_added(seed):
    rng, bounds = random.Random(seed), 0
    terms = ["1/k", "1/sqrt(k)", "log(k)/k", "sqrt(k)", "k**(-3/2)", "log(k + 1)", "exp(-k**2/9)"]
    terms += ["1/(k**2 + 1)", "-1/k**3", "1/factorial(k)", "sqrt(k)/2**k", "log(k)/k**2"]
    for term in rng.sample(terms, 4):
        low, prover = rng.randint(1, 3), Prover(Solver(20), (), [by_pieces])
        calculus = Calculus(prover)
        known = (calculus.defined(parse(f"n >= {low - 1}", integers="n"), ()),)
        whole = calculus.defined(parse(f"Sum({term}, (k, {low}, n))", integers="n"), known)
        (total,) = parts(whole, Total)
        for count in (0, 2):
            for bound in Estimate(prover, total, known).bounds(count):
                outcomes = [truth(bound, {n: sp.Integer(low + k)}) for k in (-1, 0, 1, 2, 5, 90)]
                assert False not in outcomes, (term, low, bound)
                bounds += True in outcomes
    assert bounds >= 4


def mutant(rng, claim, where):
    """Nudge a number, sharpen or turn a sign, or drop a hypothesis."""
    kind = rng.choice(["number", "number", "sign", "hypothesis"])
    if kind == "hypothesis" and where:
        return claim, rng.sample(where, len(where) - 1)
    if kind == "sign":
        signs = {"<=": ["<", ">="], ">=": [">", "<="], "==": ["<", ">"], "<": [">"], ">": ["<"]}
        return re.sub("<=|>=|==|<|>", lambda m: rng.choice(signs[m[0]]), claim, count=1), where
    texts = [claim, *where]
    places = [
        (i, m) for i, t in enumerate(texts) for m in re.finditer(r"(?<![\w.])\d+(?![.\w])", t)
    ]
    for index, found in rng.sample(places, min(1, len(places))):
        new = f"({found[0]} + {rng.choice(['1', '-1', '1/16', '-1/16'])})"
        texts[index] = texts[index][: found.start()] + new + texts[index][found.end() :]
    return texts[0], texts[1:]


@seeds
def test_no_false_mutant_of_a_textbook_step_is_proved(seed):
    rng, tried = random.Random(seed), 0
    lines = [line for table in claims["tables"]("textbook.txt").values() for line in table]
    steps = [s for s in lines if s.startswith("proved") and not re.search("oo|Int|Lim|Der", s)]
    while tried < 8:
        _, claim, where, integers = claims["as_text"](rng.choice(steps))
        question = ask(*mutant(rng, claim, where), integers)
        if oracle["counterexample"](question, rng, tries=60) is not None:
            tried += 1
            assert not rules_prove(question, 0.5), question.source
