"""Definite integrals of functions that are defined strictly between the limits."""

import sympy as sp

from fastrates.proof.calculus.cases import add, by_cases, decided, holds, limit, require, settle
from fastrates.proof.core.algebra import cancel
from fastrates.proof.core.language import (
    INFINITE,
    OPAQUE,
    RELATIONS,
    Above,
    Gamma,
    If,
    Known,
    Power,
    Undecided,
    Vanishes,
    derivative,
    domain,
    parts,
    regularity,
)
from fastrates.proof.core.prover import Prover
from fastrates.proof.search.formulas import antiderivative, exponential_part

_MAX_CUTS = 8
_UNCLEAR = "the integrand's joins are unclear"


def inside(t: sp.Expr, low: sp.Expr, high: sp.Expr) -> Known:
    ends = ((low, 1), (high, -1))
    return tuple(Above(side * (t - end)) for end, side in ends if end not in INFINITE)


class Integration:
    """Integrals in t, each from a limit `a` up to a limit `b` that is known to be no smaller."""

    def __init__(self, prover: Prover, t: sp.Symbol) -> None:
        self.prover, self.t = prover, t
        self.rules: list[str] = []

    def of(
        self, f: sp.Expr, a: sp.Expr, b: sp.Expr, known: Known, cuts: int = _MAX_CUTS
    ) -> sp.Expr:
        """Integrate, cutting the range where the integrand changes branch."""
        within = (*known, *inside(self.t, a, b))
        f = settle(self.prover, f, within)
        if not (choices := parts(f, If)):
            return self._gamma(f, a, b, known) or self._by_antiderivative(f, a, b, known)
        tests = reversed(parts(choices[0].args[0], *RELATIONS))
        test = next((s for s in tests if decided(self.prover, s, within) is None), None)
        if test is None or not cuts:
            raise Undecided(_UNCLEAR)
        if test.has(self.t):
            cut = self._root(test.args[0], a, b, known)
            require(self.prover, domain(cut), known, "a join may be undefined")
            tests = (s for s in inside(cut, a, b) if decided(self.prover, s, known) is None)
            if (test := next(tests, None)) is None:
                require(self.prover, inside(cut, a, b), known, _UNCLEAR)
                return add(self.of(f, a, cut, known, cuts - 1), self.of(f, cut, b, known, cuts - 1))
        require(self.prover, domain(test), known, "a branch may be undefined")
        return by_cases(
            self.prover, test, known, lambda _, given: self.of(f, a, b, given, cuts - 1)
        )

    def _root(self, gap: sp.Expr, a: sp.Expr, b: sp.Expr, known: Known) -> sp.Expr:
        """Guess a place between the limits where the gap vanishes."""
        within = (*known, *inside(self.t, a, b))
        gap = settle(self.prover, gap, within)
        for root in [] if gap.has(If) else self.prover.roots(gap, self.t, within):
            outside = (decided(self.prover, test, known) is False for test in inside(root, a, b))
            if not root.has(self.t) and not any(outside):
                return root
        raise Undecided(_UNCLEAR)

    def _by_antiderivative(self, f: sp.Expr, a: sp.Expr, b: sp.Expr, known: Known) -> sp.Expr:
        prover, t = self.prover, self.t
        within = (*known, *inside(t, a, b))
        primitive = antiderivative(prover, f, t, within)
        needs = [*regularity(primitive, t, smooth=True), Vanishes(derivative(primitive, t) - f)]
        require(prover, needs, within, "no antiderivative was confirmed on the whole range")
        self.rules.append("a verified antiderivative")

        def is_proper(end: sp.Expr) -> bool:
            needs = (need.xreplace({t: end}) for need in domain(primitive))
            return end not in INFINITE and all(prover.proves(need, known) for need in needs)

        def at(end: sp.Expr, side: int, given: Known) -> sp.Expr:
            if is_proper(end):
                return primitive.xreplace({t: end})
            return limit(prover, primitive, (t, end, side), given)

        def difference(wide: bool, given: Known) -> sp.Expr:
            return add(at(b, -1, given), -at(a, 1, given)) if wide else sp.S.Zero

        if a in INFINITE or b in INFINITE or (is_proper(a) and is_proper(b)):
            return difference(True, known)
        return by_cases(prover, Above(b - a), known, difference)

    def _gamma(self, f: sp.Expr, a: sp.Expr, b: sp.Expr, known: Known) -> sp.Expr | None:
        """Integrate w * t**(p - 1) * exp(-r * t**q) over a half-line from 0, for p, q, r > 0."""
        prover, t = self.prover, self.t
        if (a, b) not in ((0, sp.oo), (-sp.oo, 0)) or any(x.has(t) for x in parts(f, *OPAQUE)):
            return None
        f = f if a == 0 else f.xreplace({t: -t})
        rest, exponent = exponential_part(f, t)
        if not exponent.has(t):
            return None
        p, q = (cancel(t * derivative(part, t) / part) for part in (t * rest, exponent))
        w, r = rest.xreplace({t: 1}), -exponent.xreplace({t: 1})
        if p.has(t) or q.has(t) or (q == 1 and p.is_Integer):
            return None
        fixed = [*domain(sp.Tuple(w, p, q, r)), Above(p), Above(q), Above(r)]
        same = Vanishes(f - w * Power(t, p - 1) * Power(sp.E, -r * Power(t, q)))
        if not (holds(prover, fixed, known) and holds(prover, [same], (*known, Above(t)))):
            return None
        self.rules.append("the gamma integral")
        return w * Gamma(p / q) / (q * Power(r, p / q))
