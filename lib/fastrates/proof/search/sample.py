"""Seeded points of the domain, found by a random walk in floating point."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from fastrates.proof.core.algebra import denominator, eliminate, linear
from fastrates.proof.core.language import (
    Above,
    AtLeast,
    Known,
    OfDensity,
    Total,
    Undecided,
    facts,
    fresh,
    parts,
    whole,
)
from fastrates.proof.core.points import Point
from fastrates.proof.core.reading import translate
from fastrates.proof.densities import tents
from fastrates.proof.search.floats import Floats, Values, exact
from fastrates.proof.search.plain import plain

CHAINS = 256
DIGITS = (1, 2, 3, 5, 7, 10, 13, 17)
_SIMPLE = [0, 1, 1, 2, 2, 3, 4, 8, 10, 1 / 2, 1 / 2, 3 / 2, 1 / 4, 3 / 4, 1 / 10, -1, -2, -1 / 2]
_FACTORS = [1, 1, 1, 1, 1, 1, 1.001, 0.999, 1.1, 0.9, 2, 0.5, 100, 0.01, -1]
# A goal that fails by this margin, at numbers no larger than 2**_MODERATE, is taken as false.
_PLAINLY = 1e-9
_MODERATE = 12
# A point on an edge is this far inside it, relatively, so that rounding leaves it inside.
_INSET = 1e-13
# An unknown function is varied in this many of the first terms of a sum.
_FREE_TERMS = 3


class Sample:
    """Points that satisfy the hypotheses, or come as near as a random walk can.

    A point is a row of `unknowns`: the symbols that no equation determines, the values of unknown
    functions where the statements use them, and a width and a skew for each density.
    """

    def __init__(self, symbols: list[sp.Symbol], known: Known, goal: sp.Expr, start: Point) -> None:
        self.rng = np.random.default_rng(0)
        everything = sp.Tuple(goal, *known)
        self.shapes = {f: (fresh("width"), fresh("skew")) for f in _densities(everything)}
        self.formulas = _formulas(self.shapes)
        self.solved, known = _solve(known)
        self.calls = _calls(everything.xreplace(self.solved))
        self.known = (
            *known,
            *(Above(width) for width, _ in self.shapes.values()),
            *(fact for call in self.calls for fact in facts(call)),
        )
        self.unknowns = [symbol for symbol in symbols if symbol not in self.solved]
        self.unknowns += [*self.calls, *(x for shape in self.shapes.values() for x in shape)]
        self.whole = np.array(list(map(whole, self.unknowns)), dtype=bool)
        self.edges = list(self._edges())
        start = {**{skew: 0 for _, skew in self.shapes.values()}, **start}
        self.points = self._walk([float(start.get(unknown, 1)) for unknown in self.unknowns])
        moderate = (abs(np.frexp(self.points)[1]) < _MODERATE).all(axis=1)
        self._moderate = self._floats(self.points[moderate])
        self._count, self._spare = moderate.sum(), np.random.default_rng(1)

    def _edges(self) -> Iterator[tuple[int, sp.Expr, sp.Expr]]:
        """Yield (column, slope, root) for each inequality and each unknown that it is linear in."""
        for fact in (fact for fact in self.known if isinstance(fact, Above | AtLeast)):
            gap = fact.args[0]
            for column, unknown in enumerate(self.unknowns):
                with suppress(Undecided):
                    if gap.has(unknown) and (line := linear(gap, unknown)):
                        yield column, line[0] / denominator(gap), line[1]

    def onto_edges(self, points: np.ndarray, chance: Any) -> np.ndarray:
        """Move points, each with its chance for each edge, to just inside the domain's edges."""
        points = points.copy()
        for column, slope, root in self.edges:
            floats = self._floats(points)
            with np.errstate(all="ignore"):
                side, edge = np.sign(floats.of(slope).value), floats.of(root).value
                inside = edge + side * _INSET * abs(edge)
                inside = side * np.ceil(side * edge) if self.whole[column] else inside
            moved = (self.rng.random(len(points)) < chance) & np.isfinite(inside)
            points[:, column] = np.where(moved, inside, points[:, column])
        return self.tidy(points)

    def _walk(self, start: list[float]) -> np.ndarray:
        """Walk from the start, never away from the domain. Return the ends, simplest first."""
        points = self.tidy(np.tile(start, (CHAINS, 1)))
        shortfall = self._shortfall(points)
        for step in reversed(range(10 + 4 * len(start) if start else 0)):
            trial = self.jump(points)
            if step % 8 == 0:
                trial = self.onto_edges(trial, np.where(np.arange(CHAINS) % 6 == 1, 0.4, 0))
            accept = (new := self._shortfall(trial)) <= shortfall
            points[accept], shortfall[accept] = trial[accept], new[accept]
        values, places = np.unique(points, return_inverse=True)
        bits = [math.log2(abs(x.numerator) + x.denominator) for x in map(Fraction, values)]
        sizes = np.array(bits)[places].reshape(points.shape).sum(axis=1)
        return points[np.lexsort([sizes, shortfall])]

    def _shortfall(self, points: np.ndarray) -> np.ndarray:
        margins = np.nan_to_num(self.margins(self.known, points), nan=-2)
        return np.where(margins < 0, 1 - np.maximum(margins, -2), 0).sum(axis=0)

    def jump(self, points: np.ndarray) -> np.ndarray:
        """Move one coordinate of each point: to a simple number, near another, or far away."""
        rng, count = self.rng, len(points)
        rows = np.arange(count)
        moved, other = rng.integers(len(self.unknowns), size=(2, count))
        nudge = rng.normal(size=count) * 10 ** rng.uniform(-4, 0.5, count)
        with np.errstate(all="ignore"):
            options = [
                rng.choice(_SIMPLE, count),
                points[rows, other] * rng.choice([1, 1, -1, 2], count),
                points[rows, moved] * (1 + nudge),
                rng.choice(_SIMPLE, count) + nudge,
                rng.uniform(-1, 3, count),
                rng.choice([1, 1, -1], count) * 10 ** np.round(2 * rng.standard_cauchy(count)),
            ]
        # A third of the points keep to the first two kinds, which make readable witnesses.
        kind = rng.integers(np.where(rows % 3, len(options), 2))
        trial = points.copy()
        trial[rows, moved] = np.choose(kind, options)
        return self.tidy(trial)

    def tidy(self, points: np.ndarray) -> np.ndarray:
        return np.clip(np.where(self.whole, np.round(points), points), -1e300, 1e300)

    def _floats(self, points: np.ndarray) -> Floats:
        columns = dict(zip(self.unknowns, points.T, strict=True))
        floats = Floats({s: exact(x) for s, x in columns.items() if s.is_Symbol}, self.formulas, {})
        with np.errstate(all="ignore"):
            for symbol, value in self.solved.items():
                floats.values[symbol] = floats.of(value)
            for call in self.calls:
                floats.tabulate(call, columns[call])
        return floats

    def margins(self, statements: Known, points: np.ndarray) -> np.ndarray:
        """Return a row for each statement, positive at the points where it holds."""
        floats, margins = self._floats(points), np.zeros((len(statements), len(points)))
        with np.errstate(all="ignore"):
            for row, statement in zip(margins, statements, strict=True):
                row[:] = floats.margin(statement)
        return margins

    def contradicts(self, goal: sp.Expr, known: Known, stand_ins: dict) -> bool:
        """Return whether the goal plainly fails at a point, so that no proof is worth trying."""
        floats = self._moderate
        with np.errstate(all="ignore"):
            for symbol, meaning in stand_ins.items():
                if symbol not in floats.values:
                    floats.values[symbol] = self._varied(floats.of(meaning), symbol.is_integer)
            fails = floats.margin(goal) < -_PLAINLY
            for fact in known:
                fails = np.any(fails) and fails & (floats.margin(fact) >= 0)
        return bool(np.any(fails))

    def _varied(self, meaning: Values, integer: bool) -> Values:
        """A stand-in is a free variable, so at some points it leaves what it stands for."""
        factors = self._spare.choice(_FACTORS, self._count)
        if integer:
            return exact(np.round((meaning.value + (factors > 1)) * factors))
        return Values(meaning.value * factors, meaning.noise * abs(factors))

    def inside(self) -> Iterator[Point]:
        """Yield exact points that probably satisfy the hypotheses, simplest first."""
        for row in distinct(self.points)[:10]:
            yield from self.near(row)

    def near(self, row: Any, digits: tuple[int, ...] = DIGITS) -> Iterator[Point]:
        """Yield ever closer exact points."""
        points = [self.rounded(row, count) for count in digits]
        for point, previous in zip(points, [None, *points], strict=False):
            yield from self.completed(point) if point != previous else ()

    def rounded(self, row: Any, digits: int) -> dict[sp.Expr, sp.Rational]:
        short = (
            x if x * 64 % 1 == 0 and abs(x) < 100 else f"{x:.{digits}g}" for x in map(float, row)
        )
        return {s: sp.Rational(repr(float(x))) for s, x in zip(self.unknowns, short, strict=True)}

    def completed(self, point: Point) -> Iterator[Point]:
        """Add the symbols that equations determine, unless unwieldy, and each density's shape."""
        with suppress(Undecided):
            solved = {symbol: plain(value, point) for symbol, value in self.solved.items()}
            shapes = {f: tuple(point[x] for x in shape) for f, shape in self.shapes.items()}
            yield {**point, **solved, **shapes}


def distinct(points: np.ndarray) -> list[tuple[float, ...]]:
    return list(dict.fromkeys(map(tuple, points)))


def _solve(known: Known) -> tuple[dict[sp.Symbol, sp.Expr], Known]:
    """Solve the equations that hold no unknown function; return the other statements too."""
    implicit, explicit = sp.sift(known, lambda s: s.has(AppliedUndef, OfDensity, Total), True)
    solved: dict[sp.Symbol, sp.Expr] = {}
    while True:
        step, rest = eliminate(tuple(explicit), sign=lambda slope: 1)
        if not step:
            return solved, (*explicit, *(fact.xreplace(solved) for fact in implicit))
        solved = {symbol: value.xreplace(step) for symbol, value in solved.items()} | step
        explicit = [fact for fact in rest if fact in {s.xreplace(step) for s in explicit}]


def _densities(expr: sp.Basic) -> list[Any]:
    calls = [call for part in _with_terms(expr) for call in parts(part, OfDensity)]
    return list(dict.fromkeys(getattr(call, "integrand", call.func) for call in calls))


def _formulas(shapes: dict) -> dict[Any, tuple[sp.Symbol, sp.Expr]]:
    formulas, mean, t = {}, fresh("mean"), fresh("t")
    for f, shape in shapes.items():
        for function, formula in tents(f, mean, *shape).items():
            body = translate(formula.expr).xreplace({formula.variables[0]: t})
            formulas[function] = t, body.xreplace({mean: translate(f.mean)})
    return formulas


def _calls(expr: sp.Basic) -> list[AppliedUndef]:
    """List the calls of unknown functions, each after those in its arguments."""
    calls = [call for part in _with_terms(expr) for call in parts(part, AppliedUndef)]
    return sorted(dict.fromkeys(calls), key=lambda call: len(parts(call, AppliedUndef)))


def _with_terms(expr: sp.Basic) -> Iterator[sp.Basic]:
    yield expr
    for total in parts(expr, Total):
        for step in range(_FREE_TERMS):
            yield from _with_terms(total.term(total.ends[0] + step))
