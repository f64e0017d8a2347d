"""The small language that the prover reads, and where an expression is defined.

Its operations are inert: SymPy neither rewrites them by rules meant for complex numbers nor
multiplies out a huge power.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import BooleanFunction

from fastrates.proof.core.points import Undecided, unwieldy
from fastrates.proof.densities import OfDensity

CALCULUS = (sp.Derivative, sp.Integral, sp.Limit, sp.Sum, sp.Subs)
UNKNOWN = (AppliedUndef, OfDensity)
MAX_DEGREE = 64


class Above(sp.Function):
    """The statement d > 0."""


class AtLeast(sp.Function):
    """The statement d >= 0."""


class Vanishes(sp.Function):
    """The statement d = 0."""


class All(sp.Function):
    """A conjunction; true when empty."""


class Some(sp.Function):
    """A disjunction; false when empty."""


class If(sp.Function):
    """If(statement, value, other value)."""


class Floor(sp.Function):
    """The largest integer not above the argument."""


class Gamma(sp.Function):
    """Euler's function, of a positive argument."""


class Log(sp.Function):
    """The real logarithm."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {sp.S.One: sp.S.Zero, sp.E: sp.S.One}.get(x)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / self.args[0]


class Power(sp.Function):
    """Power(base, exponent), for a positive base, or a zero base and a positive exponent."""

    @classmethod
    def eval(cls, base: sp.Expr, exponent: sp.Expr) -> sp.Expr | None:
        if exponent == 0 or base == 1:
            return sp.S.One
        return base if base == 0 else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        base, exponent = self.args
        return exponent * Power(base, exponent - 1) if argindex == 1 else self * Log(base)


RELATIONS = (Above, AtLeast, Vanishes)
Known = tuple[sp.Expr, ...]


def nonzero(expr: sp.Expr) -> sp.Expr:
    return Some(Above(expr), Above(-expr))


def negate(statement: sp.Expr) -> sp.Expr:
    if isinstance(statement, All | Some):
        return (Some if isinstance(statement, All) else All)(*map(negate, statement.args))
    (gap,) = statement.args
    if isinstance(statement, Vanishes):
        return nonzero(gap)
    return AtLeast(-gap) if isinstance(statement, Above) else Above(-gap)


def conjuncts(*statements: sp.Expr) -> Known:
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
    if expr.is_Rational or expr == sp.pi:
        return expr
    if expr == sp.E:
        return Power(sp.E, 1)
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
        return {"==": Vanishes, "!=": nonzero, "<": Above, ">": Above}.get(expr.rel_op, AtLeast)(
            gap
        )
    if expr.is_Pow:
        return _power(args[0], args[1], whole=bool(expr.exp.is_integer))
    if expr.is_Add or expr.is_Mul or isinstance(expr, (*UNKNOWN, sp.sin, sp.cos, sp.atan)):
        return expr.func(*args)
    if expr.func in _RULES:
        return _RULES[expr.func](*args)
    raise Undecided(f"the checker has no rules for {expr.func.__name__ if args else expr}")


def untranslate(expr: sp.Expr) -> sp.Basic:
    """Rewrite in SymPy's own operations."""
    args = [untranslate(arg) for arg in expr.args]
    if isinstance(expr, RELATIONS):
        return _needs(args[0], {Above: ">", AtLeast: ">=", Vanishes: "=="}[expr.func])
    if isinstance(expr, If):
        return sp.Piecewise((args[1], args[0]), (args[2], True), evaluate=False)
    if isinstance(expr, Gamma | Floor):
        return (sp.gamma if isinstance(expr, Gamma) else sp.floor)(*args, evaluate=False)
    if isinstance(expr, Power):
        if unwieldy(*args):
            return sp.UnevaluatedExpr(sp.Pow(*args, evaluate=False))
        return sp.Pow(*args, evaluate=not expr.is_number)
    operation = {All: sp.And, Some: sp.Or, Log: sp.log}.get(expr.func, expr.func)
    return operation(*args) if expr.is_Function or args else expr


def _power(base: sp.Expr, exponent: sp.Expr, whole: bool) -> sp.Expr:
    if exponent.is_Integer and abs(exponent) <= MAX_DEGREE:
        return base**exponent
    if not whole or base.is_positive:
        return Power(base, exponent)
    parity = If(Vanishes(exponent - 2 * Floor(exponent / 2)), 1, -1)
    parity = (-1) ** exponent if exponent.is_Integer else parity
    return If(AtLeast(base), Power(base, exponent), parity * Power(-base, exponent))


_RULES: dict[Any, Any] = {
    sp.And: All,
    sp.Or: Some,
    sp.Not: negate,
    sp.UnevaluatedExpr: lambda x: x,
    sp.log: lambda x, base=None: Log(x) if base is None else Log(x) / Log(base),
    sp.exp: lambda x: Power(sp.E, x),
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.sinh: lambda x: (Power(sp.E, x) - Power(sp.E, -x)) / 2,
    sp.cosh: lambda x: (Power(sp.E, x) + Power(sp.E, -x)) / 2,
    sp.tanh: lambda x: 1 - 2 / (Power(sp.E, 2 * x) + 1),
    sp.gamma: Gamma,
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
    if isinstance(expr, CALCULUS):
        return
    if isinstance(expr, sp.Implies):
        yield from requirements(expr.args[0])
        yield from (_only_if(expr.args[0], need) for need in requirements(expr.args[1]))
        return
    if isinstance(expr, sp.Piecewise):
        later: list[sp.Basic] = [sp.false]
        for branch, condition in reversed(expr.args):
            taken = [_only_if(condition, need) for need in requirements(branch)]
            passed = [_only_if(sp.Not(condition), need) for need in later if condition != sp.true]
            later = [*requirements(condition), *taken, *passed]
        yield from later
        return
    for arg in expr.args:
        yield from requirements(arg)
    if isinstance(expr, sp.log | sp.gamma):
        yield from map(_needs, expr.args)
        yield from (_needs(base - 1, "!=") for base in expr.args[1:])
    elif isinstance(expr, sp.tan):
        yield _needs(sp.cos(expr.args[0]), "!=")
    elif expr.is_Pow and not (expr.exp.is_Integer and expr.exp > 0):
        if not expr.exp.is_integer:
            yield _needs(expr.base, ">=")
        if not expr.exp.is_Rational:
            yield _only_if(_needs(expr.base, "=="), _needs(expr.exp))
        elif expr.exp <= 0:
            yield _needs(expr.base, "!=")


def _only_if(guard: sp.Basic, need: sp.Basic) -> sp.Basic:
    # Implies itself would simplify, and drop a guard that repeats the need.
    return sp.Basic.__new__(sp.Implies, guard, need)


def _needs(left: sp.Expr, relation: str = ">") -> sp.Basic:
    return sp.Rel(left, 0, relation, evaluate=False)


def regularity(expr: sp.Expr, x: sp.Symbol, smooth: bool) -> list[sp.Expr]:
    """List, innermost first, what makes a translated expression continuous in x, or smooth.

    Continuity is relative to the set on which the expression is defined.
    """
    needs = []
    for node in sp.postorder_traversal(expr):
        if isinstance(node, (If, Floor, Gamma, *UNKNOWN)) and node.has(x):
            if not getattr(node, "is_continuous", False):
                return [Some()]
        elif isinstance(node, Power) and node.args[0] == sp.E:
            continue
        elif isinstance(node, Power) and not (smooth and node.has(x)):
            needs.append(
                Some(Above(node.args[0]), All(Vanishes(node.args[0]), Above(node.args[1])))
            )
        elif isinstance(node, Log | Power | Gamma):
            needs.append(Above(node.args[0]))
        elif node.is_Pow and node.exp < 0:
            needs.append(nonzero(node.base))
    return list(dict.fromkeys(needs))


def fresh(symbol: sp.Symbol, *taken: sp.Basic) -> sp.Symbol:
    """Return a symbol of the same kind, whose name is in none of the expressions."""
    names = {other.name for other in sp.Tuple(symbol, *taken).atoms(sp.Symbol)}
    name = symbol.name
    while name in names:
        name += "'"
    return sp.Symbol(name, **symbol.assumptions0)
