"""Bound a sum that has no closed form by integrals."""

from contextlib import suppress

import sympy as sp

from fastrates.proof.calculus.cases import holds
from fastrates.proof.calculus.integrals import Integration
from fastrates.proof.calculus.sums import Summation
from fastrates.proof.core.induction import by_terms
from fastrates.proof.core.language import (
    INFINITE,
    Above,
    AtLeast,
    Known,
    Some,
    Total,
    Undecided,
    derivative,
    domain,
    fresh,
    only_if,
    parts,
    regularity,
    total,
)
from fastrates.proof.core.limits import Approach
from fastrates.proof.core.prover import Prover

# How many terms are added exactly before the integral takes over, at each depth of the proof.
_EXACT_TERMS = {1: (0,), 2: (0, 2, 30)}


def by_comparison(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Prove the goal from bounds on its sums."""
    sums = [s for s in parts(goal, Total) if s.operation is sp.Add]
    for count in _EXACT_TERMS.get(min(depth, 2), ()) if sums else ():
        bounds = [fact for s in sums for fact in Estimate(prover, s, known).bounds(count)]
        if bounds and by_terms(prover, goal, (*known, *bounds), depth):
            return prover.by("comparison with an integral")
    return False


class Estimate:
    """True statements about one sum."""

    def __init__(self, prover: Prover, whole: Total, known: Known) -> None:
        self.prover, self.sum, self.known = prover, whole, known
        self.low, self.high = whole.ends
        self.x = prover.stand_in(self.low)
        self.f = whole.term(self.x)

    def bounds(self, count: int) -> list[sp.Expr]:
        """Add the first terms, and compare the others with the integral over their range."""
        start = self.low + count
        if Some() in regularity(self.f, self.x, smooth=True):
            return []
        needs = [need for step in range(count + 1) for need in self._needs(self.low + step)]
        if not all(self.prover.proves(need, self.known) for need in needs):
            return []
        head = sp.Add(*(self._term(self.low + step) for step in range(count)))
        found = []
        with suppress(Undecided):
            reaches = () if self.sum.endless else (AtLeast(self.high - start),)
            guards = tuple(test for test in reaches if not self.prover.plainly(test, self.known))
            gaps = self._gaps(self.sum - head, start, self.high, (*self.known, *reaches))
            found += [only_if(guards, AtLeast(gap)) for gap in gaps]
        with suppress(Undecided):
            found += self._within_series(head, start) if count and not self.sum.endless else []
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

    def _gaps(self, rest: sp.Expr, a: sp.Expr, b: sp.Expr, known: Known) -> list[sp.Expr]:
        """List what is not negative, if `rest` is the sum from a to b."""
        prover, x = self.prover, self.x
        between = (*known, AtLeast(x - a), *(() if b == sp.oo else (AtLeast(b - x),)))
        if not holds(prover, [*self._needs(x), *regularity(self.f, x, smooth=True)], between):
            return []
        slope = derivative(self.f, x)
        falls, bends = (self._sign(g, between) for g in (-slope, derivative(slope, x)))
        if not falls or (area := Integration(prover, x).of(self.f, a, b, known)) in INFINITE:
            return []
        excess, first, last = rest - area, self._term(a), self._term(b)
        if not bends or a == self.low:
            return [falls * (first - excess), falls * (excess - last)]
        # The trapezoid rule errs on one side, by at most an eighth of the change in slope.
        error, turn = excess - (first + last) / 2, self._term(b, 1) - self._term(a, 1)
        return [bends * error, bends * (turn / 8 - error)]

    def _sign(self, expr: sp.Expr, known: Known) -> int:
        return next((s for s in (1, -1) if holds(self.prover, [AtLeast(s * expr)], known)), 0)

    def _within_series(self, head: sp.Expr, start: sp.Expr) -> list[sp.Expr]:
        """A sum of terms that are not negative is at most the whole series, if that converges."""
        prover, k = self.prover, fresh("k", integer=True)
        onward = (*self.known, AtLeast(k - self.low))
        term = self.sum.term(k)
        if not holds(prover, [*self._needs(k), AtLeast(term)], onward):
            return []
        if Approach(prover, k, sp.oo, -1, self.known).divergence(term):
            return []
        kind = Above if prover.proves(Above(term), onward) else AtLeast
        if value := Summation(prover, k, self.low, sp.oo, self.known).standard(term):
            return [kind(value - self.sum)]
        series = total(sp.Add, term, k, self.low, sp.oo)
        gaps = self._gaps(series - head, start, sp.oo, self.known)
        return [kind(series - self.sum), *map(AtLeast, gaps)]
