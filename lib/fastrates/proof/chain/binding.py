"""Free and bound variables, substitution, and when two expressions are the same."""

from collections import Counter
from collections.abc import Hashable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import sympy as sp

from fastrates.proof.chain.terms import (
    Binder,
    Call,
    Constant,
    Finite,
    Function,
    Operator,
    Sup,
    Total,
    Value,
)
from fastrates.proof.verbatim import build

remembered = lru_cache(maxsize=1 << 16)
# Higher powers of sums are left unexpanded, as their expansions grow too fast.
MAX_EXPANDED_POWER = 4
_PLAIN = [sp.Symbol("x", **kind).assumptions0 for kind in ({}, {"real": True}, {"integer": True})]


@remembered
def free(expr: sp.Basic | Function) -> frozenset[sp.Symbol]:
    if isinstance(expr, Function):
        return free(expr.body) - set(expr.parameters)
    if expr.is_Symbol:
        return frozenset() if isinstance(expr, Constant) else frozenset([expr])
    inner, outer = _sides(expr)
    below = frozenset().union(*map(free, inner)) - set(expr.args[:1])
    return below.union(*map(free, outer))


def _sides(expr: sp.Basic) -> tuple[tuple, tuple]:
    """Return the arguments in which the expression binds a variable, and the others."""
    if isinstance(expr, Binder):
        return expr.args[1 : 1 + expr.scope], expr.args[1 + expr.scope :]
    return (), expr.args


def fresh(symbol: sp.Symbol, taken: frozenset[sp.Symbol]) -> sp.Symbol:
    name, names = symbol.name, {other.name for other in taken}
    while name in names:
        name += "'"
    return sp.Symbol(name, **symbol.assumptions0)


def is_whole(expr: sp.Basic) -> bool:
    """Return whether the expression's form alone makes it an integer."""
    if isinstance(expr, Call):
        return is_whole(expr.args[0])
    if expr.is_Pow:
        return is_whole(expr.args[0]) and expr.args[1].is_Integer and bool(expr.args[1] > 0)
    if isinstance(expr, sp.Add | sp.Mul | sp.Min | sp.Max | sp.Abs):
        return all(map(is_whole, expr.args))
    if isinstance(expr, sp.Piecewise):
        return expr.args[-1].args[1] is sp.true and all(is_whole(p.args[0]) for p in expr.args)
    if isinstance(expr, Total):
        return expr.size is not None and is_whole(expr.args[1])
    return isinstance(expr, sp.floor | sp.ceiling) or (expr.is_Atom and bool(expr.is_integer))


def is_variable(symbol: sp.Basic) -> bool:
    """Return whether the symbol ranges over all real numbers, or over all integers."""
    return type(symbol) is sp.Symbol and symbol.assumptions0 in _PLAIN


def substitute(expr: sp.Basic, values: Mapping[sp.Symbol, Value]) -> sp.Basic:
    """Replace free symbols all at once, renaming any bound variable that is in the way."""
    for symbol, value in values.items():
        if not is_variable(symbol):
            raise ValueError(f"nothing can be put for {symbol}, which is not a plain variable")
        if symbol.is_integer and not is_whole(value.body if isinstance(value, Function) else value):
            raise ValueError(f"{symbol} is an integer, and {value} may not be; floor() is one")
    return _substitute(expr, tuple(values.items()))


@remembered
def _substitute(expr: sp.Basic, pairs: tuple[tuple[sp.Symbol, Value], ...]) -> sp.Basic:
    pairs = tuple(pair for pair in pairs if pair[0] in free(expr))
    if not pairs:
        return expr
    if isinstance(expr, Finite) and not isinstance(expr.args[0], Operator | Sup):
        raise ValueError("only a mean, sum, integral, limit or supremum can be said to exist")
    if expr.is_Symbol:
        if isinstance(pairs[0][1], Function):
            raise ValueError(f"{expr} is a number, so a function cannot be put for it")
        return pairs[0][1]
    inner, outer = _sides(expr)
    if isinstance(expr, Call):
        head = dict(pairs).get(expr.args[0], expr.args[0])
        arguments = [_substitute(arg, pairs) for arg in expr.args[1:]]
        if isinstance(head, sp.Symbol):
            return Call(head, *arguments)
        if not isinstance(head, Function) or len(head.parameters) != len(arguments):
            raise ValueError(f"{expr.args[0]} needs a function of {len(arguments)} arguments")
        return substitute(head.body, dict(zip(head.parameters, arguments, strict=True)))
    rest = [_substitute(arg, pairs) for arg in outer]
    if not isinstance(expr, Binder):
        return build(expr.func, *rest)
    old = new = expr.args[0]
    pairs = tuple(p for p in pairs if p[0] != old and any(p[0] in free(arg) for arg in inner))
    incoming = frozenset().union(*(free(value) for _, value in pairs))
    if old in incoming:
        new = fresh(old, incoming.union(*map(free, inner)))
    return expr.func(new, *(_substitute(arg, (*pairs, (old, new))) for arg in inner), *rest)


Polynomial = frozenset[tuple[frozenset, Fraction]]


@remembered
def key(expr: sp.Basic, bound: tuple[sp.Symbol, ...] = ()) -> Any:
    """Return something that two expressions share only if they mean the same.

    It sees through the names of bound variables and the laws of addition and multiplication.
    It never cancels, so x/x is not 1.
    """
    if isinstance(expr, sp.Rel):
        ahead = _polynomial(expr.args[0], bound), _polynomial(expr.args[1], bound)
        gaps = _difference(*ahead), _difference(*reversed(ahead))
        if expr.rel_op in ("==", "!="):
            return expr.rel_op, frozenset(gaps)
        return expr.rel_op.replace("<", ">"), gaps["<" in expr.rel_op]
    return _polynomial(expr, bound) if isinstance(expr, sp.Expr) else _leaf(expr, bound)


def _leaf(expr: sp.Basic, bound: tuple[sp.Symbol, ...]) -> Hashable:
    if expr in bound:
        return "bound", bound[::-1].index(expr)
    if not expr.args:
        return expr
    inner, outer = _sides(expr)
    parts = [key(arg, (*bound, expr.args[0])) for arg in inner] + [key(a, bound) for a in outer]
    if isinstance(expr, sp.And | sp.Or | sp.Min | sp.Max):
        return expr.func, frozenset(parts)
    return expr.func, bool(inner and expr.args[0].is_integer), *parts


def _polynomial(expr: sp.Expr, bound: tuple[sp.Symbol, ...]) -> Polynomial:
    if expr.is_Rational:
        return _collected([(frozenset(), Fraction(expr.p, expr.q))])
    if expr.is_Add:
        return _collected([term for arg in expr.args for term in key(arg, bound)])
    if expr.is_Mul:
        return reduce(_product, (key(arg, bound) for arg in expr.args))
    if expr.is_Pow:
        base, exponent = key(expr.args[0], bound), dict(key(expr.args[1], bound))
        power = exponent.get(frozenset(), 0) if len(exponent) == 1 else 0
        if power.denominator == 1 and 0 < abs(power) <= MAX_EXPANDED_POWER:
            return reduce(_product, [base if power > 0 else _inverse(base)] * int(abs(power)))
    return _monomial({_leaf(expr, bound): 1})


def _monomial(powers: dict, weight: Fraction = Fraction(1)) -> Polynomial:
    return frozenset([(frozenset(powers.items()), weight)])


def _inverse(polynomial: Polynomial) -> Polynomial:
    """Invert factor by factor, which is right when the unknown number 1/0 is taken to be 0."""
    if len(polynomial) != 1:
        return _monomial({("inverse of a sum", polynomial): 1})
    ((factors, weight),) = polynomial
    return _monomial({("inverse", leaf): power for leaf, power in factors}, 1 / weight)


def _collected(terms: list[tuple[frozenset, Fraction]]) -> Polynomial:
    weights: dict[frozenset, Fraction] = {}
    for factors, weight in terms:
        weights[factors] = weights.get(factors, 0) + weight
    return frozenset(term for term in weights.items() if term[1])


def _difference(left: Polynomial, right: Polynomial) -> Polynomial:
    return _collected([*left, *((factors, -weight) for factors, weight in right)])


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    return _collected(
        [
            (frozenset((Counter(dict(these)) + Counter(dict(those))).items()), weight * other)
            for these, weight in left
            for those, other in right
        ]
    )
