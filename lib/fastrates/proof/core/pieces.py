"""Prove an inequality in one variable, by cutting its range into pieces.

The cuts go where the gap vanishes or has no value. Next to a cut its sign comes from derivatives
and limits, and in between from interval arithmetic.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise

import sympy as sp

from fastrates.proof.core.algebra import cancel, collect, factors, leading, leaves
from fastrates.proof.core.language import (
    INFINITE,
    OPAQUE,
    RELATIONS,
    Above,
    AtLeast,
    Known,
    Log,
    Power,
    Rising,
    Smooth,
    Some,
    Undecided,
    Vanishes,
    derivative,
    fresh,
    nonzero,
    parts,
    regularity,
    symbols_of,
)
from fastrates.proof.core.limits import Approach
from fastrates.proof.core.points import Judge, enclosure, sign, truth
from fastrates.proof.core.prover import Prover

_SIMPLE = [
    sp.Rational(p, q) for p, q in [(0, 1), (1, 1), (-1, 1), (1, 2), (-1, 2), (2, 1), (-2, 1)]
]
_BITS = 160
_DIGITS = 30
_MAX_BOXES = 600
_MAX_DERIVATIVES = 10
_TAYLOR_DEGREE = 3
_FAILURE = "no sign was found on a piece of the range"


def by_pieces(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Show that the core is positive between cuts, and that the goal holds at each of them."""
    symbols = symbols_of(core)
    if not depth or len(symbols) != 1 or parts(core, *OPAQUE) or not core.has(Power, Log, Smooth):
        return False
    (x,) = symbols
    try:
        cuts = _cuts(prover, core, x, known)
        for low, high in pairwise(cuts):
            if not prover.plainly(_outside(x, low, high), known):
                _require_positive(prover, core, x, low, high)
    except Undecided:
        return False
    reached = [c for c in cuts if c not in INFINITE and not prover.plainly(nonzero(x - c), known)]
    at_cuts = [(goal.func(core), (*known, Vanishes(x - cut)), 0) for cut in reached]
    return prover.by("cutting the range", *at_cuts)


def _outside(x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    ends = [(low, 1), (high, -1)]
    return Some(*(AtLeast(side * (end - x)) for end, side in ends if end not in INFINITE))


def _cuts(prover: Prover, f: sp.Expr, x: sp.Symbol, known: Known) -> list[sp.Expr]:
    """Return increasing constants, from one end of the range of x to the other."""
    zeros = [fact.args[0] for fact in known if isinstance(fact, RELATIONS) and fact.has(x)]
    zeros += [derivative(f, x), *(part.args[0] for part in parts(f, Log, Power))]
    guesses = [*_SIMPLE, *(root for zero in zeros for root in prover.roots(zero, x, known))]
    places: dict[Fraction, sp.Expr] = {}
    for guess in guesses:
        with suppress(Undecided):
            places.setdefault(_bounds(guess)[0], guess)
    points = [places[place] for place in sorted(places)]
    below = (c for c in reversed(points) if prover.plainly(AtLeast(x - c), known))
    low = next(below, -sp.oo)
    points = points[points.index(low) + 1 :] if low in points else points
    high = next((c for c in points if prover.plainly(AtLeast(c - x), known)), sp.oo)
    points = points[: points.index(high)] if high in points else points
    return [low, *(c for c in points if _sign_at(f, {x: c}) != 1), high]


def _require_positive(
    prover: Prover, f: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr
) -> None:
    """Raise unless f is positive strictly between two cuts."""
    finite = low not in INFINITE and high not in INFINITE
    reach = min(Fraction(1), (_bounds(high)[0] - _bounds(low)[1]) / 2) if finite else Fraction(1)
    if reach <= 0:
        raise Undecided(_FAILURE)
    middle = []
    for end, side in ((low, 1), (high, -1)):
        if x.is_integer and end.is_Rational:
            middle.append(Fraction(side * (math.floor(side * end) + 1)))
            continue
        edge = Edge(prover, Fraction(2) ** math.floor(math.log2(reach)))
        path = -side / edge.u if end in INFINITE else end + side * edge.u
        if edge.sign(f.xreplace({x: path})) != 1:
            raise Undecided(_FAILURE)
        inner = _bounds(path.xreplace({edge.u: sp.Rational(edge.width)}))
        middle.append(inner[side < 0])
    _bisect(prover, f, x, *middle)


def _bisect(prover: Prover, f: sp.Expr, x: sp.Symbol, low: Fraction, high: Fraction) -> None:
    """Raise unless f is positive on the closed interval."""
    series = [f]
    for _ in range(_TAYLOR_DEGREE):
        series.append(derivative(series[-1], x))
    boxes = [(low, high)]
    for _ in range(_MAX_BOXES):
        if not boxes:
            return
        prover.solver.budget.left()
        a, b = boxes.pop()
        a, b = (Fraction(math.ceil(a)), Fraction(math.floor(b))) if x.is_integer else (a, b)
        if a > b or _is_positive(series, x, a, b):
            continue
        centre = _centre(a, b) if not x.is_integer else Fraction(math.floor(_centre(a, b)))
        if a == b or _sign_at(f, {x: centre}) != 1:
            break
        boxes += [(a, centre), (centre + bool(x.is_integer), b)]
    raise Undecided(_FAILURE)


def _is_positive(series: list[sp.Expr], x: sp.Symbol, a: Fraction, b: Fraction) -> bool:
    """Bound f over the box directly, or else by Taylor's theorem about its middle."""
    box, middle = Judge({x: (a, b)}, _BITS), Judge({x: (a + b) / 2}, _BITS)
    with suppress(Undecided):
        if box.interval(box.value(series[0])).a > 0:
            return True
        step = box.value(x) - box.interval((a + b) / 2)
        values = [*map(middle.value, series[:-1]), box.value(series[-1])]
        terms = [box.interval(v) * step**n / math.factorial(n) for n, v in enumerate(values)]
        return bool(box.iv.fsum(terms).a > 0)
    return False


def _centre(a: Fraction, b: Fraction) -> Fraction:
    """Halve an interval, in orders of magnitude if it spans many."""
    if b < 0:
        return -_centre(-b, -a)
    if a > 0 and b > 16 * a:
        return a * 2 ** (math.floor(b / a).bit_length() // 2)
    return (a + b) / 2


def _bounds(constant: sp.Expr) -> tuple[Fraction, Fraction]:
    low, high = (constant, constant) if constant.is_Rational else enclosure(constant, _DIGITS, {})
    return Fraction(low), Fraction(high)


def _sign_at(f: sp.Expr, point: dict) -> int | None:
    with suppress(Undecided):
        return sign(Judge(point, _BITS).value(f))
    return None


class Edge:
    """Strict signs for 0 < u <= width. The width shrinks as needed, so earlier signs stay true."""

    def __init__(self, prover: Prover, width: Fraction) -> None:
        self.prover, self.width, self.u = prover, width, fresh("u")

    def sign(self, f: sp.Expr) -> int:
        """Return the sign of f, once it is shown to be smooth."""
        for need in regularity(f, self.u, smooth=True):
            if not self._holds(need):
                raise Undecided(_FAILURE)
        return self._sign(f, 0)

    def _holds(self, need: sp.Expr) -> bool:
        if not need.has(self.u):
            return self.prover.proves(need, ())
        if isinstance(need, Some):
            return any(map(self._holds, need.args))
        return isinstance(need, Above) and self._sign(need.args[0], 0) == 1

    def _sign(self, f: sp.Expr, order: int) -> int:
        constant, found = factors(f)
        if constant == 0 or order > _MAX_DERIVATIVES:
            raise Undecided(_FAILURE)
        signs = [self._factor_sign(factor, order) ** abs(power) for factor, power in found]
        return math.prod(signs) * (1 if constant > 0 else -1)

    def _factor_sign(self, p: sp.Expr, order: int) -> int:
        u = self.u
        self.prover.solver.budget.left()
        if p == u or isinstance(p, Power):
            return 1
        if start := _sign_at(p, {u: sp.S.Zero}):
            with suppress(Undecided):
                return self._shrink(p, start, whole_piece=True)
        regular = self._is_regular(p)
        divisor = sp.S.One if regular else _divisor(p, u)
        side, g = self._sign(divisor, order + 1), cancel(p / divisor)
        rising = self._sign(self.prover.merged(derivative(g, u), u, ()), order + 1)
        # Now g is strictly monotone, so it lies between its limit at 0 and its value at the width.
        if _sign_at(g, {u: self.width}) == -rising:
            return -side * rising
        zero = sp.S.Zero
        limit = g.xreplace({u: zero}) if regular else Approach(self.prover, u, zero, 1, ()).limit(g)
        if limit not in INFINITE and self.prover.proves(AtLeast(rising * limit), ()):
            return side * rising
        return side * self._shrink(g, -rising, whole_piece=False)

    def _is_regular(self, p: sp.Expr) -> bool:
        """Return whether p is smooth at 0 itself."""
        needs = regularity(p, self.u, smooth=True)
        return all(truth(need, {self.u: sp.S.Zero}) for need in needs)

    def _shrink(self, f: sp.Expr, wanted: int, whole_piece: bool) -> int:
        """Shrink until f has the wanted sign at the width, or on all of [0, width]."""
        for width in self._widths():
            if _sign_at(f, {self.u: (Fraction(0), width) if whole_piece else width}) == wanted:
                self.width = width
                return wanted
        raise Undecided(_FAILURE)

    def _widths(self) -> Iterator[Fraction]:
        halvings = [*range(8), 12, 16, 24, 32, 48, 64, 96, 128, 256]
        return (self.width / 2**count for count in halvings)


def _divisor(p: sp.Expr, u: sp.Symbol) -> sp.Expr:
    """Choose what to divide by, so that the derivative has one logarithm or one power fewer."""
    if logs := [leaf for leaf in parts(p, Log, Rising) if leaf in leaves(p) and leaf.has(u)]:
        return leading(p, logs[0])
    groups = collect(p, lambda leaf: isinstance(leaf, Power) and leaf.has(u))
    terms = [power * weight for power, weight in groups.items()]
    return min(terms, key=sp.count_ops) if terms[1:] else sp.S.One
