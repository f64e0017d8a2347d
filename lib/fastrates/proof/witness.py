"""Turn a proposal into values for every symbol and function, and hold it to the hypotheses."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.piecewise import ExprCondPair

from fastrates.proof.core.language import (
    Above,
    All,
    Known,
    OfDensity,
    Undecided,
    Vanishes,
    bare,
    fresh,
    parts,
    signs,
)
from fastrates.proof.core.points import Judge, Point, enclosure, isolate, truth
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.reading import Reader
from fastrates.proof.densities import tents
from fastrates.proof.search.plain import plain
from fastrates.proof.verbatim import build

# An irrational place in a function's table stands for all numbers that agree to this many digits.
_DIGITS = 12


class Witnesses:
    """Verifies points for one claim. `closed` has the closed forms of its calculus."""

    def __init__(
        self, prover: Prover, symbols: list[sp.Symbol], statements: Iterable[sp.Basic], closed: dict
    ) -> None:
        self.prover, self.symbols, self.closed = prover, symbols, closed
        written = sp.Tuple(*statements)
        self.arities = {call.func: len(call.args) for call in parts(written, AppliedUndef)}
        calls = parts(written, OfDensity)
        self.densities = list(dict.fromkeys(getattr(f, "integrand", f.func) for f in calls))

    def admitted(self, proposal: Point, where: Iterable[sp.Basic]) -> Point | None:
        """Return the whole point, if it satisfies the hypotheses and each name's assumptions."""
        point = self._completed(proposal)
        return point if point is not None and all(self.truth(h, point) for h in where) else None

    def refuting(self, proposal: Point, claim: sp.Basic, where: Iterable[sp.Basic]) -> Point | None:
        """Return the whole point, if it is admitted and the claim is false there."""
        point = self._completed(proposal)
        # A tie is slow to prove, so first see whether the claim would fail if each were proved.
        if point is None or truth(claim, point, lambda *tie: True) is not False:
            return None
        return self.admitted(proposal, where) if self.truth(claim, point) is False else None

    def _completed(self, proposal: Point) -> Point | None:
        point: dict[Any, Any] = dict(self.closed)
        try:
            for symbol in self.symbols:
                value = _fitting(proposal.get(bare(symbol), sp.S.One), symbol.assumptions0)
                point[symbol] = point[bare(symbol)] = value
            for f in self.densities:
                width, skew = proposal.get(f, (sp.S.One, sp.S.Zero))
                mean = plain(Reader(point).read(f.mean))
                if not self.truth(build(sp.Eq, mean, f.mean), point):
                    return None
                point |= tents(f, mean, _fitting(width, {"positive": True}), _fitting(skew, {}))
            return point | self._tables(proposal, point)
        except Undecided:
            return None

    def shown(self, point: Point) -> dict[Any, sp.Basic]:
        return {key: point[key] for key in (*self.symbols, *self.arities, *self.densities)}

    def truth(self, statement: sp.Basic, point: Point) -> bool | None:
        return truth(statement, point, self._equal)

    def pinned(self, expr: sp.Basic, point: Point) -> tuple[sp.Expr, Known]:
        """Read an expression at the point. A symbol stands for each root, with facts about it."""
        names, known = dict(point), []
        numbers = sp.Tuple(*(value for value in point.values() if isinstance(value, sp.Basic)))
        for root in parts(numbers, sp.CRootOf):
            names[root] = x = fresh("root")
            low, high = map(sp.Rational, isolate(root))
            value = sp.Add(*(c * x**n for (n,), c in root.poly.terms()))
            known += [Vanishes(value), Above(x - low), Above(high - x)]
        return Reader(names).read(expr), tuple(known)

    def _equal(self, left: sp.Expr, right: sp.Expr, point: Point) -> bool:
        return self.prover.proves(*self.pinned(build(sp.Eq, left, right), point))

    def _tables(self, proposal: Point, point: Point) -> dict[Any, sp.Lambda]:
        """Make each unknown function take its proposed values, and be 1 elsewhere."""
        rows: dict[Any, dict[tuple, sp.Expr]] = {f: {} for f in self.arities}
        functions = {f: _table(f, arity, {}) for f, arity in self.arities.items()}
        calls = [call for call in proposal if isinstance(call, AppliedUndef) and call.func in rows]
        for call in sorted(calls, key=lambda call: len(parts(call, AppliedUndef))):
            try:
                places = tuple(_place(arg, {**point, **functions}) for arg in call.args)
            except Undecided:
                continue
            rows[call.func].setdefault(places, proposal[call])
            functions[call.func] = _table(call.func, self.arities[call.func], rows[call.func])
        return functions


def _fitting(value: sp.Expr, assumptions: dict[str, bool]) -> sp.Expr:
    """Return the value if it is a real number with these properties, and raise if not."""
    judge = Judge({})
    judge.interval(number := judge.value(value))
    if isinstance(number, Fraction):
        value = sp.Rational(number)
        fits = all(getattr(value, f"is_{name}") == holds for name, holds in assumptions.items())
    else:
        x = fresh("x")
        wanted = {name: fact for name, fact in signs(x).items() if assumptions.get(name)}
        implied = sp.Dummy(real=True, **dict.fromkeys(wanted, True)).assumptions0
        signed = truth(All(*wanted.values()), {x: value})
        fits = assumptions.items() <= implied.items() and bool(signed)
    if not fits:
        raise Undecided("a value breaks an assumption")
    return value


def _place(argument: sp.Expr, point: Point) -> tuple[sp.Rational, sp.Rational]:
    value = Judge(point).value(argument)
    if isinstance(value, Fraction):
        return sp.Rational(value), sp.Rational(value)
    return enclosure(argument, _DIGITS, point)


def _table(f: Any, arity: int, rows: dict[tuple, sp.Expr]) -> sp.Lambda:
    variables = sp.symbols("t," if arity == 1 else f"t1:{arity + 1}", real=True)
    assumptions = dict(f.default_assumptions)
    default = _fitting(sp.Integer(-1 if assumptions.get("nonpositive") else 1), assumptions)
    pairs = []
    for places, value in rows.items():
        tests = [_at(t, *place) for t, place in zip(variables, places, strict=True)]
        test = build(sp.And, *tests) if tests[1:] else tests[0]
        pairs += [(_fitting(value, assumptions), test)] * (value != default)
    cases = [build(ExprCondPair, *pair) for pair in (*pairs, (default, sp.true))]
    return sp.Lambda(variables, build(sp.Piecewise, *cases) if pairs else default)


def _at(t: sp.Symbol, low: sp.Rational, high: sp.Rational) -> sp.Basic:
    if low == high:
        return build(sp.Eq, t, low)
    return build(sp.And, build(sp.Lt, low, t), build(sp.Lt, t, high))
