"""The names that mean something in the text of a claim. Every other name is the author's own."""

from functools import cache
from typing import Any

import sympy as sp

from fastrates.proof.verbatim import build

# Euler's number is E or exp(1), as in SymPy: e is too common a name for an error.
CONSTANTS = {
    "pi": sp.pi,
    "π": sp.pi,
    "E": sp.E,
    "oo": sp.oo,
    "inf": sp.oo,
    "infinity": sp.oo,
    "∞": sp.oo,
    "True": sp.true,
    "False": sp.false,
}
RELATIONS = {"==": sp.Eq, "!=": sp.Ne, "<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}

# SymPy's functions keep their meaning even where the checker has no rule for them. Read as an
# unknown function, arcsin would have "counterexamples".
_FUNCTIONS = {
    name.lower(): function
    for name in sp.functions.__all__
    if isinstance(function := getattr(sp.functions, name), sp.FunctionClass) and len(name) > 2
} | {
    "ln": sp.log,
    "ceil": sp.ceiling,
    "sgn": sp.sign,
    "mod": sp.Mod,
    "arcsin": sp.asin,
    "arccos": sp.acos,
    "arctan": sp.atan,
    "binom": sp.binomial,
    "comb": sp.binomial,
    "choose": sp.binomial,
}
_UNREAD: tuple[str, ...] = (
    "O",
    "o",
    "E",
    "Expect",
    "Prob",
    "Pr",
    "Var",
    "Cov",
    "sup",
    "inf",
    "argmax",
    "argmin",
)
_UNREAD += ("round", "gcd", "lcm", "Xor", "Equivalent")


def _root(base: sp.Expr, degree: int = 2) -> sp.Expr:
    return build(sp.Pow, base, sp.Rational(1, degree))


def _norm(*coordinates: sp.Expr) -> sp.Expr:
    squares = [build(sp.Pow, coordinate, sp.Integer(2)) for coordinate in coordinates]
    return _root(build(sp.Add, *squares) if squares[1:] else squares[0])


def _rational(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    if top.is_Integer and bottom.is_Integer and bottom != 0:
        return top / bottom
    return build(sp.Mul, top, build(sp.Pow, bottom, sp.S.NegativeOne))


SHORTHANDS: dict[str, Any] = {
    "sqrt": lambda x: _root(x),
    "cbrt": lambda x: _root(x, 3),
    "norm": _norm,
    "pow": lambda base, exponent: build(sp.Pow, base, exponent),
    "log2": lambda x: build(sp.log, x, sp.Integer(2)),
    "log10": lambda x: build(sp.log, x, sp.Integer(10)),
    "log1p": lambda x: build(sp.log, build(sp.Add, sp.S.One, x)),
    "rational": _rational,
}


@cache
def unread(name: str) -> sp.FunctionClass:
    """Return an operation that no rule knows, so that a verdict names it and decides nothing."""
    return type(name, (sp.Function,), {"__module__": __name__})


def function_named(name: str) -> sp.FunctionClass | None:
    """Return the standard function of this name, in either case."""
    return unread(name) if name in _UNREAD else _FUNCTIONS.get(name.lower())
