"""One claim on its way to a verdict: which rules are tried, and in what order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, combinations
from typing import Literal

import sympy as sp

from fastrates.proof.calculus.operations import Calculus
from fastrates.proof.core.budget import OutOfBudget
from fastrates.proof.core.language import (
    CALCULUS,
    UNKNOWN,
    Known,
    Log,
    Power,
    Some,
    Vanishes,
    bare,
    conjuncts,
    negate,
    parts,
    requirements,
    translate,
)
from fastrates.proof.core.points import Point, Undecided, truth
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.solver import Solver
from fastrates.proof.densities import OfDensity
from fastrates.proof.search import Sample

Status = Literal["proved", "refuted", "undecided"]
Outcome = tuple[Status, dict[sp.Symbol, sp.Expr] | None, str]

NOTHING_FOUND = "neither a proof nor a counterexample was found"
_COLLAPSED = "SymPy's own evaluation, before the claim reached the checker"


class Inquiry:
    """One claim on its way to a verdict."""

    def __init__(
        self, claim: sp.Basic, where: tuple, symbols: list[sp.Symbol], seconds: float
    ) -> None:
        self.solver = Solver(seconds)
        self.prover = Prover(self.solver)
        self.calculus = Calculus(self.prover)
        self.claim, self.symbols = claim, symbols
        # The claim with its calculus carried out, and what must hold for it to be defined.
        self.closed = claim
        self.needs: list[sp.Basic] = []
        self.where: list[sp.Basic] = []
        self.known: Known = ()
        with self._within_budget():
            self._assume([part for given in where for part in sp.ordered(sp.And.make_args(given))])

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
                    self.calculus.require_defined(requirements(hypothesis), self.known)
                    # Before it joins `known`: a hypothesis must not help to evaluate itself.
                    closed = self.calculus.evaluate(hypothesis, self.known)
                    self.known += conjuncts(translate(closed))
                    self.where.append(closed)
                    waiting.remove(hypothesis)
                except Undecided as reason:
                    reasons.append(f"in the hypothesis {hypothesis}, {reason}")
            if waiting == before:
                raise Undecided(reasons[0])

    def evaluate(self, extra: Known = ()) -> None:
        """Carry out the claim's calculus."""
        known = self.known + extra
        self.closed = self.calculus.evaluate(self.claim, known)
        self.needs = [self.calculus.evaluate(need, known) for need in requirements(self.claim)]

    def verify(self, point: Point) -> Outcome:
        """Refute the claim at the given point, or leave it undecided."""
        with self._within_budget():
            if self.claim.has(*CALCULUS):
                self.evaluate(tuple(Vanishes(s - translate(value)) for s, value in point.items()))
            return self.refutation([point]) or ("undecided", None, "")

    def decide(self, *, vacuous: bool = False) -> Outcome:
        """Prove or refute the claim. Unless `vacuous`, the hypotheses must hold somewhere."""
        with self._within_budget():
            return self._decide(vacuous)

    def _decide(self, vacuous: bool) -> Outcome:
        start = self.solver.example(self.known)
        sample = Sample([bare(symbol) for symbol in self.symbols], self.known, start)
        if not vacuous:
            self._require_a_point(sample)
        self.evaluate()
        if self.claim == sp.true:
            return "proved", None, _COLLAPSED
        if all(truth(statement, {}) for statement in (self.closed, *self.needs)):
            return self._proved(["exact or interval arithmetic"])
        goal = translate(self.closed)
        if outcome := self.refutation(sample.violations(goal)):
            return outcome
        try:
            self.calculus.require_defined(requirements(self.claim), self.known)
            undefined = None
        except Undecided as reason:
            undefined = reason
        self.prover.sample, self.prover.rules = sample, []
        if not undefined and self.prover.proves(goal, self.known):
            return self._proved(self.prover.rules)
        model, misses = [self.solver.example((*self.known, negate(goal)))], sample.near_misses(goal)
        # z3 is exact on polynomials, but its leads on powers are unlikely and hard to read.
        leads = chain(misses, model) if goal.has(Power, Log) else chain(model, misses)
        if outcome := self.refutation(leads):
            return outcome
        if undefined:
            raise undefined
        if any(self.prover.proves(goal, self.known, depth) for depth in (1, 2, 3)):
            return self._proved(self.prover.rules)
        raise Undecided(NOTHING_FOUND)

    def _proved(self, rules: list[str]) -> Outcome:
        names = set(rules) - {""}
        names = names - {"algebra", "real arithmetic"} or names - {"algebra"} or {"algebra"}
        *first, last = dict.fromkeys([*self.calculus.rules, *sorted(names)])
        return "proved", None, f"{', '.join(first)} and {last}" if first else last

    def _require_a_point(self, sample: Sample) -> None:
        """Insist on a verified point of the domain, as anything follows from a contradiction."""
        where, symbols, known = self.where, self.symbols, self.known
        if sp.Tuple(*where).has(*UNKNOWN):
            where, values = _name_unknowns(where)
            symbols, known = symbols + values, conjuncts(*map(translate, where))
            sample = Sample([bare(symbol) for symbol in symbols], known, {})
        for point in chain(sample.inside(), [self.solver.example(known)]):
            if _admitted(where, symbols, point) is not None:
                return
        if self.prover.proves(Some(), known):
            raise Undecided("the hypotheses contradict each other")
        raise Undecided("no point was found that satisfies the hypotheses")

    def refutation(self, points: Iterable[Point]) -> Outcome | None:
        """Return the first of the points that is verified to be a counterexample."""
        for candidate in () if self.closed.has(*UNKNOWN) else points:
            point = _admitted(self.where, self.symbols, candidate)
            if point is None or truth(self.closed, point) is not False:
                continue
            if all(truth(need, point) for need in self.needs):
                witness = {symbol: point[symbol] for symbol in self.symbols}
                method = "exact or interval arithmetic at the witness"
                return "refuted", witness, _COLLAPSED if self.claim == sp.false else method
        return None


def _name_unknowns(where: list[sp.Basic]) -> tuple[list[sp.Basic], list[sp.Symbol]]:
    """Give each value of an unknown function a symbol, constrained so that a function fits."""
    calls = parts(sp.Tuple(*where), *UNKNOWN)
    values = {call: sp.Dummy("value", **call.default_assumptions) for call in calls}
    fits = [
        sp.Implies(sp.And(*map(sp.Eq, f.args, g.args)), sp.Eq(values[f], values[g]))
        for f, g in combinations(calls, 2)
        if f.func == g.func
    ]
    for call in calls:
        if isinstance(call, OfDensity):
            if call.is_continuous:
                raise Undecided(f"a hypothesis may bound a density, but not {call}")
            fits.append(values[call] >= 0)
    return [statement.xreplace(values) for statement in where + fits], list(values.values())


def _admitted(where: list[sp.Basic], symbols: list[sp.Symbol], candidate: Point) -> Point | None:
    """Return the candidate, under the reader's symbols too, if it satisfies all that is assumed."""
    point = {key: candidate.get(bare(s), sp.S.One) for s in symbols for key in (s, bare(s))}
    fits = all(truth(hypothesis, point) for hypothesis in where) and all(
        getattr(value, f"is_{fact}") == holds
        for symbol, value in point.items()
        for fact, holds in symbol.assumptions0.items()
    )
    return point if fits else None
