"""SymPy's own, simplified form of an expression of the prover's: for guesses and for messages."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from fastrates.proof.core import language
from fastrates.proof.core.language import Above, All, AtLeast, If, Some, Total, Undecided, Vanishes
from fastrates.proof.core.reading import MAX_BITS

_SIGNS = {Above: ">", AtLeast: ">=", Vanishes: "=="}
_FUNCTIONS: dict[Any, Any] = {
    All: sp.And,
    Some: sp.Or,
    language.Power: sp.Pow,
    language.Log: sp.log,
    language.Sin: sp.sin,
    language.Cos: sp.cos,
    language.Atan: sp.atan,
    language.Erf: sp.erf,
    language.Gamma: sp.gamma,
    language.Floor: sp.floor,
    language.Alternating: lambda n: (-1) ** n,
}


def plain(expr: sp.Expr, values: Mapping[sp.Expr, sp.Expr] | None = None) -> sp.Basic:
    """Rewrite in SymPy's operations, with these values put in, unless that would take for ever."""
    if values and expr in values:
        return values[expr]
    if not expr.args:
        return expr
    args = [plain(arg, values) for arg in expr.args]
    if expr.func in _SIGNS:
        return sp.Rel(args[0], 0, _SIGNS[expr.func], evaluate=False)
    if isinstance(expr, If):
        return _choice(expr, *args)
    if isinstance(expr, Total):
        k = sp.Dummy("k", integer=True)
        limits = (k, *(plain(end, values) for end in expr.ends))
        return (sp.Sum if expr.operation is sp.Add else sp.Product)(
            plain(expr.term(k), values), limits
        )
    if isinstance(expr, sp.Pow | language.Power) and _is_unwieldy(*args):
        raise Undecided("a power is too large to write out")
    if isinstance(expr, language.Gamma) and _height(args[0]) > 1000:
        return sp.gamma(*args, evaluate=False)
    return _FUNCTIONS.get(expr.func, expr.func)(*args)


def in_words(need: sp.Expr) -> str:
    """Say what a requirement for having a value asks, without the conditions that lead to it."""
    names = {symbol: sp.Symbol(symbol.name, real=True) for symbol in language.symbols_of(need)}
    while isinstance(need, Some) and need.args:
        first, last = need.args[0], need.args[-1]
        if _is_nonzero(need):
            return f"{plain(first.args[0], names)} is not zero"
        if isinstance(first, Some) and isinstance(last, Above) and _is_nonzero(first):
            base = plain(first.args[0].args[0], names)
            return f"{plain(last, names)} where {base} is zero"
        need = last
    return "some branch applies" if need == Some() else str(plain(need, names))


def _is_nonzero(statement: Some) -> bool:
    gaps = [part.args[0] for part in statement.args if isinstance(part, Above)]
    return bool(gaps) and statement == language.nonzero(gaps[0])


def _choice(expr: If, test: sp.Basic, value: sp.Expr, other: sp.Expr) -> sp.Expr:
    if expr.args[0] == AtLeast(expr.args[1]) and expr.args[2] == -expr.args[1]:
        return sp.Abs(value)
    if not test.free_symbols and isinstance(test, sp.Rel):
        return value if test.doit() == sp.true else other
    return sp.Piecewise((value, test), (other, True), evaluate=False)


def _is_unwieldy(base: sp.Expr, exponent: sp.Expr) -> bool:
    """Return whether SymPy would multiply out this power in one long step."""
    constant = exponent if exponent.is_number else exponent.as_coeff_Add()[0]
    return _height(base) > 1 and _height(base).bit_length() * _height(constant) > MAX_BITS


def _height(expr: sp.Basic) -> int:
    return max((max(abs(number.p), number.q) for number in expr.atoms(sp.Rational)), default=1)
