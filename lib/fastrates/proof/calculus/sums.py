"""Sums and products whose terms are defined. What has no closed form is left as a Total."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from fastrates.proof.calculus.cases import add, by_cases, holds, limit, settle
from fastrates.proof.core.algebra import cancel
from fastrates.proof.core.language import (
    UNKNOWN,
    Above,
    Alternating,
    AtLeast,
    Floor,
    Gamma,
    If,
    Known,
    Power,
    Total,
    Undecided,
    Vanishes,
    domain,
    parts,
    total,
)
from fastrates.proof.core.limits import Approach
from fastrates.proof.core.prover import Prover
from fastrates.proof.search.formulas import antidifference, step_ratio

# The sums of 1/k**2 and of 1/k**4.
_ZETA = {2: sp.pi**2 / 6, 4: sp.pi**4 / 90}
# A standard series may start this many terms after the written one, or before it.
_SHIFTS = (0, 1, -1, 2, -2)


def among(k: sp.Expr, low: sp.Expr, high: sp.Expr) -> Known:
    return (AtLeast(k - low),) if high == sp.oo else (AtLeast(k - low), AtLeast(high - k))


class Summation:
    """Sums over k from `low` to `high`, which is infinite or known to be at least low - 1."""

    def __init__(self, prover: Prover, k: sp.Symbol, low: sp.Expr, high: sp.Expr, known: Known):
        self.prover, self.k, self.low, self.high, self.known = prover, k, low, high, known
        self.within = (*known, *among(k, low, high))
        self.rules: list[str] = []

    def sum(self, f: sp.Expr) -> sp.Expr:
        f = settle(self.prover, f, self.within)
        # The sign of a base, as in r**k, may be open. It is the same for all the terms.
        for choice in (c for c in parts(f, If) if c.has(Alternating)):
            if not (test := choice.args[0]).has(self.k) and holds(
                self.prover, domain(test), self.known
            ):
                return by_cases(
                    self.prover, test, self.known, lambda _, given: self._given(f, given)
                )
        closed, rest = self._telescope(f)
        if rest == 0:
            return closed
        if self.high == sp.oo:
            return self.standard(f) or self._series(f)
        return closed + sp.Add(*map(self._finite, self._terms(rest)))

    def _given(self, f: sp.Expr, known: Known) -> sp.Expr:
        case = Summation(self.prover, self.k, self.low, self.high, known)
        case.rules = self.rules
        return case.sum(f)

    def product(self, f: sp.Expr) -> sp.Expr:
        if self.high == sp.oo:
            raise Undecided("the checker has no rules for an infinite product")
        f = settle(self.prover, f, self.within)
        if not f.has(self.k) and self.prover.proves(Above(f), self.known):
            return Power(f, self.high - self.low + 1)
        return total(sp.Mul, f, self.k, self.low, self.high)

    def _terms(self, f: sp.Expr) -> tuple[sp.Expr, ...]:
        """Split a sum of unknown functions. An explicit one is kept whole, as its sign may show."""
        return sp.Add.make_args(f) if parts(f, *UNKNOWN) else (f,)

    def _finite(self, f: sp.Expr) -> sp.Expr:
        weight, term = f.as_independent(self.k, as_Add=False)
        if not holds(self.prover, domain(weight), self.known):
            weight, term = sp.S.One, f
        return weight * (self.standard(term) or total(sp.Add, term, self.k, self.low, self.high))

    def _series(self, f: sp.Expr) -> sp.Expr:
        try:
            side = Approach(self.prover, self.k, sp.oo, -1, self.known).divergence(f)
        except Undecided:
            raise Undecided("a series was not shown to converge, or to diverge") from None
        self.rules.append("a comparison of series")
        return side * sp.oo if side else total(sp.Add, f, self.k, self.low, sp.oo)

    def _telescope(self, f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Return the sum of the part of f that is a difference g(k + 1) - g(k), and the rest."""
        prover, k = self.prover, self.k
        with suppress(Undecided):
            g, rest = antidifference(prover, f, k, self.within)
            needs = [*self._at(g, k), *self._at(g, k + 1), *domain(rest)]
            needs.append(Vanishes(g.xreplace({k: k + 1}) - g + rest - f))
            usable = g != 0 and (rest == 0 or self.high != sp.oo)
            usable = usable and holds(prover, self._at(g, self.low), self.known)
            if usable and holds(prover, needs, self.within):
                if self.high == sp.oo:
                    end = limit(prover, g, (k, sp.oo, -1), self.known)
                else:
                    end = g.xreplace({k: self.high + 1})
                self.rules.append("telescoping")
                return add(end, -g.xreplace({k: self.low})), rest
        return sp.S.Zero, f

    def _at(self, f: sp.Expr, index: sp.Expr) -> list[sp.Expr]:
        """List what makes f defined at the index."""
        return [need.xreplace({self.k: index}) for need in domain(f)]

    def standard(self, f: sp.Expr) -> sp.Expr | None:
        """Recognise the binomial theorem, and the series of exp, 1/k**2 and 1/k**4."""
        k = self.k
        if any(part.has(k) for part in parts(f, If, Floor, Total, *UNKNOWN)):
            return None
        if self.high != sp.oo and not f.has(Gamma):
            return None
        for shift in _SHIFTS:
            start = self.low + shift
            extra = [self.low + step for step in range(min(shift, 0), max(shift, 0))]
            needs = [need for index in (start, *extra) for need in self._at(f, index)]
            needs += among(start, start, self.high)
            with suppress(Undecided, ZeroDivisionError):
                for value, fixed, each, last in self._patterns(f, start):
                    given = (*self.known, *among(k, start, last))
                    steps = [*domain(f), *self._at(f, k + 1), each]
                    fits = holds(self.prover, [*needs, *fixed], self.known)
                    if fits and holds(self.prover, steps, given):
                        self.rules.append("a standard series")
                        head = sp.Add(*(f.xreplace({k: index}) for index in extra))
                        return value + (head if shift > 0 else -head)
        return None

    def _patterns(self, f: sp.Expr, start: sp.Expr) -> Iterator[tuple]:
        """Yield a sum from `start`, what it needs, an equation for each k, and the last such k."""
        k, high = self.k, self.high
        first, following, count = f.xreplace({k: start}), f.xreplace({k: k + 1}), k - start + 1
        ratio = step_ratio(self.prover, f, k, (*self.within, *among(k + 1, self.low, high)))
        if high != sp.oo:
            if not (x := cancel(ratio * count / (high - k))).has(k):
                step = Vanishes(following * count - x * (high - k) * f)
                yield first * Power(1 + x, high - start), [*domain(x), Above(1 + x)], step, high - 1
            return
        if not (x := cancel(ratio * count)).has(k):
            yield first * Power(sp.E, x), domain(x), Vanishes(following * count - x * f), high
        for power, value in _ZETA.items():
            if not cancel(f * count**power).has(k):
                yield first * value, [], Vanishes(f * count**power - first), high
