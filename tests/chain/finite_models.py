"""Evaluate a chain's formulas on finite probability spaces, with none of the chain's own logic.

Polynomial arithmetic is exact. A quantifier runs over a grid, or over all outcomes. Integrals are
midpoint sums, exact for steps at multiples of 1/8, and limits are read off at a late term.
"""

import math
import operator
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import sympy as sp

from fastrates.proof.chain import terms

GRID = [Fraction(n, 2) for n in range(-4, 5)]
INDICES = (1, 2, 3)
LATE, FAR, ROUND_OFF = 60, 6, 1e-9


class Law(tuple):
    """Pairs of a point and its mass."""

    def mean(self, f):
        return sum(mass * f(point) for point, mass in self)


def samples(law, n):
    rows = product(law, repeat=n)
    padding = (0,) * (len(INDICES) - n)
    return Law(((*(x for x, _ in r), *padding), math.prod(mass for _, mass in r)) for r in rows)


CONSTANTS = {
    "entry": lambda sequence, i: sequence[i - 1],
    "samples": samples,
    "endless": lambda law: samples(law, len(INDICES)),
    "point": lambda a: Law([(a, 1)]),
    "mix": lambda t, *laws: Law(
        (x, mass * weight) for law, weight in zip(laws, (t, 1 - t), strict=True) for x, mass in law
    ),
    "uniform": lambda a, b: Law((x, Fraction(1, len(_steps(a, b)))) for x in _steps(a, b)),
}
FUNCTIONS = {
    sp.Add: lambda *parts: sum(parts),
    sp.Mul: lambda *parts: math.prod(parts),
    sp.Pow: lambda base, power: 0 if base == 0 and power < 0 else Fraction(base) ** power,
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.exp: math.exp,
    sp.log: math.log,
    sp.floor: math.floor,
    sp.Not: operator.not_,
}


def any_function(seed, values=GRID):
    return lambda *point: random.Random(hash((seed, point))).choice(values)


def any_law(rng, size=2):
    weights = [rng.randint(1, 4) for _ in range(size)]
    return Law(
        zip(rng.sample(GRID, size), (Fraction(w, sum(weights)) for w in weights), strict=True)
    )


def _steps(low, high):
    return [low + Fraction(2 * k + 1, 16) for k in range(max(0, round((high - low) * 8)))]


def value(expr, model):
    """Evaluate a formula or a term; `model` maps each name to a number, law or function."""
    if isinstance(expr, terms.Binder):
        return _bound(expr, model)
    if expr.is_Symbol:
        return CONSTANTS[expr.name] if isinstance(expr, terms.Constant) else model[expr.name]
    if expr.is_Rational:
        return expr.p if expr.q == 1 else Fraction(expr.p, expr.q)
    if expr in (sp.true, sp.false) or isinstance(expr, terms.Finite):
        return expr is not sp.false
    parts = (value(arg, model) for arg in expr.args)
    if isinstance(expr, sp.Implies):
        return not next(parts) or next(parts)
    if isinstance(expr, sp.And | sp.Or):
        return (all if isinstance(expr, sp.And) else any)(parts)
    if isinstance(expr, sp.Piecewise):
        return next(value(case.args[0], model) for case in expr.args if value(case.args[1], model))
    if isinstance(expr, sp.Rel):
        return _compare(expr.rel_op, *parts)
    return next(parts)(*parts) if isinstance(expr, terms.Call) else FUNCTIONS[expr.func](*parts)


def _compare(sign, left, right):
    tie = left == right or (not isinstance(left, tuple) and abs(left - right) < ROUND_OFF)
    if sign == "!=":
        return not tie
    return "=" in sign if tie else sign != "==" and (left < right) == ("<" in sign)


def _bound(expr, model):
    x = expr.args[0]

    def at(place):
        return lambda point: value(expr.args[place], model | {x.name: point})

    if isinstance(expr, terms.Mean):
        return value(expr.args[2], model).mean(at(1))
    if isinstance(expr, terms.Total):
        high = LATE if expr.args[3] is sp.oo else value(expr.args[3], model)
        return sum(map(at(1), range(value(expr.args[2], model), high + 1)))
    if isinstance(expr, terms.Area):
        high = FAR if expr.args[3] is sp.oo else value(expr.args[3], model)
        return sum(map(at(1), _steps(value(expr.args[2], model), high))) / Fraction(8)
    if isinstance(expr, terms.Lim):
        return at(1)(LATE)
    if isinstance(expr, terms.Seq):
        return tuple(map(at(1), INDICES))
    if isinstance(expr, terms.Sup):
        return max(map(at(1), filter(at(2), _range(expr, model))))
    if isinstance(expr, terms.ForAll):
        return all(map(at(1), _range(expr, model)))
    chance = value(expr.args[-1], model)
    if isinstance(expr, terms.Independent):
        wanted = samples(value(expr.args[2], model), len(INDICES))
        return _masses((at(1)(o), mass) for o, mass in chance) == _masses(wanted)
    joint = (((at(3)(o), at(1)(o)), mass) for o, mass in chance)
    mixed = (((at(3)(o), x), mass * m) for o, mass in chance for x, m in at(2)(o))
    return _masses(joint) == _masses(mixed)


def _masses(pairs):
    total = Counter()
    for point, mass in pairs:
        total[point] += mass
    return total


def _range(binder, model):
    x = binder.args[0]
    if f"all {x.name}" in model:
        return model[f"all {x.name}"]
    if x.name.rstrip("'") == terms.OUTCOME.name:
        return [outcome for outcome, _ in model["chance"]]
    if any(call.args[0] == x for call in binder.atoms(terms.Call)):
        return [any_function(seed, [0, Fraction(1, 2), 1]) for seed in range(6)]
    return range(-2, 6) if x.is_integer else GRID


def holds(fact, model):
    """Return whether a fact's premises hold in the model, and whether its formula does."""
    return all(value(p.formula, model) for p in fact.premises), value(fact.formula, model)
