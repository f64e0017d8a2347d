"""Pickles in which SymPy trees stay as they were written."""

import io
import pickle
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import Application, UndefinedFunction
from sympy.functions.elementary.piecewise import ExprCondPair

from fastrates.proof.densities import OfDensity, named_density
from fastrates.proof.verbatim import build
from fastrates.proof.vocabulary import unread

# Each of these is no more than its class and its arguments.
_OPERATIONS = (
    *(sp.Add, sp.Mul, sp.Pow, sp.Rel, sp.UnevaluatedExpr, Application, ExprCondPair),
    *(sp.Derivative, sp.Limit, sp.Subs, ExprWithLimits),
)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, sp.Basic):
            return _tree(value)
        if isinstance(value, type) and issubclass(value, sp.Basic):
            return _operation(value)
        return NotImplemented


def _tree(expr: sp.Basic) -> Any:
    if isinstance(expr, _OPERATIONS):
        return build, (expr.func, *expr.args)
    if _is_ours(type(expr)):
        return NotImplemented
    if expr.is_Symbol:
        return _symbol, (expr.name, expr.assumptions0)
    return build, (type(expr), *expr.args)


def _operation(kind: Any) -> Any:
    if issubclass(kind, OfDensity):
        if kind.is_continuous:
            return getattr, (kind.integrand, "lower_mean" if kind.degree else "cdf")
        return named_density, (kind.__name__, kind.mean)
    if isinstance(kind, UndefinedFunction):
        return NotImplemented
    if _is_ours(kind) and kind is not unread(kind.__name__):
        return NotImplemented
    # Loading a caller's own class would run the caller's script again.
    return unread, (kind.__name__,)


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("sympy", "fastrates")


def _symbol(name: str, assumptions: dict[str, bool]) -> sp.Symbol:
    return sp.Symbol(name, **assumptions)


def dumps(value: Any) -> bytes:
    """Return bytes for ``pickle.loads``."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()
