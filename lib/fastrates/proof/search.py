"""Look for points of the domain, and for counterexamples, in floating point.

Nothing here is trusted: a point counts only once ``points`` has verified it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from fastrates.proof.core.algebra import eliminate, substitute_into
from fastrates.proof.core.language import (
    RELATIONS,
    Above,
    All,
    Floor,
    Gamma,
    If,
    Known,
    Log,
    Power,
    Some,
    Vanishes,
    untranslate,
)
from fastrates.proof.core.points import Point, Undecided, enclosure, substitute

_SIMPLE = [0, 1, 1, 2, 2, 3, 4, 8, 10, 1 / 2, 1 / 2, 3 / 2, 1 / 4, 3 / 4, 1 / 10, -1, -2, -1 / 2]
_FUNCTIONS: dict[Any, Any] = {
    Floor: np.floor,
    sp.sin: np.sin,
    sp.cos: np.cos,
    sp.atan: np.arctan,
    Gamma: np.vectorize(lambda x: math.gamma(x) if 1e-100 < x < 170 else np.nan, otypes=[float]),
}
_ROUND_OFF = 1e-14
_CHAINS = 256
_TEN = sp.Integer(10)


def _evaluate(expr: sp.Expr, values: dict) -> tuple[Any, Any]:
    """Return the values, and a scale of which round-off is a tiny fraction.

    A statement's value is its margin: positive where it holds, negative where it fails.
    """
    if expr in values:
        return values[expr]
    args = [_evaluate(arg, values) for arg in expr.args]
    (x, noise), (y, other) = [*args, (np.nan, np.nan), (np.nan, np.nan)][:2]
    if expr.is_Atom and expr.is_number and expr.is_real:
        x = np.float64(expr)
        noise = abs(x)
    elif expr.is_Add:
        x, noise = (sum(column) for column in zip(*args, strict=True))
    elif expr.is_Mul:
        for y, other in args[1:]:
            x, noise = x * y, noise * abs(y) + other * abs(x)
    elif expr.is_Pow or isinstance(expr, Power):
        growth = np.where(x == 0, 0, abs(y * noise / x) + abs(other * np.log(abs(x))))
        x = np.where((abs(x**y) < 1e-100) & (x != 0), np.nan, x**y)
        noise = abs(x) * (1 + growth)
    elif isinstance(expr, Log):
        x, noise = np.log(x), abs(np.log(x)) + noise / x
    elif isinstance(expr, If):
        x, noise = (
            np.select([x >= 0, x < 0], pair, np.nan) for pair in zip(*args[1:], strict=True)
        )
    elif isinstance(expr, RELATIONS):
        x = x / (noise + 1e-290)
        x = {Vanishes: -abs(x), Above: x - 1e-300}.get(expr.func, x)
    elif isinstance(expr, All | Some):
        x = np.inf if isinstance(expr, All) else -np.inf
        for y, _ in args:
            x = np.minimum(x, y) if isinstance(expr, All) else np.fmax(x, y)
    else:
        x = _FUNCTIONS[expr.func](x) if expr.func in _FUNCTIONS else np.nan
        noise = noise + abs(x)
    values[expr] = x, noise
    return x, noise


class Sample:
    """Seeded points that satisfy the hypotheses, or come as near as a random walk can."""

    def __init__(self, symbols: list[sp.Symbol], known: Known, start: Point) -> None:
        self.rng = np.random.default_rng(0)
        self.solved: dict[sp.Symbol, sp.Expr] = {}
        while step := eliminate(known, sign=lambda slope: 1):
            self.solved = {s: value.xreplace(step) for s, value in self.solved.items()} | step
            known = substitute_into(known, step)
        self.known = known
        self.symbols = [symbol for symbol in symbols if symbol not in self.solved]
        self.whole = np.array([bool(symbol.is_integer) for symbol in self.symbols], dtype=bool)
        self.points = self._tidy(
            np.tile([float(start.get(s, 1)) for s in self.symbols], (_CHAINS, 1))
        )
        shortfall = self._shortfall(self.points)
        for _ in range(10 + 4 * len(self.symbols) if self.symbols else 0):
            trial = self._jump(self.points)
            accept = (new := self._shortfall(trial)) <= shortfall
            self.points[accept], shortfall[accept] = trial[accept], new[accept]
        sizes = [
            sum(math.log2(abs(x.numerator) + x.denominator) for x in map(Fraction, row))
            for row in self.points
        ]
        self.points = self.points[np.lexsort(np.array([sizes, shortfall]))]
        self._moderate = self.points[(abs(np.frexp(self.points)[1]) < 12).all(axis=1)]
        self._values: dict = {}

    def _margins(self, statements: Known, points: np.ndarray, memo: dict | None = None) -> Any:
        values = {} if memo is None else memo
        margins = np.zeros((len(statements), len(points)))
        with np.errstate(all="ignore"):
            if not values:
                for symbol, x in zip(self.symbols, points.T, strict=True):
                    values[symbol] = values[sp.Symbol(symbol.name, real=True)] = x, abs(x)
                values |= {s: _evaluate(value, dict(values)) for s, value in self.solved.items()}
            for row, statement in zip(margins, statements, strict=True):
                row[:] = _evaluate(statement, values)[0]
        return margins

    def _shortfall(self, points: np.ndarray) -> np.ndarray:
        margins = np.nan_to_num(self._margins(self.known, points), nan=-2)
        return np.where(margins < 0, 1 - np.maximum(margins, -2), 0).sum(axis=0)

    def _jump(self, points: np.ndarray) -> np.ndarray:
        """Move one coordinate of each point: to a simple number, near another, or far away."""
        rng, count = self.rng, len(points)
        rows = np.arange(count)
        moved, other = rng.integers(len(self.symbols), size=(2, count))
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
        # A third of the points keep to simple numbers, which make readable witnesses.
        kind = rng.integers(np.where(rows % 3, len(options), 2))
        trial = points.copy()
        trial[rows, moved] = np.choose(kind, options)
        return self._tidy(trial)

    def _tidy(self, points: np.ndarray) -> np.ndarray:
        return np.clip(np.where(self.whole, np.round(points), points), -1e300, 1e300)

    def contradicts(self, goal: sp.Expr, known: Known) -> bool:
        """Return whether the goal plainly fails at a point, so that no proof is worth trying."""
        margins = self._margins((goal, *known), self._moderate, self._values)
        return bool(((margins[0] < -1e-9) & (margins[1:] >= 0).all(axis=0)).any())

    def inside(self) -> Iterator[Point]:
        """Yield exact points that probably satisfy the hypotheses, simplest first."""
        for row in self._distinct(self.points)[:10]:
            yield from self._exact(row)

    def violations(self, goal: sp.Expr) -> Iterator[Point]:
        """Yield exact points at which the goal plainly fails."""
        for row in self._distinct(self.points[self._cost(goal, self.points) < -_ROUND_OFF])[:4]:
            yield from self._exact(row)

    def near_misses(self, goal: sp.Expr) -> Iterator[Point]:
        """Yield exact points where the goal is tightest, and points that floats cannot judge."""
        costs = self._cost(goal, self.points)
        ties = self._distinct(self.points[costs <= _ROUND_OFF])
        for row in [*ties[:12], *ties[12::16]]:
            yield from self._exact(row, (17,))
        lowest = self._descend(goal, costs) if self.symbols else self.points[:0]
        for row in lowest:
            yield from self._exact(row)
        for row in lowest[:1]:
            yield from self._polish(goal, self._rounded(row, 17))
        centres = [self._rounded(row, 3) for row in [*ties[:3], *lowest[:1], self.points[0]]]
        for centre, symbol in product(centres, self.symbols):
            values = [centre[symbol] + s * _TEN**-k for k in (3, 6, 12, 40) for s in (1, -1)]
            values += [
                s * _TEN**k for k in (3, 9, 30, 1000) for s in (1, -1) if centre is centres[-1]
            ]
            for value in values:
                yield from self._complete(centre | {symbol: value})

    def _polish(self, goal: sp.Expr, point: dict) -> Iterator[Point]:
        """Take Newton steps towards a smooth minimum, with many more digits than a float has."""
        if not isinstance(goal, RELATIONS):
            return
        gap, h = untranslate(goal.args[0].xreplace(self.solved)), _TEN**-25
        for symbol in [s for s in self.symbols if not s.is_integer] * 2:
            x = point[symbol]
            try:
                low, mid, high = (
                    enclosure(gap, 90, point | {symbol: x + k * h})[0] for k in (-1, 0, 1)
                )
            except Undecided:
                return
            if low + high - 2 * mid > _TEN**-80:
                step = h * (high - low) / (2 * (low + high - 2 * mid))
                point = point | {symbol: (x - step).limit_denominator(10**40)}
                yield from self._complete(point)

    def _cost(self, goal: sp.Expr, points: np.ndarray) -> np.ndarray:
        margins = self._margins((goal, *self.known), points)
        usable = (margins[1:] >= 0).all(axis=0) & ~np.isnan(margins[0])
        return np.where(usable, margins[0], np.inf)

    def _descend(self, goal: sp.Expr, costs: np.ndarray) -> np.ndarray:
        """Push the margin down from many starts, each adapting its own step."""
        starts = np.argsort(costs, kind="stable")[np.r_[:16, 16:_CHAINS:5]]
        points, costs, rows = self.points[starts], costs[starts], np.arange(len(starts))
        steps, tries = np.full(len(starts), 0.3), 12
        for _ in range(60):
            sizes = steps * 10 ** self.rng.uniform(-1.5, 1, (tries, len(rows)))
            moves = self.rng.normal(size=(tries, *points.shape))
            moves *= self.rng.random(moves.shape) < 0.6
            trials = self._tidy(points + sizes[..., None] * moves * np.where(points, points, 1))
            trials[0] = self._jump(points)
            new = self._cost(goal, np.concatenate(trials)).reshape(tries, -1)
            best = new.argmin(axis=0)
            better = new[best, rows] < costs - 1e-17
            points[better], costs[better] = trials[best, rows][better], new[best, rows][better]
            steps = np.clip(np.where(better, sizes[best, rows], steps / 3), 1e-14, 3)
            steps[(steps == 1e-14) & (costs > -_ROUND_OFF)] = 0.3
            if costs.min() < -10 * _ROUND_OFF:
                break
        return points[np.argsort(costs, kind="stable")[:3]]

    @staticmethod
    def _distinct(points: np.ndarray) -> list[tuple[float, ...]]:
        return list(dict.fromkeys(map(tuple, points)))

    def _exact(self, row: Any, digits: tuple = (1, 2, 3, 5, 7, 10, 13, 17)) -> Iterator[Point]:
        """Yield ever closer rational points."""
        points = [self._rounded(row, count) for count in digits]
        for point, previous in zip(points, [None, *points], strict=False):
            yield from self._complete(point) if point != previous else ()

    def _rounded(self, row: Any, digits: int) -> dict:
        short = (
            x if x * 64 % 1 == 0 and abs(x) < 100 else f"{x:.{digits}g}" for x in map(float, row)
        )
        return {s: sp.Rational(repr(float(x))) for s, x in zip(self.symbols, short, strict=True)}

    def _complete(self, point: dict) -> Iterator[Point]:
        """Add the symbols that equations determine, unless their values are unwieldy."""
        with suppress(Undecided):
            yield point | {s: substitute(untranslate(v), point) for s, v in self.solved.items()}
