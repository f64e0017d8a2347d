"""Decide a claim about real numbers: proved, refuted with a witness, or undecided."""

import ctypes
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.logic.boolalg import BooleanAtom, BooleanFunction
from sympy.polys.polyerrors import BasePolynomialError

from fastrates.proof.core.language import (
    UNKNOWN,
    bare,
    parts,
)
from fastrates.proof.core.points import Point, Undecided
from fastrates.proof.deadline import OutOfTime, deadline
from fastrates.proof.densities import OfDensity
from fastrates.proof.inquiry import NOTHING_FOUND, Inquiry, Outcome, Status

_SECONDS = 7.5
_SIGNS = {
    "positive": ">",
    "negative": "<",
    "nonnegative": ">=",
    "nonpositive": "<=",
    "nonzero": "!=",
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """What :func:`check` found. It is true in an ``if`` or an ``assert`` only when proved.

    Attributes
    ----------
    status : {"proved", "refuted", "undecided"}
    witness : dict or None
        For a refuted claim, an exact value of each symbol at which the claim is false.
    method : str
        How the verdict was reached, or why none was.
    claim : sympy.Basic
    where : tuple
        The hypotheses, with those that the symbols' assumptions imply.
    """

    status: Status
    witness: dict[sp.Symbol, sp.Expr] | None
    method: str
    claim: sp.Basic
    where: tuple[sp.Basic, ...]

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        return f"{self.status}{_at(self.witness)} ({self.method})"

    def _repr_markdown_(self) -> str:
        from fastrates.proof.typeset import verdict_markdown

        return verdict_markdown(self)


def check(claim: Any, where: Any = ()) -> Verdict:
    """Decide whether a claim holds for all real values that satisfy the hypotheses.

    A claim is proved only if it is also defined at all those values, and if there is at least
    one. A refutation comes with an exact witness. The answer comes within ten seconds.

    The verdict is on the claim as SymPy built it, which is ``Verdict.claim``. SymPy turns ``x / x``
    into ``1`` and ``Abs(log(x)) >= 0`` into ``True`` as they are typed, gaps in the domain and
    all. To keep them, write ``x * UnevaluatedExpr(1 / x)`` and ``Ge(..., evaluate=False)``.

    Parameters
    ----------
    claim
        A SymPy relation (``Eq``, ``Ne``, ``<``, ``<=``, ...), or an ``And``, ``Or``, ``Not`` or
        ``Implies`` of relations. It may use powers, ``exp``, ``log``, ``Abs``, ``Min``, ``Max``,
        ``sign``, ``floor``, ``ceiling``, ``Piecewise``, and unevaluated ``Derivative``,
        ``Integral``, ``Limit`` and ``Sum``. An undefined function stands for any real function.
    where
        A hypothesis or a list of them, of the same form. Symbols are real, and assumptions such
        as ``positive=True`` or ``integer=True`` count as hypotheses.

    Raises
    ------
    TypeError
        If given a float, or something that is not a SymPy relation.
    ValueError
        If two different symbols share a name, or a symbol is not real.

    Examples
    --------
    >>> x = sp.Symbol("x", real=True)
    >>> check(sp.log(x) <= x - 1, where=[x > 0]).status
    'proved'
    >>> check(sp.Eq(sp.sqrt(x**2), x)).witness
    {x: -1}
    """
    claim, where, symbols = _read(claim, where)
    status, witness, method = _attempt(lambda: Inquiry(claim, where, symbols, _SECONDS).decide())
    return Verdict(status, witness, method, claim, where)


def refutation(claim: Any, where: Any, witness: Point) -> Verdict | None:
    """Return a verdict if the hypotheses hold at the witness, and the claim is false there."""
    claim, where, symbols = _read(claim, where)
    if missing := [symbol for symbol in symbols if symbol not in witness]:
        raise ValueError(f"witness gives no value for {missing[0]}")
    point = {bare(symbol): _exact(witness[symbol]) for symbol in symbols}

    if _attempt(lambda: Inquiry(claim, where, symbols, _SECONDS).verify(point))[0] != "refuted":
        return None
    values = {symbol: _exact(value) for symbol, value in witness.items()}
    return Verdict("refuted", values, "evaluation at the witness", claim, where)


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    try:
        with deadline(_SECONDS + 1):
            return work()
    except Undecided as reason:
        return "undecided", None, str(reason)
    except (OutOfTime, ctypes.ArgumentError):  # ctypes wraps an interruption of a call to z3
        return "undecided", None, NOTHING_FOUND
    except (ArithmeticError, ValueError, NotImplementedError, RecursionError, BasePolynomialError):
        return "undecided", None, "the claim is beyond what SymPy can manipulate"


def _at(point: Point | None) -> str:
    return " at " + ", ".join(f"{s} = {value}" for s, value in point.items()) if point else ""


def _read(claim: Any, where: Any) -> tuple[sp.Basic, tuple[sp.Basic, ...], list[sp.Symbol]]:
    """Validate the input; return the claim, every hypothesis, and the symbols in name order."""
    claim = _statement("claim", claim)
    hypotheses = [_statement("where", hypothesis) for hypothesis in _flatten(where)]
    whole = sp.Tuple(claim, *hypotheses)
    whole += tuple(call.mean for call in parts(whole, OfDensity))
    symbols = sorted(whole.free_symbols, key=lambda symbol: symbol.name)
    named: dict[str, sp.Symbol] = {}
    for symbol in parts(whole, sp.Symbol):
        if named.setdefault(bare(symbol).name, symbol) != symbol:
            raise ValueError(
                f"two different symbols are named {symbol}; create it once and use it throughout"
            )
    for unknown in (*symbols, *parts(whole, sp.Symbol, *UNKNOWN)):
        if unknown.is_real is False or not unknown.is_commutative:
            raise ValueError(f"{unknown} must be real")
    for symbol in symbols:
        signs = [sign for fact, sign in _SIGNS.items() if symbol.assumptions0.get(fact)]
        hypotheses += [sp.Rel(symbol, 0, sign, evaluate=False) for sign in signs[:1]]
    return claim, tuple(dict.fromkeys(h for h in hypotheses if h != sp.true)), symbols


def _flatten(where: Any) -> list[Any]:
    if isinstance(where, set | frozenset):
        where = sorted(where, key=str)
    if isinstance(where, Iterable) and not isinstance(where, str):
        return [hypothesis for group in where for hypothesis in _flatten(group)]
    return [where]


def _statement(name: str, value: Any) -> sp.Basic:
    if isinstance(value, bool):
        raise TypeError(
            f"{name} holds Python's {value}, not a SymPy relation: "
            "write Eq(a, b) for a == b, and Ne(a, b) for a != b"
        )
    if isinstance(value, BooleanFunction):
        for part in value.args:
            _statement(name, part)
    elif not isinstance(value, sp.Rel | BooleanAtom):
        raise TypeError(f"{name} needs a SymPy relation such as x <= 1 or Eq(x, 1), not {value!r}")
    elif not all(isinstance(side, sp.Expr) and not side.is_Matrix for side in value.args):
        raise TypeError(f"{name} must compare real numbers, but {value} does not")
    return _exact(value)


def _exact(value: Any) -> sp.Basic:
    value = sp.sympify(value, strict=True)
    for number in parts(value, sp.Float):
        spelt = sp.Rational(str(number))
        simple = spelt.limit_denominator(1000)
        spelt = simple if abs(simple - spelt) <= abs(spelt) / 10**14 else spelt
        exact = f"Integer({spelt})" if spelt.q == 1 else f"Rational({spelt.p}, {spelt.q})"
        hint = (
            ", or the formula that gave it, such as sympy.sqrt(2)"
            if min(abs(spelt.p), spelt.q) > 10**9
            else ""
        )
        raise TypeError(
            f"the float {float(number)!r} is not exact: write sympy.{exact} instead{hint}"
        )
    return value
