"""SymPy trees that stay as they were written.

SymPy's constructors simplify, reorder and compare in floating point, and so do ``xreplace`` and
``pickle``, which call them. The functions here do none of that.
"""

from collections.abc import Iterable, Iterator, Mapping

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.operations import LatticeOp
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

# The largest claim in the book has a few hundred parts, and is about 20 levels deep.
MAX_DEPTH = 100
MAX_PARTS = 20_000


class Subs(sp.Subs):
    """A substitution that is compared as written: SymPy's own evaluates its body to hash it."""

    __eq__, __hash__ = sp.Basic.__eq__, sp.Basic.__hash__
    _hashable_content = sp.Basic._hashable_content


def build(operation: type, *args: sp.Basic) -> sp.Basic:
    """Apply a SymPy class to these arguments, in this order, and evaluate nothing.

    Examples
    --------
    >>> import sympy as sp
    >>> from fastrates.proof.verbatim import build
    >>> build(sp.Max, sp.Integer(2), sp.Integer(1), sp.Integer(2)).args
    (2, 1, 2)
    """
    if issubclass(operation, sp.Function) and operation is not sp.Piecewise:
        return sp.core.function.Application.__new__(operation, *args, evaluate=False)
    node = sp.Basic.__new__(Subs if operation is sp.Subs else operation, *args)
    if issubclass(operation, sp.Add | sp.Mul | sp.Pow | ExprWithLimits):
        node.is_commutative = True
    if issubclass(operation, LatticeOp):
        node._argset = frozenset(args)
    if operation in (sp.Xor, sp.Equivalent):
        node._argset = args
    return node


def replace(expr: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """Substitute as ``xreplace`` does, bound variables included, but evaluate nothing."""
    if expr in values or not expr.args:
        return values.get(expr, expr)
    return build(expr.func, *(replace(arg, values) for arg in expr.args))


def walk(trees: Iterable[sp.Basic]) -> Iterator[sp.Basic]:
    """Yield every part of the trees, in the order of writing."""
    waiting = list(trees)[::-1]
    while waiting:
        yield (part := waiting.pop())
        waiting += part.args[::-1]


def free_symbols(*trees: sp.Basic) -> set[sp.Symbol]:
    """Return the symbols that nothing binds. SymPy's own method simplifies the body of a sum."""
    found: set[sp.Symbol] = set()
    for expr in trees:
        if expr.is_Symbol:
            found.add(expr)
        elif isinstance(expr, ExprWithLimits):
            inner = free_symbols(expr.args[0])
            for variable, *ends in expr.args[1:]:
                inner = inner - {variable} | free_symbols(*ends or [variable])
            found |= inner
        elif isinstance(expr, sp.Limit | sp.Subs):
            body, variables, point = expr.args[:3]
            found |= free_symbols(body) - free_symbols(variables) | free_symbols(point)
        else:
            found |= free_symbols(*expr.args)
    return found


def is_statement(expr: object) -> bool:
    """Return whether this is true or false, rather than a number."""
    return isinstance(expr, sp.Rel | BooleanFunction | BooleanAtom)


def require_modest(name: str, expr: sp.Basic) -> None:
    """Refuse a tree past the limits, in time that does not grow with the tree."""
    waiting = [(expr, 0)]
    for _ in range(MAX_PARTS):
        part, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise ValueError(f"{name} is nested more than {MAX_DEPTH} levels deep")
        waiting += [(arg, depth + 1) for arg in part.args]
        if not waiting:
            return
    raise ValueError(f"{name} has more than {MAX_PARTS:,} parts when written out")
