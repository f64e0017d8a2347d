"""One claim on its way to a verdict: which rules are tried, and in what order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, Literal

import sympy as sp
from sympy.core.function import AppliedUndef

from fastrates.proof.calculus.estimates import by_comparison
from fastrates.proof.calculus.operations import Calculus
from fastrates.proof.core.budget import OutOfBudget
from fastrates.proof.core.induction import by_induction, by_terms
from fastrates.proof.core.language import (
    Gamma,
    Known,
    Log,
    OfDensity,
    Power,
    Some,
    Total,
    Undecided,
    Vanishes,
    bare,
    conjuncts,
    negate,
    parts,
)
from fastrates.proof.core.pieces import by_pieces
from fastrates.proof.core.points import Point
from fastrates.proof.core.polynomials import (
    by_bases,
    by_discriminant,
    by_effort,
    by_squaring,
    by_tangents,
)
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.reading import CALCULUS, translate
from fastrates.proof.core.shape import by_shape, by_turning_point
from fastrates.proof.core.solver import Solver
from fastrates.proof.core.substitution import by_bound, by_change_of_variable, by_naming
from fastrates.proof.search.hunt import Hunt
from fastrates.proof.search.sample import Sample
from fastrates.proof.verbatim import free_symbols
from fastrates.proof.witness import Witnesses
from fastrates.proof.writing import write

Status = Literal["proved", "refuted", "undecided"]
Outcome = tuple[Status, dict[Any, sp.Basic] | None, str]

FIRST_MOVES = (by_terms, by_comparison, by_induction, by_bound, by_squaring, by_bases)
LAST_MOVES = (
    by_discriminant,
    by_naming,
    by_shape,
    by_pieces,
    by_change_of_variable,
    by_effort,
    by_turning_point,
)
NOTHING_FOUND = "neither a proof nor a counterexample was found"

_AT_WITNESS = "exact or interval arithmetic at the witness"
# A sample costs about as much as this many failed calls to z3, and saves many more.
_FAILURES_BEFORE_SAMPLING = 3
_MAX_ESTIMATED_POINTS = 3


class Inquiry:
    """One claim on its way to a verdict, within so many seconds of CPU time."""

    def __init__(
        self,
        claim: sp.Basic,
        where: tuple,
        symbols: list[sp.Symbol],
        seconds: float,
        crashes: int = 0,
    ) -> None:
        if len(set(map(bare, symbols))) < len(set(symbols)):
            raise Undecided("two different symbols have the same name")
        self.solver = Solver(seconds, crashes)
        self.prover = Prover(self.solver, FIRST_MOVES, LAST_MOVES)
        self.calculus = Calculus(self.prover)
        self.claim, self.symbols = claim, symbols
        self.where = [part for hypothesis in where for part in _conjuncts(hypothesis)]
        self.witnesses = Witnesses(self.prover, symbols, [claim, *where], self.calculus.closed)
        # The hypotheses and the claim, in the prover's language.
        self.known: Known = ()
        self.goal: sp.Expr = Some()
        with self._within_budget():
            self._assume(list(self.where))

    def decide(self, *, vacuous: bool = False) -> Outcome:
        """Prove or refute the claim. Unless `vacuous`, the hypotheses must hold somewhere."""
        with self._within_budget():
            try:
                outcome = self._decide()
            except Undecided:
                if not vacuous and self.prover.plainly(Some(), self.known):
                    raise Undecided("the hypotheses contradict each other") from None
                raise
            if outcome[0] == "proved" and not vacuous:
                self._require_a_point()
            return outcome

    def verify(self, point: Point) -> Outcome:
        """Refute the claim at the given point, or leave it undecided."""
        with self._within_budget():
            if parts(self.claim, *CALCULUS):
                pins = tuple(Vanishes(s - translate(value)) for s, value in point.items())
                self.goal = self.calculus.read(self.claim, self.known + pins)[0]
            outcome = self._refutation([point]) or self._estimated_refutation([point])
            return outcome or ("undecided", None, "")

    @contextmanager
    def _within_budget(self) -> Iterator[None]:
        try:
            yield
        except OutOfBudget:
            seconds = self.solver.budget.seconds
            raise Undecided(f"the budget of {seconds:g} seconds of CPU time ran out") from None

    def _assume(self, waiting: list[sp.Basic]) -> None:
        """Accept each hypothesis once those already accepted show that it is defined."""
        while waiting:
            before, reasons = list(waiting), []
            for hypothesis in before:
                try:
                    # It is read before it joins `known`: it must not help to evaluate itself.
                    statement = self.calculus.defined(hypothesis, self.known)
                    self.known = conjuncts(*self.known, statement)
                    waiting.remove(hypothesis)
                except Undecided as reason:
                    reasons.append(f"in the hypothesis {write(hypothesis)}, {reason}")
            if waiting == before:
                raise Undecided(reasons[0])

    def _decide(self) -> Outcome:
        """Alternate between proof and refutation, trying the cheaper attempts first."""
        self.goal, needs = self.calculus.read(self.claim, self.known)
        self.prover.doubts = self._doubts
        try:
            self.calculus.require_defined(needs, self.known)
        except Undecided:
            if outcome := self._refutation(self._violations()) or self._refutation(self._leads()):
                return outcome
            raise
        outcome = (
            self._proof(0)
            or self._refutation(self._violations())
            or self._estimated_refutation(self._violations())
            or self._refutation(self._leads())
            or self._proof(1)
            or self._proof(0, Prover(self.solver, (by_terms,), (by_tangents,)))
            or self._proof(2)
            or self._estimated_refutation(self._hunt.far_out())
            or self._proof(3)
        )
        if not outcome:
            raise Undecided(NOTHING_FOUND + self._hint())
        return outcome

    @cached_property
    def _sample(self) -> Sample:
        start = self.solver.example(self.known)
        return Sample(list(map(bare, self.symbols)), self.known, self.goal, start)

    @cached_property
    def _hunt(self) -> Hunt:
        return Hunt(self._sample, self.goal)

    def _doubts(self, goal: sp.Expr, known: Known) -> bool:
        if "_sample" not in vars(self) and self.solver.failures < _FAILURES_BEFORE_SAMPLING:
            return False
        return self._sample.contradicts(goal, known, self.prover.stand_ins)

    def _proof(self, depth: int, prover: Prover | None = None) -> Outcome | None:
        prover = prover or self.prover
        prover.rules, prover.doubts, prover.stand_ins = [], self._doubts, self.prover.stand_ins
        if not prover.proves(self.goal, self.known, depth):
            return None
        names = set(prover.rules) - {""}
        for plainest in ("algebra", "real arithmetic", "exact or interval arithmetic"):
            names = names - {plainest} or names
        *first, last = dict.fromkeys([*self.calculus.rules, *sorted(names or {"algebra"})])
        return "proved", None, f"{', '.join(first)} and {last}" if first else last

    def _require_a_point(self) -> None:
        """Insist on a verified point of the domain, as anything follows from a contradiction."""

        def proposals() -> Iterator[Point]:
            yield {}
            yield self.solver.example(self.known)
            yield from self._sample.inside()

        if any(self.witnesses.admitted(point, self.where) is not None for point in proposals()):
            return
        if self.prover.proves(Some(), self.known):
            raise Undecided("the hypotheses contradict each other")
        raise Undecided("no point was found that satisfies the hypotheses")

    def _violations(self) -> Iterator[Point]:
        yield from self._hunt.violations()

    def _leads(self) -> Iterator[Point]:
        """z3 is exact on polynomials, but its leads on powers are unlikely and hard to read."""

        def model() -> Iterator[Point]:
            with suppress(Undecided):
                yield self.solver.example((*self.known, negate(self.goal)))

        sources = [model(), self._hunt.near_misses()]
        return chain(*(reversed(sources) if self.goal.has(Power, Log, Gamma) else sources))

    def _refutation(self, proposals: Iterable[Point]) -> Outcome | None:
        """Return the first of the points that is verified to be a counterexample."""
        for proposal in proposals if self._loose_hypothesis is None else ():
            self.solver.budget.left()
            if (point := self.witnesses.refuting(proposal, self.claim, self.where)) is not None:
                return "refuted", self.witnesses.shown(point), _AT_WITNESS
        return None

    def _estimated_refutation(self, proposals: Iterable[Point]) -> Outcome | None:
        """Where a sum is too long to add, prove from bounds on it that the claim fails."""
        if not self.goal.has(Total) or self.witnesses.arities or self.witnesses.densities:
            return None
        points = (self.witnesses.admitted(proposal, self.where) for proposal in proposals)
        unjudged = (
            p for p in points if p is not None and self.witnesses.truth(self.claim, p) is None
        )
        for point in islice(unjudged, _MAX_ESTIMATED_POINTS):
            pins = tuple(Vanishes(bare(s) - translate(point[s])) for s in self.symbols)
            with suppress(Undecided):
                goal = self.calculus.defined(self.claim, self.known + pins)
                if Prover(self.solver, (by_comparison,)).proves(negate(goal), pins, 2):
                    return "refuted", self.witnesses.shown(point), "bounds on a sum at the witness"
        return None

    @cached_property
    def _loose_hypothesis(self) -> sp.Basic | None:
        """Find a hypothesis on f(t), where the claim binds t: its author may mean every t."""
        bound = {s.name for s in parts(self.claim, sp.Symbol)}
        bound -= {s.name for s in free_symbols(self.claim)}
        for hypothesis in self.where if bound else ():
            if any(
                s.name in bound
                for s in free_symbols(*parts(hypothesis, AppliedUndef, OfDensity))
                & free_symbols(hypothesis)
            ):
                return hypothesis
        return None

    def _hint(self) -> str:
        if self._loose_hypothesis is None:
            return ""
        hypothesis = write(self._loose_hypothesis)
        return f"; {hypothesis} is about one point, not all those that the claim runs over"


def _conjuncts(statement: sp.Basic) -> list[sp.Basic]:
    if not isinstance(statement, sp.And):
        return [statement]
    return [part for arg in statement.args for part in _conjuncts(arg)]
