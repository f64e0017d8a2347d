"""Decide a statement at one point, in exact or interval arithmetic.

This reads the statement as it was written and shares no code with the prover or the search, so
it is an independent judge of every witness.
"""

import math
import operator
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import sympy as sp
from mpmath.ctx_iv import MPIntervalContext

Point = Mapping[sp.Symbol, sp.Expr]

_intervals = MPIntervalContext()
_intervals.prec = 400
# mpmath rounds an approximation outwards, so its intervals can miss the value by the last bit.
_SLACK = 1 + _intervals.mpf([-1, 1]) / 2**380
_MAX_BITS = 100_000
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Undecided(Exception):
    """The checker cannot go on; the message tells the reader why."""


def truth(statement: sp.Basic, point: Point) -> bool | None:
    """Return the statement's truth at the point; None if undefined or too close to call."""
    try:
        return _holds(statement, point)
    except Undecided:
        return None


def enclosure(expr: sp.Expr, digits: int, point: Point) -> tuple[sp.Rational, sp.Rational]:
    """Return decimals of this many places, strictly below and above the value at the point."""
    scaled = _moderate(_value(expr, point)) * 10**digits
    return sp.Rational(int(scaled.a) - 2, 10**digits), sp.Rational(int(scaled.b) + 2, 10**digits)


def substitute(expr: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """Substitute as ``xreplace`` does, but refuse powers that SymPy would take for ever over."""
    if expr in values or not expr.args:
        return values.get(expr, expr)
    return rebuild(expr, [substitute(arg, values) for arg in expr.args])


def unwieldy(base: sp.Expr, exponent: sp.Expr) -> bool:
    """Return whether SymPy would multiply out this power in one step too long to interrupt."""
    constant = exponent if exponent.is_number else exponent.as_coeff_Add()[0]
    return _height(base) > 1 and _height(base).bit_length() * _height(constant) > _MAX_BITS


def rebuild(expr: sp.Basic, args: list[sp.Basic], **options: bool) -> sp.Basic:
    """Apply the expression's operation to new arguments."""
    if isinstance(expr, sp.Pow | sp.exp) and unwieldy(args[0], args[-1]):
        raise Undecided("a power is too large to write out")
    if isinstance(expr, sp.gamma) and _height(args[0]) > 1000:
        return sp.gamma(*args, evaluate=False)
    return expr.func(*args, **options)


def _height(expr: sp.Basic) -> int:
    return max((max(abs(number.p), number.q) for number in expr.atoms(sp.Rational)), default=1)


def _holds(statement: sp.Basic, point: Point) -> bool:
    if statement in (sp.true, sp.false):
        return bool(statement)
    if isinstance(statement, sp.Rel):
        return _COMPARE[statement.rel_op](_order(statement.lhs, statement.rhs, point), 0)
    if isinstance(statement, sp.Implies):
        return not _holds(statement.args[0], point) or _holds(statement.args[1], point)
    if isinstance(statement, sp.logic.boolalg.BooleanFunction):
        return bool(statement.func(*[_holds(part, point) for part in statement.args]))
    raise Undecided("not a statement about numbers")


def _order(left: sp.Expr, right: sp.Expr, point: Point) -> int:
    """Return the sign of left - right. Intervals cannot show a tie, so algebra must."""
    gap = _combine(operator.sub, _value(left, point), _value(right, point))
    try:
        return _sign(gap)
    except Undecided:
        exact = sp.expand(substitute(left, point) - substitute(right, point))
        algebraic = exact.is_algebraic and not exact.has(sp.Function) and _height(exact) < 10**6
        if exact == 0 or (algebraic and sp.minimal_polynomial(exact).is_Symbol):
            return 0
        raise


def _sign(value: Any) -> int:
    low, high = (value, value) if isinstance(value, Fraction) else (value.a, value.b)
    if low > 0 or high < 0:
        return 1 if low > 0 else -1
    if low == 0 and high == 0:
        return 0
    raise Undecided("too close to zero to call")


def _interval(value: Any) -> Any:
    if isinstance(value, Fraction):
        return _intervals.mpf(value.numerator) / value.denominator
    return value


def _combine(operation: Any, left: Any, right: Any) -> Any:
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return operation(left, right)
    return operation(_interval(left), _interval(right))


def _moderate(value: Any) -> Any:
    if not abs(_interval(value)) < 2**300:
        raise Undecided("an argument is too large")
    return _interval(value)


def _power(base: Any, exponent: Any) -> Any:
    whole = isinstance(exponent, Fraction) and exponent.denominator == 1
    if not (whole and exponent > 0):
        if _sign(base) == 0 and _sign(exponent) > 0:
            return Fraction(0)
        if _sign(base) == 0 or (_sign(base) < 0 and not whole):
            raise Undecided("undefined power")
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        size = max(abs(base.numerator), base.denominator).bit_length() * abs(exponent.numerator)
        if whole and size <= _MAX_BITS:
            return base**exponent.numerator
        if size <= _MAX_BITS and exponent.denominator <= 1000:
            roots = [sp.integer_nthroot(n, exponent.denominator) for n in base.as_integer_ratio()]
            if roots[0][1] and roots[1][1]:
                return Fraction(roots[0][0], roots[1][0]) ** exponent.numerator
    if whole and abs(exponent) < 2**64:
        return _interval(base) ** exponent.numerator
    if _sign(base) <= 0:
        raise Undecided("a power is too large")
    return _function(sp.exp, _interval(exponent) * _function(sp.log, base))


def _value(expr: sp.Basic, point: Point) -> Any:
    """Return a Fraction, or an interval that certainly holds the value."""
    if expr.is_Rational:
        return Fraction(expr.p, expr.q)
    if expr in point:
        return _value(point[expr], {})
    if expr in (sp.pi, sp.E):
        return +(_intervals.pi if expr == sp.pi else _intervals.e)
    if isinstance(expr, sp.CRootOf) and expr.is_real:
        centre = _interval(_value(expr.eval_rational(sp.Rational(1, 10**60)), {}))
        return centre + _intervals.mpf([-1, 1]) / 10**59
    if isinstance(expr, sp.Piecewise):
        for branch, condition in expr.args:
            if _holds(condition, point):
                return _value(branch, point)
        raise Undecided("no branch applies")
    if isinstance(expr, sp.Min | sp.Max):
        best, side = expr.args[0], 1 if isinstance(expr, sp.Max) else -1
        for other in expr.args[1:]:
            best = other if _order(other, best, point) == side else best
        return _value(best, point)
    args = [_value(arg, point) for arg in expr.args]
    if expr.is_Add or expr.is_Mul:
        total = args[0]
        for arg in args[1:]:
            total = _combine(operator.add if expr.is_Add else operator.mul, total, arg)
        return total
    if expr.is_Pow:
        return _power(*args)
    if len(args) != 1:
        raise Undecided("unknown operation")
    return _function(expr.func, args[0])


def _function(function: Any, value: Any) -> Any:
    if function is sp.UnevaluatedExpr:
        return value
    if function is sp.Abs:
        return abs(value)
    if function is sp.sign:
        return Fraction(_sign(value))
    if function in (sp.floor, sp.ceiling):
        if isinstance(value, Fraction):
            return Fraction(math.floor(value) if function is sp.floor else math.ceil(value))
        near = int(_moderate(value).a)
        for whole in (near - 1, near):
            if value.a > whole and value.b < whole + 1:
                return Fraction(whole + (function is sp.ceiling))
    if function in (sp.sinh, sp.cosh, sp.tanh):
        up, down = _function(sp.exp, value), _function(sp.exp, -value)
        sinh, cosh = (up - down) / 2, (up + down) / 2
        return {sp.sinh: sinh, sp.cosh: cosh, sp.tanh: sinh / cosh}[function]
    if function is sp.tan and _sign(_function(sp.cos, value)):
        return _function(sp.sin, value) / _function(sp.cos, value)
    if function is sp.log and _sign(value) > 0:
        result = _intervals.log(_interval(value))
    elif function in (sp.exp, sp.sin, sp.cos) or (function is sp.gamma and _sign(value) > 0):
        result = getattr(_intervals, function.__name__)(_moderate(value))
    elif function is sp.atan:
        result = _intervals.atan2(_interval(value), 1)
    else:
        raise Undecided("undefined or unknown function")
    return result if _interval(value) == 0 else result * _SLACK
