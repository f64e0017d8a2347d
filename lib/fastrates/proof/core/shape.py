"""Prove an inequality from the shape of its gap, as a function of one of its variables."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, permutations, product

import sympy as sp

from fastrates.proof.core.algebra import linear, roots
from fastrates.proof.core.language import (
    INFINITE,
    RELATIONS,
    Above,
    All,
    AtLeast,
    Known,
    Log,
    OfDensity,
    Power,
    Rising,
    Smooth,
    Some,
    Undecided,
    derivative,
    domain,
    nonzero,
    parts,
    regularity,
    symbols_of,
)
from fastrates.proof.core.limits import Approach
from fastrates.proof.core.prover import Goal, Prover, by_power, relevant


def by_shape(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Try each variable, on several expressions that have the sign of the goal's gap."""
    if not depth or not parts(sp.Tuple(core, *known), Power, Log, Smooth):
        return False
    forms = [goal.args[0], core, *(_isolated(prover, core, known) if depth > 1 else ())]
    curves = (
        Curve(prover, goal.func, f, x, known, depth)
        for f in dict.fromkeys(forms)
        for x in symbols_of(core)
        if f.has(x) and Some() not in regularity(f, x, smooth=True)
    )
    return any(curve.rises() or curve.is_concave() or curve.falls_to_limit() for curve in curves)


def by_turning_point(
    prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int
) -> bool:
    """Take cases: on which side of a turning point a variable is, or an end of its range."""
    if depth < 3 or not core.has(Power, Log, Smooth):
        return False
    for x in symbols_of(core):
        if Some() in regularity(core, x, smooth=True):
            continue
        ends = Curve(prover, goal.func, core, x, known, depth).ends
        for turn, point in product(prover.roots(derivative(core, x), x, known), [x, *ends]):
            sides = [AtLeast(point - turn), Above(turn - point)]
            if not all(prover.proves(need, known) for need in domain(point - turn)):
                continue
            if not any(prover.plainly(side, known) for side in sides) and prover.split(
                goal, known, depth - 1, [(side, {}) for side in sides]
            ):
                return True
    return False


def _isolated(prover: Prover, core: sp.Expr, known: Known) -> Iterator[sp.Expr]:
    """Divide by something positive, to leave a term that one derivative removes or simplifies."""
    yield from (core / power for power in by_power(core))
    for leaf in parts(core, Log, Rising):
        if symbols_of(leaf) and (line := linear(core, leaf)) and (s := prover.sign(line[0], known)):
            yield s * (leaf - line[1])


class Curve:
    """The goal that f is positive (`kind` is Above) or not negative, as x alone varies."""

    def __init__(
        self, prover: Prover, kind: type, f: sp.Expr, x: sp.Symbol, known: Known, depth: int
    ) -> None:
        self.prover, self.kind, self.f, self.x = prover, kind, f, x
        self.known, self.depth = known, depth
        self.slope = derivative(f, x)
        # The points between x and another are real, even if x is an integer.
        self.real = prover.stand_in(x) if x.is_integer else x

    def rises(self) -> bool:
        """The goal holds at some anchor, and f rises as x moves away from it."""
        x = self.x
        for anchor in dict.fromkeys([*self.ends, *self._turning_points(), sp.S.Zero, sp.S.One]):
            ways = [(self._at(anchor, self.kind), AtLeast)]
            if self.kind is Above:
                elsewhere = (nonzero(x - anchor), self.known, 0)
                ways.append(([*self._at(anchor, AtLeast), elsewhere], Above))
            for start, steep in ways:
                slopes = {side: steep(side * self.slope) for side in (1, -1)}
                here = [(c, (*self.known, Above(s * (x - anchor))), 0) for s, c in slopes.items()]
                if self._worth_trying(*here) and self._provable(*start):
                    along = [goal for s, c in slopes.items() for goal in self._along(c, anchor, s)]
                    if self.prover.by("the sign of a derivative", *start, *along):
                        return True
        return False

    def is_concave(self) -> bool:
        """The goal holds at two ends, and f is concave between them."""
        if self.f.has(OfDensity):
            return False
        x, bend = self.x, AtLeast(-derivative(self.slope, self.x))
        for low, high in permutations(self.ends, 2):
            inside = All(AtLeast(x - low), AtLeast(high - x))
            if self._worth_trying((bend, self.known, 0)) and self.prover.plainly(
                inside, self.known
            ):
                ends = [*self._at(low, self.kind), *self._at(high, self.kind)]
                here = self._smoothly(bend, (*self.known, Above(x - low), Above(high - x)), x)
                sides = [*self._along(bend, low, 1), *self._along(bend, high, -1)]
                if self.prover.by("concavity", *ends, *here, *sides):
                    return True
        return False

    def falls_to_limit(self) -> bool:
        """f falls all the way from x to one infinity, where its limit is not negative."""
        for side in (1, -1):
            falls = self.kind(side * self.slope)
            if self.depth < 2 or not self._worth_trying((falls, self.known, 0)):
                continue
            try:
                limit = Approach(self.prover, self.x, -side * sp.oo, side, self.known).limit(self.f)
            except Undecided:
                continue
            if limit not in INFINITE and self.prover.by(
                "the sign of a derivative",
                (AtLeast(limit), self.known, self.depth - 1),
                *self._smoothly(falls, self._between(None, side), self.real),
            ):
                return True
        return False

    def _worth_trying(self, *goals: Goal) -> bool:
        return not any(self.prover.doubts(goal, known) for goal, known, _ in goals)

    def _provable(self, *goals: Goal) -> bool:
        """Try goals without crediting their rules. The prover remembers the outcome."""
        credited = list(self.prover.rules)
        outcome = self.prover.by("", *goals)
        self.prover.rules = credited
        return outcome

    @cached_property
    def ends(self) -> list[sp.Expr]:
        """Guess the ends of the range of x."""
        gaps = [fact.args[0] for fact in self.known if isinstance(fact, RELATIONS)]
        return list(dict.fromkeys(root for gap in gaps for root in roots(gap, self.x)))

    def _turning_points(self) -> list[sp.Expr]:
        """Guess where f is least: where two of its bases agree, or where its slope vanishes."""
        bases = [sp.S.One, *(e.args[0] for e in parts(self.f, Power, Log) if e.args[0] != sp.E)]
        zeros = [*(a - b for a, b in combinations(bases, 2)), self.slope]
        return [root for zero in zeros for root in self.prover.roots(zero, self.x, self.known)]

    def _at(self, anchor: sp.Expr, relation: type) -> list[Goal]:
        """Goals: f is defined at the anchor, and has the right sign there."""
        needs = [*domain(anchor), *(need.xreplace({self.x: anchor}) for need in domain(self.f))]
        value = relation(self.f.xreplace({self.x: anchor}))
        return [*((need, self.known, 0) for need in needs), (value, self.known, self.depth - 1)]

    def _along(self, claim: sp.Expr, anchor: sp.Expr, side: int) -> list[Goal]:
        """Goals: if x is on this side of the anchor, the claim holds all the way between them."""
        if self.prover.plainly(AtLeast(side * (anchor - self.x)), self.known):
            return []
        return self._smoothly(claim, self._between(anchor, side), self.real)

    def _smoothly(self, claim: sp.Expr, given: Known, variable: sp.Symbol) -> list[Goal]:
        """Goals: f is smooth, and a claim about its derivatives holds."""
        needs = regularity(self.f.xreplace({self.x: variable}), variable, smooth=True)
        claim = claim.xreplace({self.x: variable})
        return [*((need, given, 0) for need in needs), (claim, given, self.depth - 1)]

    def _between(self, anchor: sp.Expr | None, side: int) -> Known:
        """Return what is known of every real point strictly between x and the anchor."""
        x = self.x
        t = self.prover.stand_in(x - side if anchor is None else (x + anchor) / 2)
        beyond = () if anchor is None else (Above(side * (x - anchor)),)
        path = (*self.known, *(s.xreplace({x: t}) for s in beyond), Above(side * (x - t)))

        def survives(fact: sp.Expr) -> bool:
            moved, given = fact.xreplace({x: t}), relevant(fact, path)
            needs = (*regularity(moved, t, smooth=False), moved)
            return isinstance(fact, RELATIONS) and all(self.prover.plainly(n, given) for n in needs)

        kept = [fact for fact in self.known if not fact.has(x) or survives(fact)]
        return tuple(fact.xreplace({x: self.real}) for fact in (*kept, *beyond))
