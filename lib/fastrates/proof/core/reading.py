"""Read a claim into the prover's language, and note what it needs in order to have a value.

The written tree is only walked. It is never rebuilt, and SymPy is asked nothing about it.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import sympy as sp

from fastrates.proof.core.language import (
    INFINITE,
    MAX_DEGREE,
    OPAQUE,
    RELATIONS,
    UNKNOWN,
    Above,
    All,
    Alternating,
    Atan,
    AtLeast,
    Cos,
    Erf,
    Floor,
    Gamma,
    If,
    Known,
    Log,
    Power,
    Sin,
    Smooth,
    Some,
    Undecided,
    Vanishes,
    bare,
    negate,
    nonzero,
    only_if,
    whole,
)

CALCULUS = (sp.Derivative, sp.Integral, sp.Limit, sp.Product, sp.Subs, sp.Sum)
# A power of a fraction is multiplied out only up to this size.
MAX_BITS = 100_000
Names = Mapping[Any, sp.Basic]

_ALREADY_READ = (*RELATIONS, *OPAQUE, All, Some, If, Log, Power, Smooth)
_COMPARISONS: dict[str, Any] = {
    "==": Vanishes,
    "!=": nonzero,
    ">": Above,
    ">=": AtLeast,
    "<": lambda gap: Above(-gap),
    "<=": lambda gap: AtLeast(-gap),
}


class Reader:
    """Translates, keeping the value wherever there is one.

    `names` gives the meaning of some symbols, functions or parts. `operate` carries out a
    derivative, integral, limit or sum, given the conditions under which it is reached. `needs`
    collects, innermost first, what must hold for all that was read to have a real value.
    """

    def __init__(
        self, names: Names | None = None, operate: Callable[[Any, Known], sp.Expr] | None = None
    ) -> None:
        self.names, self.operate = names or {}, operate
        self.needs: list[sp.Expr] = []
        self._guards: Known = ()

    def read(self, expr: sp.Basic) -> sp.Expr:
        if (value := self.read_extended(expr)) in INFINITE:
            raise Undecided("an infinite value can only be one whole side of a comparison")
        return value

    def read_extended(self, expr: sp.Basic) -> sp.Expr:
        """Read something whose value may be infinite."""
        if expr in self.names:
            return self.names[expr] if self.operate else self.read_extended(self.names[expr])
        if expr.is_Symbol:
            return bare(expr)
        if expr.is_Rational or expr is sp.pi or expr in INFINITE:
            return expr
        if expr is sp.E:
            return Power(sp.E, 1)
        if expr is sp.true or expr is sp.false:
            return All() if expr is sp.true else Some()
        if isinstance(expr, sp.Rel):
            return self._comparison(expr)
        if isinstance(expr, sp.Implies):
            premise = self.read(expr.args[0])
            return Some(negate(premise), self._given((premise,), expr.args[1]))
        if isinstance(expr, sp.Piecewise):
            return self._piecewise(expr.args, ())
        if isinstance(expr, CALCULUS) and self.operate:
            return self.operate(expr, self._guards)
        return self._operation(expr)

    def _operation(self, expr: sp.Basic) -> sp.Expr:
        if expr.func in self.names:
            variables, body = self.names[expr.func].args
            return Reader(
                {**self.names, **dict(zip(variables, map(self.read, expr.args), strict=True))}
            ).read(body)
        if expr.is_Add or expr.is_Mul or isinstance(expr, (*_ALREADY_READ, *UNKNOWN)):
            return expr.func(*map(self.read, expr.args))
        if expr.func in _TOTAL:
            return _TOTAL[expr.func](*map(self.read, expr.args))
        if expr.func in _PARTIAL:
            return _PARTIAL[expr.func](self, *map(self.read, expr.args))
        name = expr.func.__name__ if expr.args else expr
        raise Undecided(f"the checker has no rules for {'O(...)' if name == 'Order' else name}")

    def _need(self, statement: sp.Expr) -> None:
        self.needs.append(only_if(self._guards, statement))

    def _given(self, guards: Known, expr: sp.Basic) -> sp.Expr:
        """Read a part that is reached only where the guards hold."""
        outside, self._guards = self._guards, (*self._guards, *guards)
        value = self.read(expr)
        self._guards = outside
        return value

    def _comparison(self, relation: sp.Rel) -> sp.Expr:
        left, right = map(self.read_extended, relation.args)
        if left in INFINITE or right in INFINITE:
            left, right = (sp.Integer((x == sp.oo) - (x == -sp.oo)) for x in (left, right))
        return _COMPARISONS[relation.rel_op](left - right)

    def _piecewise(self, pairs: tuple, passed: Known) -> sp.Expr:
        if not pairs:
            self._need(only_if(passed, Some()))
            return sp.S.Zero
        branch, condition = pairs[0].args
        if (test := self._given(passed, condition)) == All():
            return self._given(passed, branch)
        value = self._given((*passed, test), branch)
        return If(test, value, self._piecewise(pairs[1:], (*passed, negate(test))))

    def _divide(self, top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
        return top * self._power(bottom, sp.S.NegativeOne)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if not whole(exponent):
            self._need(AtLeast(base))
        if not exponent.is_Rational:
            self._need(Some(nonzero(base), Above(exponent)))
        elif exponent <= 0:
            self._need(nonzero(base))
        if base == 0:
            return base
        if exponent.is_Integer and _is_small(base, exponent):
            return base**exponent
        if not whole(exponent) or (base.is_Rational and base > 0) or base == Power(sp.E, 1):
            return Power(base, exponent)
        negative = Alternating(exponent) * Power(-base, exponent)
        return If(AtLeast(base), Power(base, exponent), negative)

    def _log(self, x: sp.Expr, base: sp.Expr | None = None) -> sp.Expr:
        self._need(Above(x))
        return Log(x) if base is None else self._divide(Log(x), self._log(base))

    def _gamma(self, x: sp.Expr) -> sp.Expr:
        self._need(Above(x))
        return Gamma(x)

    def _binomial(self, n: sp.Expr, k: sp.Expr) -> sp.Expr:
        if k.is_Integer and 0 <= k <= MAX_DEGREE:
            return sp.Mul(*((n - i) / (i + 1) for i in range(k)))
        value = Gamma(n + 1) / (Gamma(k + 1) * Gamma(n - k + 1))
        within = All(AtLeast(k), AtLeast(n - k))
        self._need(AtLeast(n) if whole(n) and whole(k) else within)
        return If(within, value, 0)


def translate(expr: sp.Basic) -> sp.Expr:
    """Read an expression that has no calculus, without asking where it is defined."""
    return Reader().read(expr)


def _is_small(base: sp.Expr, exponent: sp.Integer) -> bool:
    number = base.as_coeff_Mul()[0]
    bits = max(abs(number.p), number.q).bit_length() * abs(exponent.p)
    return bits <= MAX_BITS and (base.is_Rational or abs(exponent) <= MAX_DEGREE)


def _implies(premise: sp.Expr, conclusion: sp.Expr) -> sp.Expr:
    return Some(negate(premise), conclusion)


def _same(*statements: sp.Expr) -> sp.Expr:
    return All(*(All(_implies(a, b), _implies(b, a)) for a, b in pairwise(statements)))


# Operations that have a value at all real arguments, and then those that do not.
_TOTAL: dict[Any, Any] = {
    sp.And: All,
    sp.Or: Some,
    sp.Not: negate,
    sp.Equivalent: _same,
    sp.Xor: lambda *statements: reduce(lambda a, b: negate(_same(a, b)), statements),
    sp.ITE: lambda test, a, b: All(_implies(test, a), Some(test, b)),
    sp.UnevaluatedExpr: lambda x: x,
    sp.exp: lambda x: Power(sp.E, x),
    sp.sin: Sin,
    sp.cos: Cos,
    sp.atan: Atan,
    sp.erf: Erf,
    sp.erfc: lambda x: 1 - Erf(x),
    sp.sinh: lambda x: (Power(sp.E, x) - Power(sp.E, -x)) / 2,
    sp.cosh: lambda x: (Power(sp.E, x) + Power(sp.E, -x)) / 2,
    sp.tanh: lambda x: 1 - 2 / (Power(sp.E, 2 * x) + 1),
    sp.floor: Floor,
    sp.ceiling: lambda x: -Floor(-x),
    sp.Abs: lambda x: If(AtLeast(x), x, -x),
    sp.sign: lambda x: If(Above(x), 1, If(Above(-x), -1, 0)),
    sp.Max: lambda *xs: reduce(lambda x, y: If(AtLeast(x - y), x, y), xs),
    sp.Min: lambda *xs: reduce(lambda x, y: If(AtLeast(y - x), x, y), xs),
}
_PARTIAL: dict[Any, Any] = {
    sp.Pow: Reader._power,
    sp.log: Reader._log,
    sp.gamma: Reader._gamma,
    sp.binomial: Reader._binomial,
    sp.factorial: lambda reader, n: reader._gamma(n + 1),
    sp.tan: lambda reader, x: reader._divide(Sin(x), Cos(x)),
    sp.atanh: lambda reader, x: (reader._log(1 + x) - reader._log(1 - x)) / 2,
}
