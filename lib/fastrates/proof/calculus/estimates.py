"""Bound a sum that has no closed form by integrals, or by a series."""

from contextlib import suppress

import sympy as sp

from fastrates.proof.calculus.cases import add, holds
from fastrates.proof.calculus.integrals import Integration
from fastrates.proof.calculus.sums import Summation, among
from fastrates.proof.core.induction import by_terms
from fastrates.proof.core.language import (
    INFINITE,
    UNKNOWN,
    Above,
    AtLeast,
    Gamma,
    Known,
    Power,
    Some,
    Total,
    Undecided,
    Vanishes,
    derivative,
    domain,
    fresh,
    negate,
    only_if,
    parts,
    regularity,
    total,
)
from fastrates.proof.core.limits import Approach
from fastrates.proof.core.prover import Prover

# How many terms are added exactly before a bound takes over, at each depth of the proof.
_EXACT_TERMS = {1: (0,), 2: (0, 2, 30)}
# Up to this many exact terms, a sum that may be shorter is taken length by length.
_FEW = 2


def by_comparison(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Prove the goal from bounds on its sums."""
    sums = [s for s in parts(goal, Total) if s.operation is sp.Add]
    others = tuple(fact for fact in known if not fact.has(Total))
    for count in _EXACT_TERMS.get(min(depth, 2), ()) if sums else ():
        short, long = _lengths(sums[0], count)
        bounds = [fact for s in sums for fact in Estimate(prover, s, others + long).bounds(count)]
        if bounds and by_terms(prover, goal, (*known, *long, *bounds), depth):
            cases = [(*known, case) for case in short if not prover.plainly(negate(case), known)]
            if prover.by("comparison with an integral", *((goal, case, 0) for case in cases)):
                return True
    return False


def _lengths(whole: Total, count: int) -> tuple[list[sp.Expr], Known]:
    """Return the cases in which a sum has at most `count` terms, and the one that is left."""
    if whole.endless or not 0 < count <= _FEW:
        return [], ()
    extra = whole.ends[1] - whole.ends[0]
    short = [Above(-1 - extra), *(Vanishes(extra - step) for step in range(-1, count))]
    return short, (AtLeast(extra - count),)


class Estimate:
    """True statements about one sum."""

    def __init__(self, prover: Prover, whole: Total, known: Known) -> None:
        self.prover, self.sum, self.known = prover, whole, known
        self.low, self.high = whole.ends
        self.x = prover.stand_in(self.low + 1)
        self.f = whole.term(self.x)

    def bounds(self, count: int) -> list[sp.Expr]:
        """Add the first terms exactly, and bound the others."""
        start, firsts = self.low + count, [self.low + step for step in range(count)]
        needs = [need for index in (*firsts, start) for need in self._needs(index)]
        if parts(self.f, *UNKNOWN) or not all(self.prover.proves(n, self.known) for n in needs):
            return []
        head = sp.Add(*map(self._term, firsts))
        reaches = () if self.sum.endless else (AtLeast(self.high - start),)
        guards = tuple(test for test in reaches if not self.prover.plainly(test, self.known))
        found = []
        with suppress(Undecided):
            gaps = self._trapezoids(self.sum - head, start, self.high, (*self.known, *reaches))
            found += [only_if(guards, AtLeast(gap)) for gap in gaps]
        with suppress(Undecided):
            found += self._within_series(head, start) if count else self._rectangles()
        return found

    def _needs(self, index: sp.Expr) -> list[sp.Expr]:
        values = dict(zip(self.sum.slots, (index, *self.sum.parameters), strict=True))
        return [need.xreplace(values) for need in domain(self.sum.body)]

    def _term(self, index: sp.Expr, order: int = 0) -> sp.Expr:
        """Return the term, or its slope, at an index or in the limit."""
        f = derivative(self.f, self.x) if order else self.f
        if index != sp.oo:
            return f.xreplace({self.x: index})
        if (value := Approach(self.prover, self.x, sp.oo, -1, self.known).limit(f)) != 0:
            raise Undecided("the terms do not tend to 0")
        return value

    def _sign(self, expr: sp.Expr, known: Known) -> int:
        tries = ((side, depth) for depth in (0, 1) for side in (1, -1))
        return next((s for s, d in tries if self.prover.proves(AtLeast(s * expr), known, d)), 0)

    def _falls(self, between: Known) -> int:
        """Return 1 if the terms fall smoothly on this range, -1 if they rise, and 0 if unknown."""
        needs = [*self._needs(self.x), *regularity(self.f, self.x, smooth=True)]
        if Some() in needs or not holds(self.prover, needs, between):
            return 0
        return self._sign(-derivative(self.f, self.x), between)

    def _area(self, a: sp.Expr, b: sp.Expr, known: Known) -> sp.Expr:
        if (area := Integration(self.prover, self.x).of(self.f, a, b, known)) in INFINITE:
            raise Undecided("an integral diverges")
        return area

    def _rectangles(self) -> list[sp.Expr]:
        """Compare each term with the integral over the unit to its left, and that to its right."""
        x, low, high, found = self.x, self.low, self.high, []
        if not (self.sum.endless or self.prover.plainly(AtLeast(high - low + 1), self.known)):
            return []
        left = (Above(x - low + 1), *(() if self.sum.endless else (AtLeast(high - x),)))
        right = (AtLeast(x - low), *(() if self.sum.endless else (Above(high + 1 - x),)))
        for side, between, a, b in (
            (1, left, low - 1, high),
            (-1, right, low, add(high, sp.S.One)),
        ):
            with suppress(Undecided):
                if falls := self._falls((*self.known, *between)):
                    found.append(AtLeast(side * falls * (self._area(a, b, self.known) - self.sum)))
        return found

    def _trapezoids(self, rest: sp.Expr, a: sp.Expr, b: sp.Expr, known: Known) -> list[sp.Expr]:
        """List what is not negative, if `rest` is the sum from a to b."""
        between = (*known, *among(self.x, a, b))
        if not (falls := self._falls(between)):
            return []
        excess, first, last = rest - self._area(a, b, known), self._term(a), self._term(b)
        curvature = derivative(derivative(self.f, self.x), self.x)
        if a == self.low or not (bends := self._sign(curvature, between)):
            return [falls * (first - excess), falls * (excess - last)]
        # The trapezoid rule errs on one side, by at most an eighth of the change in slope.
        error, turn = excess - (first + last) / 2, self._term(b, 1) - self._term(a, 1)
        return [bends * error, bends * (turn / 8 - error)]

    def _within_series(self, head: sp.Expr, start: sp.Expr) -> list[sp.Expr]:
        """A sum of terms that are not negative is at most the whole series, if that converges."""
        prover, k = self.prover, fresh("k", integer=True)
        onward, term = (*self.known, AtLeast(k - self.low)), self.sum.term(k)
        if not holds(prover, [*self._needs(k), AtLeast(term)], onward):
            return []
        if Approach(prover, k, sp.oo, -1, self.known).divergence(term):
            return []
        series = total(sp.Add, term, k, self.low, sp.oo)
        found = [AtLeast(series - head)]
        if not self.sum.endless:
            kind = Above if prover.proves(Above(term), onward) else AtLeast
            if value := Summation(prover, k, self.low, sp.oo, self.known).standard(term):
                return [kind(value - self.sum)]
            found.append(kind(series - self.sum))
            with suppress(Undecided):
                found += map(AtLeast, self._trapezoids(series - head, start, sp.oo, self.known))
        # Terms that shrink at least as fast as they do at the start lie under a geometric series.
        first, ratio = self._term(start), self._term(start + 1) / self._term(start)
        shrinks = AtLeast(ratio * term - self.sum.term(k + 1))
        if term.has(Power, Gamma) and holds(prover, [Above(first), Above(1 - ratio)], self.known):
            shrinking = holds(prover, [shrinks], (*self.known, AtLeast(k - start)))
            found += [AtLeast(head + first / (1 - ratio) - series)] if shrinking else []
        return found
