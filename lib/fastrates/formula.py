"""A SymPy expression with its domain, which also evaluates on arrays."""

from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from itertools import permutations
from typing import Any

import numpy as np
import sympy as sp

from fastrates.inputs import broadcast


class Formula:
    """One expression that chapters prove things about and simulators evaluate.

    Parameters
    ----------
    expr
        The expression, in the paper's symbols.
    where
        Relations that make up its domain.
    **symbols
        Each argument's name in code and its symbol, in calling order.

    Examples
    --------
    >>> import sympy as sp
    >>> from fastrates.formula import Formula
    >>> p = sp.Symbol("p", real=True)
    >>> conjugate = Formula(p / (p - 1), where=[p > 1], order=p)
    >>> conjugate(1.5), conjugate(2 * p)
    (3.0, 2*p/(2*p - 1))
    """

    def __init__(self, expr: sp.Expr, where: Iterable[sp.Basic] = (), **symbols: sp.Symbol) -> None:
        self.expr = expr
        self.where = tuple(where)
        self.symbols = symbols

    @cached_property
    def numeric(self) -> Callable[..., Any]:
        """The expression as a bare NumPy function, which checks nothing."""
        return sp.lambdify(list(self.symbols.values()), self.expr, modules=["scipy", "numpy"])

    @cached_property
    def _conditions(self) -> Callable[..., Any]:
        return sp.lambdify(list(self.symbols.values()), self.where, modules=["scipy", "numpy"])

    def __call__(self, *positional: Any, **named: Any) -> Any:
        """Substitute if any argument is a SymPy object; otherwise evaluate, with broadcasting.

        At ``sympy.oo`` the result is the limit.
        """
        given = dict(zip(self.symbols, positional, strict=False)) | named
        if given.keys() != self.symbols.keys() or len(given) != len(positional) + len(named):
            raise TypeError(f"expected the arguments {', '.join(self.symbols)}")
        values = {name: given[name] for name in self.symbols}
        if any(isinstance(value, sp.Basic) for value in values.values()):
            return self._substitute([_symbolic(*item) for item in values.items()])
        arrays = broadcast(**values)
        # NumPy evaluates every branch of a Piecewise, even where it is undefined.
        with np.errstate(all="ignore"):
            for condition, holds in zip(self.where, self._conditions(*arrays), strict=True):
                if not np.all(holds):
                    raise self._outside(condition, [a.flat[np.argmin(holds)] for a in arrays])
            result = np.asarray(self.numeric(*arrays), dtype=float)
        if np.isnan(result).any():
            raise ValueError(f"{self.expr} has no value at these {', '.join(self.symbols)}")
        return result if result.ndim else float(result)

    def _substitute(self, values: list[sp.Expr]) -> sp.Expr:
        replacements = dict(zip(self.symbols.values(), values, strict=True))
        for condition in self.where:
            if condition.xreplace(replacements) is sp.false:
                raise self._outside(condition, values)
        ends = {s: replacements[s] for s in replacements if replacements[s] in (sp.oo, -sp.oo)}
        if not ends:
            return self.expr.xreplace(replacements)
        large = {symbol: sp.Dummy(positive=True) for symbol in ends}
        expr = self.expr.xreplace(replacements | {s: sp.sign(ends[s]) * large[s] for s in ends})
        limits = {reduce(_limit, order, expr) for order in permutations(large.values())}
        if len(limits) > 1 or (limit := limits.pop()).has(sp.nan, sp.Limit, sp.AccumBounds):
            raise ValueError(f"{self.expr} has no limit at these {', '.join(self.symbols)}")
        return limit

    def _outside(self, condition: sp.Basic, values: list[Any]) -> ValueError:
        words = {symbol: sp.Symbol(name) for name, symbol in self.symbols.items()}
        culprits = ", ".join(
            f"{name} = {value}"
            for (name, symbol), value in zip(self.symbols.items(), values, strict=True)
            if condition.has(symbol)
        )
        return ValueError(f"need {condition.xreplace(words)}, got {culprits}")

    def __getstate__(self) -> dict[str, Any]:
        # Lambdified functions cannot be pickled; a worker process makes its own.
        return {"expr": self.expr, "where": self.where, "symbols": self.symbols}


def _symbolic(name: str, value: Any) -> sp.Expr:
    try:
        result = sp.sympify(value, strict=True)
    except sp.SympifyError:
        raise TypeError(f"beside a symbol, {name} must be one number, got {value!r}") from None
    if not isinstance(result, sp.Expr) or result is sp.nan or result.is_extended_real is False:
        raise ValueError(f"{name} must be real, got {value}")
    return result


def _limit(expr: sp.Expr, large: sp.Symbol) -> sp.Expr:
    # SymPy cannot pass a limit through Max or Min, though they are continuous.
    settled = expr.replace(
        lambda part: isinstance(part, sp.Max | sp.Min),
        lambda part: part.func(*(sp.limit(term, large, sp.oo) for term in part.args)),
    )
    return sp.limit(expr, large, sp.oo) if settled.has(large, sp.zoo, sp.nan) else settled
