"""Evaluate at one point, or over a box, in exact fractions or in intervals.

This reads a claim as it was written, so it judges a witness independently of the search and of the
translation. It leans on the prover twice: for the closed form of an integral, limit, derivative or
sum, and for a tie between irrational numbers, which no interval can show.
"""

import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache, reduce
from typing import Any

import sympy as sp
from mpmath import libmp
from mpmath.ctx_iv import MPIntervalContext

from fastrates.proof.core import language
from fastrates.proof.core.language import INFINITE, Total, Undecided
from fastrates.proof.core.reading import MAX_BITS

# Values of symbols, a Lambda for each unknown function, and a closed form for each sum or the like.
Point = Mapping[Any, Any]
Equal = Callable[[sp.Expr, sp.Expr, Point], bool]

MAX_TERMS = 1000
# Bits of precision. The second is for what the first finds too close to call.
_BITS, _MORE_BITS = 400, 2000
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    language.Vanishes: operator.eq,
    language.Above: operator.gt,
    language.AtLeast: operator.ge,
}
_CONNECTIVES: dict[Any, Any] = {
    sp.And: all,
    language.All: all,
    sp.Or: any,
    sp.Not: lambda truths: not truths[0],
    sp.Xor: lambda truths: sum(truths) % 2 == 1,
    sp.Equivalent: lambda truths: len(set(truths)) == 1,
    sp.ITE: lambda truths: truths[1 if truths[0] else 2],
}


class TooClose(Undecided):
    """An interval holds zero, so its sign is not known."""


def truth(statement: sp.Basic, point: Point, equal: Equal | None = None) -> bool | None:
    """Return the statement's truth at the point; None if undefined or too close to call."""
    with suppress(Undecided):
        with suppress(TooClose):
            return Judge(point).holds(statement)
        return Judge(point, _MORE_BITS, equal).holds(statement)
    return None


def enclosure(expr: sp.Expr, digits: int, point: Point) -> tuple[sp.Rational, sp.Rational]:
    """Return decimals of this many places, strictly below and above the value at the point."""
    judge = Judge(point)
    scaled = judge.moderate(judge.value(expr)) * 10**digits
    return sp.Rational(int(scaled.a) - 2, 10**digits), sp.Rational(int(scaled.b) + 2, 10**digits)


def sign(value: Any) -> int:
    """Return the sign of a fraction, or the one sign of all the numbers in an interval."""
    low, high = (value, value) if isinstance(value, Fraction) else (value.a, value.b)
    if low > 0 or high < 0:
        return 1 if low > 0 else -1
    if low == 0 and high == 0:
        return 0
    raise TooClose("too close to zero to call")


@cache
def _context(bits: int) -> tuple[Any, Any]:
    """Return interval arithmetic, and a factor for mpmath's functions, which may miss by a bit."""
    context = MPIntervalContext()
    context.prec = bits
    return context, 1 + context.mpf([-1, 1]) / 2 ** (bits - 20)


class Judge:
    """Values at one point. Each is a Fraction, or an interval that certainly holds the value.

    The point may give a symbol a pair of fractions, for all the values between them.
    """

    def __init__(self, point: Point, bits: int = _BITS, equal: Equal | None = None):
        self.point, self.bits, self.equal = point, bits, equal
        self.iv, self.slack = _context(bits)
        self._values: dict[sp.Basic, Any] = {}
        self._max_terms = MAX_TERMS if bits <= _BITS else MAX_TERMS // 20

    def holds(self, statement: sp.Basic) -> bool:
        args = statement.args
        if statement is sp.true or statement is sp.false:
            return statement is sp.true
        if isinstance(statement, sp.Rel):
            return _COMPARE[statement.rel_op](self._order(*args), 0)
        if statement.func in _COMPARE:
            return _COMPARE[statement.func](self._order(args[0]), 0)
        if isinstance(statement, sp.Implies):
            return not self.holds(args[0]) or self.holds(args[1])
        if isinstance(statement, language.Some):
            return any(map(self.holds, args))
        if statement.func in _CONNECTIVES:
            return _CONNECTIVES[statement.func]([self.holds(part) for part in args])
        raise Undecided("not a statement about numbers")

    def value(self, expr: sp.Basic) -> Any:
        if expr not in self._values:
            self._values[expr] = self._value(expr)
        return self._values[expr]

    def interval(self, value: Any) -> Any:
        if isinstance(value, float):
            raise Undecided("an infinite value is not a number")
        if isinstance(value, Fraction):
            return self.iv.mpf(value.numerator) / value.denominator
        return value

    def moderate(self, value: Any) -> Any:
        if not abs(self.interval(value)) < 2**300:
            raise Undecided("an argument is too large")
        return self.interval(value)

    def _order(self, left: sp.Expr, right: sp.Expr = sp.S.Zero) -> int:
        """Return the sign of left - right."""
        sides = self.value(left), self.value(right)
        if any(isinstance(side, float) for side in sides):
            first, second = (side if isinstance(side, float) else 0 for side in sides)
            return (first > second) - (first < second)
        try:
            return sign(self._combine(operator.sub, *sides))
        except TooClose:
            if self.equal and self.equal(left, right, self.point):
                return 0
            raise

    def _combine(self, operation: Any, *values: Any) -> Any:
        exact = all(isinstance(value, Fraction) for value in values)
        return reduce(operation, values if exact else map(self.interval, values))

    def _value(self, expr: sp.Basic) -> Any:
        args = expr.args
        if expr.is_Rational:
            return Fraction(expr.p, expr.q)
        if expr in self.point:
            given = self.point[expr]
            if isinstance(given, tuple):
                return self.iv.mpf([self.interval(given[0]).a, self.interval(given[1]).b])
            return self.value(given) if isinstance(given, sp.Basic) else given
        if expr is sp.pi or expr is sp.E:
            return +(self.iv.pi if expr is sp.pi else self.iv.e)
        if expr in INFINITE:
            return math.inf if expr is sp.oo else -math.inf
        if isinstance(expr, sp.CRootOf):
            return Judge({expr: isolate(expr)}, self.bits).value(expr)
        if expr.func in self.point:
            variables, body = self.point[expr.func].args
            return self._within(variables, body, map(self.value, args))
        if isinstance(expr, Total):
            return self._total(expr)
        if isinstance(expr, language.If):
            return self.value(args[1 if self.holds(args[0]) else 2])
        if isinstance(expr, sp.Piecewise):
            for branch, condition in (pair.args for pair in args):
                if self.holds(condition):
                    return self.value(branch)
        if isinstance(expr, sp.sign):
            return Fraction(self._order(args[0]))
        if isinstance(expr, sp.floor | language.Floor | sp.ceiling):
            return self._rounded(args[0], up=isinstance(expr, sp.ceiling))
        if isinstance(expr, language.Power) and args[0] is sp.E:
            return self._analytic("exp", self.value(args[1]))
        if expr.func not in _OPERATIONS:
            raise Undecided("undefined, or an unknown operation")
        return _OPERATIONS[expr.func](self, *map(self.value, args))

    def _within(self, variables: Any, body: sp.Expr, values: Any, repeats: int = 1) -> Any:
        inner = Judge({**self.point, **dict(zip(variables, values, strict=True))}, self.bits)
        inner._max_terms = self._max_terms // repeats
        return inner.value(body)

    def _total(self, total: Total) -> Any:
        low, high = map(self.value, total.ends)
        if not (_is_whole(low) and _is_whole(high) and high - low < self._max_terms):
            raise Undecided("a sum has too many terms")
        parameters = [self.value(parameter) for parameter in total.parameters]
        indices = [*map(Fraction, range(int(low), int(high) + 1))]
        terms = [
            self._within(total.slots, total.body, [k, *parameters], len(indices)) for k in indices
        ]
        return _OPERATIONS[total.operation](self, Fraction(total.operation is sp.Mul), *terms)

    def _rounded(self, x: sp.Expr, up: bool) -> Fraction:
        if isinstance(value := self.value(x), Fraction):
            return Fraction(math.ceil(value) if up else math.floor(value))
        near = libmp.to_int(self.moderate(value)._mpi_[0], libmp.round_nearest)
        if not abs(value - near) < 1:
            raise TooClose("an interval is too wide to round")
        side = self._order(x, sp.Integer(near))
        return Fraction(near + (max(side, 0) if up else min(side, 0)))

    def _extreme(self, choose: Any, *values: Any) -> Any:
        if all(isinstance(value, Fraction) for value in values):
            return choose(values)
        ends = [(interval.a, interval.b) for interval in map(self.interval, values)]
        return self.iv.mpf([choose(side) for side in zip(*ends, strict=True)])

    def _power(self, base: Any, exponent: Any) -> Any:
        whole = _is_whole(exponent)
        if not (whole and exponent > 0):
            if sign(base) == 0 and sign(exponent) > 0:
                return Fraction(0)
            if sign(base) == 0 or (sign(base) < 0 and not whole):
                raise Undecided("undefined power")
        if isinstance(base, Fraction) and isinstance(exponent, Fraction):
            size = max(abs(base.numerator), base.denominator).bit_length() * abs(exponent.numerator)
            if whole and size <= MAX_BITS:
                return base**exponent.numerator
            if size <= MAX_BITS and exponent.denominator <= 1000:
                roots = [
                    sp.integer_nthroot(n, exponent.denominator) for n in base.as_integer_ratio()
                ]
                if roots[0][1] and roots[1][1]:
                    return Fraction(roots[0][0], roots[1][0]) ** exponent.numerator
        if whole and abs(exponent) < 2**64:
            return self.interval(base) ** exponent.numerator
        return self._analytic("exp", self.interval(exponent) * self.interval(self._log(base)))

    def _divide(self, top: Any, bottom: Any) -> Any:
        return self._combine(operator.mul, top, self._power(bottom, Fraction(-1)))

    def _log(self, x: Any, base: Any = None) -> Any:
        if sign(x) <= 0:
            raise Undecided("undefined logarithm")
        is_one = isinstance(x, Fraction) and x == 1
        log = Fraction(0) if is_one else self.iv.log(self.interval(x)) * self.slack
        return log if base is None else self._divide(log, self._log(base))

    def _analytic(self, name: str, x: Any) -> Any:
        if isinstance(x, Fraction) and x == 0:
            return Fraction(name in ("exp", "cos", "erfc"))
        x = self.moderate(x)
        if name in ("erf", "erfc"):
            ends = [getattr(libmp, f"mpf_{name}")(end, self.bits) for end in x._mpi_]
            return self.iv.make_mpf(tuple(ends if name == "erf" else ends[::-1])) * self.slack
        return (self.iv.atan2(x, 1) if name == "atan" else getattr(self.iv, name)(x)) * self.slack

    def _gamma(self, x: Any) -> Any:
        if sign(x) <= 0:
            raise Undecided("undefined gamma function")
        if _is_whole(x) and x <= MAX_TERMS:
            return Fraction(math.factorial(int(x) - 1))
        return self.iv.gamma(self.moderate(x)) * self.slack

    def _binomial(self, n: Any, k: Any) -> Any:
        if _is_whole(n) and _is_whole(k) and n >= 0 and not 0 <= k <= n:
            return Fraction(0)
        if _is_whole(k) and 0 <= k <= language.MAX_DEGREE:
            falling = [n - i for i in range(int(k))]
            return self._combine(operator.mul, Fraction(1, math.factorial(int(k))), *falling)
        if sign(k) < 0 or sign(rest := self._combine(operator.sub, n, k)) < 0:
            raise Undecided("undefined binomial coefficient")
        top, *bottom = (self._gamma(x + 1) for x in (n, k, rest))
        return self._divide(top, self._combine(operator.mul, *bottom))

    def _hyperbolic(self, x: Any, side: int) -> Any:
        up, down = self._analytic("exp", x), self._analytic("exp", -x)
        return (up + side * down) / 2


def isolate(root: sp.CRootOf) -> tuple[Fraction, Fraction]:
    """Return close fractions on both sides of a real root, found by exact bisection."""
    if not root.is_real:
        raise Undecided("not a real number")
    width = sp.Rational(1, 10**60)
    centre = root.eval_rational(width)
    return Fraction(centre - 2 * width), Fraction(centre + 2 * width)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Fraction) and value.denominator == 1


def _of(name: str) -> Callable[[Judge, Any], Any]:
    return lambda judge, x: judge._analytic(name, x)


_OPERATIONS: dict[Any, Any] = {
    sp.UnevaluatedExpr: lambda judge, x: x,
    sp.Add: lambda judge, *values: judge._combine(operator.add, *values),
    sp.Mul: lambda judge, *values: judge._combine(operator.mul, *values),
    sp.Max: lambda judge, *values: judge._extreme(max, *values),
    sp.Min: lambda judge, *values: judge._extreme(min, *values),
    sp.Abs: lambda judge, x: abs(x),
    sp.exp: _of("exp"),
    sp.erfc: _of("erfc"),
    sp.tan: lambda judge, x: judge._divide(judge._analytic("sin", x), judge._analytic("cos", x)),
    sp.sinh: lambda judge, x: judge._hyperbolic(x, -1),
    sp.cosh: lambda judge, x: judge._hyperbolic(x, 1),
    sp.tanh: lambda judge, x: judge._hyperbolic(x, -1) / judge._hyperbolic(x, 1),
    sp.atanh: lambda judge, x: judge._log(judge._divide(1 + x, 1 - x)) / 2,
    sp.factorial: lambda judge, x: judge._gamma(x + 1),
    language.Alternating: lambda judge, n: judge._power(Fraction(-1), n),
    sp.binomial: Judge._binomial,
    **dict.fromkeys([sp.Pow, language.Power], Judge._power),
    **dict.fromkeys([sp.log, language.Log], Judge._log),
    **dict.fromkeys([sp.gamma, language.Gamma], Judge._gamma),
    **dict.fromkeys([sp.sin, language.Sin], _of("sin")),
    **dict.fromkeys([sp.cos, language.Cos], _of("cos")),
    **dict.fromkeys([sp.atan, language.Atan], _of("atan")),
    **dict.fromkeys([sp.erf, language.Erf], _of("erf")),
}
