"""Seeded random claims, judged on a grid by arithmetic that the checker does not share."""

import operator
import random
from contextlib import suppress
from fractions import Fraction
from itertools import product

import mpmath
import pytest
import sympy as sp

from fastrates.proof.checker import check
from fastrates.proof.core.budget import OutOfBudget
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.reading import translate
from fastrates.proof.core.solver import Solver
from fastrates.proof.inquiry import FIRST_MOVES, LAST_MOVES

x, y = sp.symbols("x y", real=True)
GRID = list(product([Fraction(n, 4) for n in (-12, -4, -1, 0, 1, 2, 4, 5, 8, 20)], repeat=2))
RELATIONS = [(sp.Le, operator.le), (sp.Lt, operator.lt), (sp.Eq, operator.eq), (sp.Ne, operator.ne)]
DOMAINS = [
    ([], lambda a, b: True),
    ([x > 0, y > 0], lambda a, b: a > 0 and b > 0),
    ([x >= 0, y >= x], lambda a, b: 0 <= a <= b),
    ([x >= 1, y > 0, y <= 1], lambda a, b: a >= 1 and 0 < b <= 1),
]


def real_power(base, exponent):
    if base < 0 or (base == 0 and exponent <= 0) or abs(exponent) > 200:
        raise ZeroDivisionError
    return mpmath.power(base, exponent)


def real_log(value):
    return mpmath.log(real_power(value, -1)) * -1


# Unevaluated, so that SymPy cannot cancel a gap in the domain before the checker sees it.
EXACT = [
    (lambda a, b: sp.Add(a, b, evaluate=False), operator.add),
    (lambda a, b: sp.Add(a, sp.Mul(-1, b, evaluate=False), evaluate=False), operator.sub),
    (lambda a, b: sp.Mul(a, b, evaluate=False), operator.mul),
    (lambda a, b: sp.Mul(a, sp.Pow(b, -1, evaluate=False), evaluate=False), operator.truediv),
    (lambda a, b: sp.Pow(a, 2, evaluate=False), lambda a, b: a * a),
    (lambda a, b: sp.Abs(a, evaluate=False), lambda a, b: abs(a)),
    (lambda a, b: sp.sign(a, evaluate=False), lambda a, b: a * 0 + (a > 0) - (a < 0)),
]
TRANSCENDENTAL = [
    (lambda a, b: sp.Pow(a + 0, b, evaluate=False), real_power),
    (lambda a, b: sp.log(a, evaluate=False), lambda a, b: real_log(a)),
    (lambda a, b: sp.exp(a, evaluate=False), lambda a, b: real_power(mpmath.e, a)),
]


def expression(rng, operations, depth):
    """Return a SymPy expression, and a Python function that evaluates it."""
    if depth == 0:
        n = rng.randint(1, 3)
        leaves = [(x, lambda a, b: a), (y, lambda a, b: b)] * 2
        return rng.choice([*leaves, (sp.Integer(n), lambda a, b: a * 0 + n)])
    build, compute = rng.choice(operations)
    (left, f), (right, g) = (expression(rng, operations, rng.randrange(depth)) for _ in range(2))
    if compute(2, 1) == compute(2, 3):
        return build(left, right), lambda a, b: compute(f(a, b), None)
    return build(left, right), lambda a, b: compute(f(a, b), g(a, b))


def outcome(function, point):
    try:
        return function(*point)
    except ZeroDivisionError:
        return None


@pytest.mark.parametrize("seed", range(3))
def test_verdicts_agree_with_exact_evaluation(seed):
    rng, statuses = random.Random(seed), []
    for _ in range(30):
        (left, f), (right, g) = (expression(rng, EXACT, 3) for _ in range(2))
        (relation, compare), (where, admits) = rng.choice(RELATIONS), rng.choice(DOMAINS)
        verdict = check(relation(left, right, evaluate=False), where)
        statuses.append(verdict.status)

        def holds(a, b, f=f, g=g, compare=compare):
            return compare(f(a, b), g(a, b))

        outcomes = {outcome(holds, point) for point in GRID if admits(*point)}
        if verdict.status == "proved":
            assert outcomes == {True}, verdict.claim
        elif verdict.status == "undecided":
            assert False not in outcomes, verdict.claim
        elif all(value.is_Rational for value in verdict.witness.values()):
            point = [Fraction(str(verdict.witness.get(symbol, 1))) for symbol in (x, y)]
            assert admits(*point) and holds(*point) is False, verdict.claim
    assert {"proved", "refuted"} <= set(statuses)


@pytest.mark.parametrize("seed", range(2))
def test_the_prover_alone_proves_nothing_false(seed):
    """In check() the search refutes most false claims first, which would hide an unsound rule."""
    rng, tried = random.Random(seed), 0
    while tried < 8:
        (left, f), (right, g) = (expression(rng, EXACT[:4] + TRANSCENDENTAL, 2) for _ in range(2))
        where, admits = rng.choice(DOMAINS[1:])
        with mpmath.workdps(50):
            points = [[mpmath.mpf(float(v)) for v in point] for point in GRID if admits(*point)]
            gaps = [outcome(lambda a, b, f=f, g=g: f(a, b) - g(a, b), point) for point in points]
        failures = sum(gap is not None and gap < -1e-20 for gap in gaps)
        if 0 < failures <= len(gaps) / 3:
            tried += 1
            goal, known = translate(sp.Ge(left, right, evaluate=False)), map(translate, where)
            prover = Prover(Solver(0.5), FIRST_MOVES, LAST_MOVES)
            with suppress(OutOfBudget):
                assert not prover.proves(goal, tuple(known), depth=1), (goal, where)


@pytest.mark.parametrize("seed", range(5))
def test_integrals_agree_with_quadrature(seed):
    rng = random.Random(seed)
    kink, low, high = (sp.Rational(rng.randint(-8, 8), 4) for _ in range(3))
    shape = rng.choice([sp.Abs(x - kink), sp.Max(x, kink) ** 2, sp.exp(-sp.Abs(x - kink))])
    body = shape * rng.choice([1, x, sp.sign(x)])
    cuts = sorted({low, high} | {c for c in (kink, 0) if min(low, high) < c < max(low, high)})
    value = mpmath.quad(sp.lambdify(x, body, "mpmath"), [float(c) for c in cuts])
    value = sp.Rational(float(value)) * sp.sign(high - low)
    error = sp.Abs(sp.Integral(body, (x, low, high)) - value, evaluate=False)
    assert check(sp.Lt(error, sp.Rational(1, 10**9), evaluate=False))
