"""Decide a claim about real numbers: proved, refuted with a witness, or undecided."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp
from sympy.logic.boolalg import Boolean

from fastrates.proof.language import bare, negate, parts, requirements, translate
from fastrates.proof.points import Point, Undecided, truth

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

    status: Literal["proved", "refuted", "undecided"]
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
    """Decide a claim."""
    from fastrates.proof.solver import Solver

    claim, where, symbols = _read(claim, where)
    solver = Solver()
    try:
        known = [translate(h) for h in where]
        goal = translate(claim)

        def points() -> Iterator[dict]:
            for extra in ([negate(goal)], []):
                model = solver.example([*known, *extra])
                if model is not None:
                    yield {s: model.get(bare(s), sp.S.One) for s in symbols}
            rng = random.Random(0)
            values = [sp.Rational(a, b) for a in (1, 2, 3, 5, -1) for b in (1, 2, 4)]
            for _ in range(100):
                yield {s: rng.choice(values) for s in symbols}

        feasible = [p for p in points() if _admits(where, p)]
        for point in feasible:
            if truth(claim, point) is False:
                return Verdict("refuted", point, "exact counterexample", claim, where)
        if not feasible:
            raise Undecided("no point was found that satisfies the hypotheses")
        plain = [translate(h) for h in where if not list(requirements(h))]
        for statement, given in [*((h, plain) for h in where), (claim, known)]:
            for need in requirements(statement):
                if not solver.impossible([*given, negate(translate(need))]):
                    raise Undecided(f"it may be undefined: it needs {need}")
        if solver.impossible([*known, negate(goal)], 1_000_000):
            return Verdict("proved", None, "real arithmetic", claim, where)
        raise Undecided("no proof and no counterexample was found")
    except Undecided as reason:
        return Verdict("undecided", None, str(reason), claim, where)


def refutes(claim: Any, where: Any, witness: Point) -> bool:
    """Return whether the hypotheses hold at the witness, and the claim is defined and false."""
    claim, where, symbols = _read(claim, where)
    point = {symbol: _exact(value) for symbol, value in witness.items()}
    if missing := [symbol for symbol in symbols if symbol not in point]:
        raise ValueError(f"witness gives no value for {missing[0]}")
    return _admits(where, point) and truth(claim, point) is False


def _admits(where: Iterable[sp.Basic], point: Point) -> bool:
    return all(truth(hypothesis, point) for hypothesis in where) and all(
        getattr(value, f"is_{fact}") == holds
        for symbol, value in point.items()
        for fact, holds in symbol.assumptions0.items()
    )


def _at(point: Point | None) -> str:
    return " at " + ", ".join(f"{s} = {value}" for s, value in point.items()) if point else ""


def _read(claim: Any, where: Any) -> tuple[sp.Basic, tuple[sp.Basic, ...], list[sp.Symbol]]:
    """Validate the input; return the claim, every hypothesis, and the symbols in name order."""
    claim = _statement("claim", claim)
    hypotheses = [_statement("where", hypothesis) for hypothesis in _flatten(where)]
    symbols = sorted(sp.Tuple(claim, *hypotheses).free_symbols, key=lambda symbol: symbol.name)
    for symbol in symbols:
        if sum(other.name == symbol.name for other in symbols) > 1:
            raise ValueError(
                f"two different symbols are named {symbol}; create it once and use it throughout"
            )
        if symbol.is_real is False or not symbol.is_commutative:
            raise ValueError(f"symbol {symbol} must be real")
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
    if not isinstance(value, Boolean) or value.is_Symbol:
        raise TypeError(f"{name} needs a SymPy relation such as x <= 1 or Eq(x, 1), not {value!r}")
    return _exact(value)


def _exact(value: Any) -> sp.Basic:
    value = sp.sympify(value, strict=True)
    for number in parts(value, sp.Float):
        spelt = sp.Rational(str(number))
        simple = spelt.limit_denominator(1000)
        spelt = simple if abs(simple - spelt) <= abs(spelt) / 10**14 else spelt
        exact = f"Integer({spelt})" if spelt.q == 1 else f"Rational({spelt.p}, {spelt.q})"
        raise TypeError(f"the float {float(number)!r} is not exact: write sympy.{exact} instead")
    return value
