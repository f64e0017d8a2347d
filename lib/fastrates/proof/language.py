"""The small language that the prover reads, and where an expression is defined.

Its operations are inert: SymPy neither rewrites them by rules meant for complex numbers nor
multiplies out a huge power.
"""

from collections.abc import Iterator
from functools import reduce

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import BooleanFunction

from fastrates.proof.points import Undecided

CALCULUS = (sp.Derivative, sp.Integral, sp.Limit, sp.Sum, sp.Subs)
MAX_DEGREE = 64


class Above(sp.Function):
    """The statement d > 0."""


class AtLeast(sp.Function):
    """The statement d >= 0."""


class Zero(sp.Function):
    """The statement d = 0."""


class All(sp.Function):
    """A conjunction; true when empty."""


class Some(sp.Function):
    """A disjunction; false when empty."""


class If(sp.Function):
    """If(statement, value, other value)."""


class Floor(sp.Function):
    """The largest integer not above the argument."""


class Log(sp.Function):
    """The real logarithm."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / self.args[0]


class Power(sp.Function):
    """Power(base, exponent), for a positive base, or a zero base and a positive exponent."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        base, exponent = self.args
        return exponent * Power(base, exponent - 1) if argindex == 1 else self * Log(base)


RELATIONS = (Above, AtLeast, Zero)


def nonzero(expr: sp.Expr) -> sp.Expr:
    return Some(Above(expr), Above(-expr))


def negate(statement: sp.Expr) -> sp.Expr:
    if isinstance(statement, All | Some):
        return (Some if isinstance(statement, All) else All)(*map(negate, statement.args))
    (gap,) = statement.args
    if isinstance(statement, Zero):
        return nonzero(gap)
    return AtLeast(-gap) if isinstance(statement, Above) else Above(-gap)


def conjuncts(*statements: sp.Expr) -> tuple[sp.Expr, ...]:
    groups = (conjuncts(*s.args) if isinstance(s, All) else (s,) for s in statements)
    return tuple(dict.fromkeys(part for group in groups for part in group))


def parts(expr: sp.Basic, *kinds: type) -> list[sp.Expr]:
    """List subexpressions of these kinds, outermost first, in an order that no hash affects."""
    return list(dict.fromkeys(e for e in sp.preorder_traversal(expr) if isinstance(e, kinds)))


def bare(symbol: sp.Symbol) -> sp.Symbol:
    """Return the symbol with no assumption but that it is real, or an integer."""
    name = f"{symbol.name} {symbol.dummy_index}" if symbol.is_Dummy else symbol.name
    return sp.Symbol(name, integer=True) if symbol.is_integer else sp.Symbol(name, real=True)


def translate(expr: sp.Basic) -> sp.Expr:
    """Rewrite in the prover's language, keeping the value wherever there is one."""
    if expr.is_Symbol:
        return bare(expr)
    if expr.is_Rational or expr in (sp.pi, sp.E):
        return expr
    if expr in (sp.true, sp.false):
        return All() if expr else Some()
    if isinstance(expr, BooleanFunction) and not isinstance(expr, sp.And | sp.Or | sp.Not):
        if isinstance(expr, sp.Implies):
            return Some(negate(translate(expr.args[0])), translate(expr.args[1]))
        return translate(expr.to_nnf(simplify=False))
    if isinstance(expr, sp.Piecewise):
        result = translate(expr.args[-1].expr)
        for branch, condition in reversed(expr.args[:-1]):
            result = If(translate(condition), translate(branch), result)
        return result
    args = [translate(arg) for arg in expr.args]
    if isinstance(expr, sp.Rel):
        gap = args[1] - args[0] if "<" in expr.rel_op else args[0] - args[1]
        return {"==": Zero, "!=": nonzero, "<": Above, ">": Above}.get(expr.rel_op, AtLeast)(gap)
    if expr.is_Pow:
        return _power(*args, whole=bool(expr.exp.is_integer))
    if expr.is_Add or expr.is_Mul or isinstance(expr, AppliedUndef | sp.sin | sp.cos | sp.atan):
        return expr.func(*args)
    if expr.func in _RULES:
        return _RULES[expr.func](*args)
    raise Undecided(f"the checker has no rules for {expr.func.__name__ if args else expr}")


def _power(base: sp.Expr, exponent: sp.Expr, whole: bool) -> sp.Expr:
    if exponent.is_Integer and abs(exponent) <= MAX_DEGREE:
        return base**exponent
    if not whole or base.is_positive:
        return Power(base, exponent)
    parity = If(Zero(exponent - 2 * Floor(exponent / 2)), 1, -1)
    parity = (-1) ** exponent if exponent.is_Integer else parity
    return If(AtLeast(base), Power(base, exponent), parity * Power(-base, exponent))


_RULES = {
    sp.And: All,
    sp.Or: Some,
    sp.Not: negate,
    sp.log: lambda x, base=None: Log(x) if base is None else Log(x) / Log(base),
    sp.exp: lambda x: Power(sp.E, x),
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.floor: Floor,
    sp.ceiling: lambda x: -Floor(-x),
    sp.Abs: lambda x: If(AtLeast(x), x, -x),
    sp.sign: lambda x: If(Above(x), 1, If(Above(-x), -1, 0)),
    sp.Max: lambda *xs: reduce(lambda x, y: If(AtLeast(x - y), x, y), xs),
    sp.Min: lambda *xs: reduce(lambda x, y: If(AtLeast(y - x), x, y), xs),
}


def requirements(expr: sp.Basic) -> Iterator[sp.Basic]:
    """Yield, innermost first, what must hold for the expression to have a real value.

    Derivatives, integrals, limits and sums are skipped: ``calculus`` answers for them.
    """

    def needs(left: sp.Expr, relation: str = ">") -> sp.Basic:
        return sp.Rel(left, 0, relation, evaluate=False)

    if isinstance(expr, CALCULUS):
        return
    if isinstance(expr, sp.Implies):
        yield from requirements(expr.args[0])
        yield from (only_if(expr.args[0], need) for need in requirements(expr.args[1]))
        return
    if isinstance(expr, sp.Piecewise):
        later: list[sp.Basic] = [sp.false]
        for branch, condition in reversed(expr.args):
            taken = [only_if(condition, need) for need in requirements(branch)]
            passed = [only_if(sp.Not(condition), need) for need in later if condition != sp.true]
            later = [*requirements(condition), *taken, *passed]
        yield from later
        return
    for arg in expr.args:
        yield from requirements(arg)
    if isinstance(expr, sp.log):
        yield from map(needs, expr.args)
        yield from (needs(base - 1, "!=") for base in expr.args[1:])
    elif isinstance(expr, sp.tan):
        yield needs(sp.cos(expr.args[0]), "!=")
    elif expr.is_Pow and not (expr.exp.is_Integer and expr.exp > 0):
        if not expr.exp.is_integer:
            yield needs(expr.base, ">=")
        if not expr.exp.is_Rational:
            yield only_if(needs(expr.base, "=="), needs(expr.exp))
        elif expr.exp <= 0:
            yield needs(expr.base, "!=")


def only_if(guard: sp.Basic, need: sp.Basic) -> sp.Basic:
    # Implies itself would simplify, and drop a guard that repeats the need.
    return sp.Basic.__new__(sp.Implies, guard, need)
