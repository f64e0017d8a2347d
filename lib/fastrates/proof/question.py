"""What a caller asks: a claim and its hypotheses, as text or as SymPy's, read and validated."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Rational
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from fastrates.proof.densities import OfDensity
from fastrates.proof.source import as_text
from fastrates.proof.syntax import listed
from fastrates.proof.text import Integers, Names, Reading
from fastrates.proof.verbatim import build, free_symbols, is_statement, require_modest, walk
from fastrates.proof.writing import arranged

MAX_HYPOTHESES = 1000
_SIGNS = {
    "positive": sp.Gt,
    "negative": sp.Lt,
    "nonnegative": sp.Ge,
    "nonpositive": sp.Le,
    "nonzero": sp.Ne,
}


@dataclass(frozen=True)
class Question:
    """A claim, every hypothesis, and the free symbols in the order of their names.

    For a claim given as text, `source` holds arguments of ``check`` that ask the same again, and
    `remarks` say what its author might have meant otherwise.
    """

    claim: sp.Basic
    where: tuple[sp.Basic, ...]
    symbols: list[sp.Symbol]
    source: dict[str, Any] | None = None
    remarks: tuple[str, ...] = ()


def ask(claim: Any, where: Any, integers: Integers = (), names: Names | None = None) -> Question:
    """Read the arguments of ``check``, or raise an error that names the one at fault."""
    given = _flatten(where)
    if len(given) > MAX_HYPOTHESES:
        raise ValueError(f"where has more than {MAX_HYPOTHESES:,} hypotheses")
    ready = [
        _validated(name, value)
        for name, value in [("claim", claim), *(("where", hypothesis) for hypothesis in given)]
        if not isinstance(value, str)
    ]
    meanings = {name: _readable(name, value) for name, value in (names or {}).items()}
    reading = Reading({**_names_in(ready), **meanings}, integers)
    kept = [h for h in given if not (isinstance(h, str) and reading.declares(h))]
    stated, *hypotheses = [
        _validated(name, reading.statement(value)) if isinstance(value, str) else value
        for name, value in [("claim", claim), *(("where", hypothesis) for hypothesis in kept)]
    ]
    means = [call.mean for call in walk([stated, *hypotheses]) if isinstance(call, OfDensity)]
    symbols = sorted(free_symbols(stated, *hypotheses, *means), key=_place)
    _require_distinct(symbols)
    for symbol in symbols:
        if symbol.name in reading.integers and not symbol.is_integer:
            raise ValueError(f"integers lists {symbol}, which was created without integer=True")
        signs = [sign for fact, sign in _SIGNS.items() if symbol.assumptions0.get(fact)]
        hypotheses += [build(sign, symbol, sp.S.Zero) for sign in signs[:1]]
    every = tuple(dict.fromkeys(h for h in hypotheses if h is not sp.true))
    if not isinstance(claim, str):
        return Question(stated, every, symbols, remarks=tuple(reading.remarks))
    if ready or reading.borrowed:
        source = as_text(stated, every)
    else:
        source = {"claim": claim, "where": given, "integers": " ".join(sorted(reading.integers))}
    return Question(stated, every, symbols, source, tuple(reading.remarks))


def _readable(name: str, meaning: Any) -> Any:
    """Put a named formula, which SymPy has sorted, in an order that reads well in the claim."""
    if isinstance(meaning, sp.FunctionClass):
        return meaning
    if callable(meaning):
        return lambda *args: _readable(name, meaning(*args))
    if not isinstance(meaning, sp.Basic | Rational | float):
        raise TypeError(
            f"names[{name!r}] must be a SymPy expression or a function, not {meaning!r}"
        )
    require_modest(f"names[{name!r}]", formula := sp.sympify(meaning, strict=True))
    return arranged(formula)


def _place(symbol: sp.Symbol) -> tuple[str, int]:
    return symbol.name, getattr(symbol, "dummy_index", 0)


def _names_in(trees: list[sp.Basic]) -> dict[str, Any]:
    """Let text that stands beside SymPy's own trees speak of their symbols and functions."""
    calls = [part.func for part in walk(trees) if isinstance(part, AppliedUndef | OfDensity)]
    return {f.__name__: f for f in calls} | {s.name: s for s in free_symbols(*trees)}


def _require_distinct(symbols: Iterable[sp.Symbol]) -> None:
    named: dict[tuple[str, int], sp.Symbol] = {}
    for symbol in symbols:
        if named.setdefault(_place(symbol), symbol) != symbol:
            raise ValueError(
                f"two different symbols are named {symbol}; create it once and use it throughout"
            )


def _flatten(where: Any) -> list[Any]:
    if isinstance(where, set | frozenset):
        where = sorted(where, key=str)
    if isinstance(where, str):
        return listed(where)
    if isinstance(where, Iterable) and not isinstance(where, bytes):
        return [hypothesis for group in where for hypothesis in _flatten(group)]
    return [where]


def _validated(name: str, value: Any) -> sp.Basic:
    if isinstance(value, sp.Basic):
        require_modest(name, value)
    _require_statement(name, value)
    for part in walk([value]):
        if isinstance(part, sp.Float):
            exact(part)
        is_unknown = isinstance(part, sp.Symbol | AppliedUndef)
        if is_unknown and (part.is_real is False or not part.is_commutative):
            raise ValueError(f"{part} must be real")
    return value


def _require_statement(name: str, value: Any) -> None:
    if isinstance(value, bool):
        raise TypeError(
            f"{name} holds Python's {value}, not a relation: "
            'write it as text, as in "a == b", or with Eq(a, b) and Ne(a, b)'
        )
    if not is_statement(value):
        raise TypeError(f'{name} needs text such as "x <= 1", or a SymPy relation, not {value!r}')
    if isinstance(value, BooleanFunction):
        for part in value.args:
            _require_statement(name, part)
    elif not isinstance(value, BooleanAtom) and not all(
        isinstance(side, sp.Expr) and not side.is_Matrix for side in value.args
    ):
        raise TypeError(f"{name} must compare real numbers, but {value} does not")


def exact(value: Any) -> sp.Basic:
    """Return the value as SymPy's, or say how to write its floats exactly."""
    value = sp.sympify(value, strict=True)
    for number in (part for part in walk([value]) if isinstance(part, sp.Float)):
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
