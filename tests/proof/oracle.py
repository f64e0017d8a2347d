"""Evaluate a written claim in mpmath's floating point. It shares no code with the checker."""

import math
import operator

import mpmath as mp
import sympy as sp
from sympy.core.function import AppliedUndef

MAX_TERMS = 3000
COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
FUNCTIONS = {
    sp.Add: lambda *terms: mp.fsum(terms),
    sp.Mul: lambda *factors: mp.fprod(factors),
    sp.Pow: mp.power,
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.ceiling: mp.ceil,
}


class Unknown(Exception):
    """There is no real value here, or none that is cheap to find."""


def value(expr, point):
    """The point maps symbols to numbers, and unknown functions to Python's."""
    if expr in point:
        return point[expr]
    if expr.is_Rational:
        return mp.mpf(expr.p) / expr.q
    if not expr.args:
        return +{sp.pi: mp.pi, sp.E: mp.e, sp.oo: mp.inf, -sp.oo: -mp.inf}[expr]
    if isinstance(expr, sp.Piecewise):
        return next(value(pair.args[0], point) for pair in expr.args if holds(pair.args[1], point))
    if isinstance(expr, sp.Sum | sp.Product):
        body, (k, *ends) = expr.args
        low, high = (value(end, point) for end in ends)
        if high - low > MAX_TERMS:
            raise Unknown
        terms = [value(body, point | {k: mp.mpf(i)}) for i in range(int(low), int(high) + 1)]
        return mp.fsum(terms) if isinstance(expr, sp.Sum) else mp.fprod(terms)
    if isinstance(expr, sp.Integral | sp.Limit | sp.Derivative):
        raise Unknown
    if isinstance(expr, AppliedUndef):
        function = point[expr.func]
    else:
        function = FUNCTIONS.get(expr.func) or getattr(mp, expr.func.__name__)
    args = [value(arg, point) for arg in expr.args]
    if isinstance(expr, sp.exp | sp.cosh | sp.Pow) and abs(args[-1]) > 10**40:
        raise Unknown
    try:
        result = function(*args)
    except (ZeroDivisionError, ValueError):
        raise Unknown from None
    if not isinstance(result, mp.mpf) or not mp.isfinite(result):
        raise Unknown
    return result


def holds(statement, point):
    """Sides that agree to half the working digits count as equal."""
    if statement is sp.true:
        return True
    if not isinstance(statement, sp.Rel):
        truths = [holds(part, point) for part in statement.args]
        return {sp.And: all, sp.Or: any}[statement.func](truths)
    left, right = (value(side, point) for side in statement.args)
    gap = 0 if mp.almosteq(left, right, mp.mpf(10) ** (-mp.mp.dps // 2), 0) else left - right
    return COMPARE[statement.rel_op](gap, 0)


def counterexample(question, rng, tries=150):
    """Return a random point at which the hypotheses hold and the claim fails, if one turns up."""
    calls = [e for e in sp.preorder_traversal(question.claim) if isinstance(e, AppliedUndef)]
    for _ in range(tries):
        with mp.workdps(120):
            point = {symbol: _number(rng, symbol.is_integer) for symbol in question.symbols}
            for call in calls:
                point[call.func] = _wave(rng.uniform(0, 9))
            try:
                inside = all(holds(hypothesis, point) for hypothesis in question.where)
                if inside and not holds(question.claim, point):
                    return point
            except Unknown:
                continue
    return None


def _wave(a):
    return lambda t: 3 * mp.sin(a * t * t + a)


def _number(rng, whole):
    if whole:
        return mp.mpf(rng.choice([-2, -1, 0, 1, 1, 2, 2, 3, 4, 5, 8, 20]))
    size = rng.choice([rng.random(), rng.uniform(0, 4), math.exp(rng.uniform(-8, 5)), 1, 0.5, 0])
    return mp.mpf(size) * rng.choice([1, 1, 1, -1])
