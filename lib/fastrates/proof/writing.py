"""From a SymPy tree back to text, in the tree's own order and with nothing evaluated."""

from decimal import Decimal
from itertools import pairwise

import sympy as sp

from fastrates.proof.densities import OfDensity
from fastrates.proof.syntax import AND, ATOM, COMPARISON, IMPLIES, NOT, OR, POWER, PRODUCT, SUM
from fastrates.proof.verbatim import build

_LEVELS = {sp.Implies: IMPLIES, sp.Or: OR, sp.And: AND, sp.Not: NOT, sp.Add: SUM, sp.Mul: PRODUCT}
_CONSTANTS = {
    sp.oo: "oo",
    -sp.oo: "-oo",
    sp.E: "E",
    sp.pi: "pi",
    sp.true: "True",
    sp.false: "False",
}
# Factors that read best at the end of a product.
_LAST = (sp.Sum, sp.Product, sp.Integral, sp.Limit, sp.Derivative)


def level(expr: sp.Basic) -> int:
    """Return how tightly the expression's outermost operation binds when it is written."""
    if isinstance(expr, sp.UnevaluatedExpr):
        return level(expr.args[0])
    if isinstance(expr, sp.Rel) or chained(expr):
        return COMPARISON
    if without_minus(expr) is not None:
        return SUM
    if divisor(expr) is not None or (expr.is_Rational and not expr.is_Integer):
        return PRODUCT
    if expr.is_Pow:
        return ATOM if expr.exp == sp.S.Half else POWER
    return _LEVELS.get(expr.func, ATOM)


def chained(expr: sp.Basic) -> bool:
    """Return whether this is a conjunction that reads as one chain, such as 0 < x <= 1."""
    if not isinstance(expr, sp.And) or not all(isinstance(link, sp.Rel) for link in expr.args):
        return False
    ways = {link.rel_op[0] for link in expr.args} - {"="}
    return ways in ({"<"}, {">"}, set()) and all(a.rhs == b.lhs for a, b in pairwise(expr.args))


def without_minus(expr: sp.Basic) -> sp.Expr | None:
    """Return what follows the leading minus sign, if there is one."""
    first, *rest = expr.args if expr.is_Mul else (expr,)
    if not (first is -sp.oo or (first.is_Rational and first < 0)):
        return None
    factors = rest if first == -1 and rest else [-first, *rest]
    return build(sp.Mul, *factors) if factors[1:] else factors[0]


def divisor(expr: sp.Basic) -> sp.Expr | None:
    """Return b if this is 1/b."""
    return expr.base if expr.is_Pow and expr.exp == -1 else None


def indicated(expr: sp.Basic) -> sp.Basic | None:
    """Return the condition if this is its indicator."""
    if isinstance(expr, sp.Piecewise) and [case.expr for case in expr.args] == [1, 0]:
        return expr.args[0].cond if expr.args[1].cond is sp.true else None
    return None


def arranged(expr: sp.Basic) -> sp.Basic:
    """Give a tree that SymPy evaluated, and whose order is lost, the order that SymPy prints."""
    if not expr.args or isinstance(expr, sp.CRootOf):
        return expr
    if expr.is_Pow and expr.exp.is_Rational and expr.exp < 0 and expr.exp != -1:
        return build(sp.Pow, build(sp.Pow, arranged(expr.base), -expr.exp), sp.S.NegativeOne)
    args = [arranged(arg) for arg in expr.args]
    if expr.is_Add:
        args.sort(key=lambda term: (without_minus(term) is not None, term.is_Rational))
    if expr.is_Mul:
        if args[0].is_Rational and not args[0].is_Integer:
            top, bottom = map(sp.Integer, (args[0].p, args[0].q))
            args[:1] = [top] * (top != 1) + [build(sp.Pow, bottom, sp.S.NegativeOne)]
        args.sort(key=lambda factor: (divisor(factor) is not None, isinstance(factor, _LAST)))
    return build(expr.func, *args)


def write(expr: sp.Basic) -> str:
    """Return text that ``parse`` reads as the same statement or expression.

    Assumptions on symbols are not part of the text.

    Examples
    --------
    >>> import sympy as sp
    >>> from fastrates.proof.text import write
    >>> x = sp.Symbol("x")
    >>> write(sp.Eq(sp.sqrt(x**2), sp.Abs(x)))
    'sqrt(x**2) == abs(x)'
    """
    if isinstance(expr, sp.UnevaluatedExpr):
        return write(expr.args[0])
    if expr.is_Rational:
        # Unlike str, Decimal has no limit on the number of digits.
        return f"{Decimal(expr.p)}/{Decimal(expr.q)}".removesuffix("/1")
    if isinstance(expr, sp.CRootOf):
        return str(expr)
    if not expr.args:
        return _CONSTANTS.get(expr) or (expr.name if expr.is_Symbol else str(expr))
    if isinstance(expr, sp.Rel) or chained(expr):
        links = expr.args if isinstance(expr, sp.And) else [expr]
        return write(links[0].lhs) + "".join(f" {r.rel_op} {write(r.rhs)}" for r in links)
    if isinstance(expr, sp.And | sp.Or | sp.Implies):
        word = expr.func.__name__.lower()
        return f" {word} ".join(_bracketed(part, level(expr) + 1) for part in expr.args)
    if isinstance(expr, sp.Not):
        return f"not {_bracketed(expr.args[0], ATOM)}"
    if expr.is_Add:
        return _signed(expr.args[0], "-", "") + "".join(
            _signed(t, " - ", " + ") for t in expr.args[1:]
        )
    if expr.is_Mul or divisor(expr) is not None:
        return _product(expr)
    if expr.is_Pow and expr.exp == sp.S.Half:
        return f"sqrt({write(expr.base)})"
    if expr.is_Pow:
        return f"{_bracketed(expr.base, ATOM)}**{_bracketed(expr.exp, ATOM)}"
    if (condition := indicated(expr)) is not None:
        return f"indicator({write(condition)})"
    if isinstance(expr, sp.Limit):
        side = "" if expr.args[2] in (sp.oo, -sp.oo) else f", '{expr.args[3]}'"
        return f"Limit({', '.join(map(write, expr.args[:3]))}{side})"
    if isinstance(expr, sp.Derivative):
        orders = (x if count == 1 else sp.Tuple(x, count) for x, count in expr.args[1:])
        return f"Derivative({', '.join(map(write, (expr.args[0], *orders)))})"
    if isinstance(expr, sp.Tuple) and len(expr) == 1:
        return write(expr[0])
    return f"{_name(expr)}({', '.join(map(write, expr.args))})"


def _bracketed(expr: sp.Basic, loosest: int) -> str:
    return write(expr) if level(expr) >= loosest else f"({write(expr)})"


def _signed(term: sp.Expr, minus: str, plus: str) -> str:
    size = without_minus(term)
    return plus + _bracketed(term, PRODUCT) if size is None else minus + _bracketed(size, PRODUCT)


def _product(expr: sp.Expr) -> str:
    if without_minus(expr) is not None:
        return _signed(expr, "-", "")
    text = ""
    for factor in expr.args if expr.is_Mul else (expr,):
        if (bottom := divisor(factor)) is not None:
            text = f"{text or 1}/{_bracketed(bottom, POWER)}"
        elif text:
            text += f"*{_bracketed(factor, POWER)}"
        else:
            text = _bracketed(factor, PRODUCT if factor.is_Rational else POWER)
    return text


def _name(call: sp.Basic) -> str:
    name = call.func.__name__
    if isinstance(call, OfDensity) and call.is_continuous:
        return f"{call.func.integrand.__name__}.{'lower_mean' if call.degree else 'cdf'}"
    if isinstance(call, sp.Tuple):
        return ""

    return name.lower() if isinstance(call, sp.Abs | sp.Min | sp.Max) else name
