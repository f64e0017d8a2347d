"""Find out that a mean exists, and expand it by linearity. Nothing here is trusted."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Protocol

import sympy as sp

from fastrates.proof.chain import moves, rules
from fastrates.proof.chain.binding import MAX_EXPANDED_POWER, free, key
from fastrates.proof.chain.matching import choices, opened
from fastrates.proof.chain.opaque import is_explicit
from fastrates.proof.chain.reading import CONSTANTS, tidied
from fastrates.proof.chain.rules import Fact
from fastrates.proof.chain.terms import (
    Call,
    Finite,
    ForAll,
    Function,
    Mean,
    Operator,
    Total,
    added,
    conjuncts,
    is_indicator,
    may_not_exist,
    times,
)
from fastrates.proof.steps import StepFailed
from fastrates.proof.verbatim import build

Pieces = list[tuple[sp.Expr, sp.Expr]]


class Prover(Protocol):
    """What this module needs of the tactics."""

    existing: dict[Fact, None]
    standing: dict[Fact, None]

    def definitions_in(self, expr: sp.Basic) -> list[moves.Definition]: ...
    def prove(self, goal: sp.Basic, facts: list[Fact]) -> Fact: ...
    def side_condition(self, goal: sp.Basic, facts: list[Fact], direct: bool = False) -> Fact: ...


def pieces(term: Operator, multiply_out: bool) -> Pieces:
    """Write the body as a sum of weights, which do not vary, times pieces, which do."""
    grouped: dict = {}
    for weight, piece in _pieces(term.args[1], term.args[0], multiply_out):
        grouped.setdefault(key(piece), ([], piece))[0].append(weight)
    summed = [(tidied(added(weights)), piece) for weights, piece in grouped.values()]
    return [(weight, piece) for weight, piece in summed if weight != 0]


def _pieces(body: sp.Expr, x: sp.Symbol, multiply_out: bool) -> Pieces:
    if x not in free(body):
        return [(body, sp.S.One)]
    if body.is_Add:
        return [pair for term in body.args for pair in _pieces(term, x, multiply_out)]
    if body.is_Mul:
        factors = body.args
    elif body.is_Pow and body.exp in range(2, MAX_EXPANDED_POWER + 1) and multiply_out:
        factors = [body.base] * int(body.exp)
    else:
        return [(sp.S.One, body)]
    options = [_pieces(factor, x, multiply_out) for factor in factors]
    if not multiply_out and sum(x in free(factor) for factor in factors) > 1:
        options = [o if len(o) == 1 else [(1, f)] for o, f in zip(options, factors, strict=True)]
    return [
        (times(*(weight for weight, _ in row)), _product([piece for _, piece in row]))
        for row in product(*options)
    ]


def _product(factors: list[sp.Expr]) -> sp.Expr:
    return tidied(times(*(f for factor in factors for f in sp.Mul.make_args(factor))))


def _is_plain(parts: Pieces) -> bool:
    return len(parts) == 1 and parts[0][0] == 1 and parts[0][1] != 1


class Expander:
    """Works within one step, whose facts it may use. If `thrifty`, it adds no assumption."""

    def __init__(self, prover: Prover, facts: list[Fact], thrifty: bool = False) -> None:
        self.prover, self.thrifty = prover, thrifty
        self._premises = {p for fact in [*facts, *prover.standing] for p in fact.premises}
        self.facts = [*facts, *map(rules.assume, moves.suppositions(facts))]

    def existence(self, term: sp.Expr) -> Fact | None:
        """Return the fact that the term exists, if that can be shown."""
        goal = Finite(term)
        if not may_not_exist(term):
            return rules.follows(goal, [])
        for fact in self._attempts(term):
            if fact and moves.is_evident(goal, [fact]):
                return rules.follows(goal, [fact])
        return None

    def _attempts(self, term: sp.Expr) -> Iterator[Fact | None]:
        if isinstance(term, Operator) and term.args[0] not in free(term.args[1]):
            yield from self.expansions(term)
        yield self._recalled(term)
        if isinstance(term, Mean):
            yield self._on_an_event(term)
            yield self._by_absolute_value(term)
        if isinstance(term, Operator):
            yield from self.expansions(term)
        if names := self.prover.definitions_in(term):
            longhand = moves.written_out(term, names)
            if fact := self.existence(longhand):
                yield moves.folded(fact, Finite(term), names)
        elif is_explicit(term):
            with suppress(StepFailed):
                yield self.prover.side_condition(Finite(term), self.facts, direct=True)

    def _recalled(self, term: sp.Expr) -> Fact | None:
        """Look among the step's facts and all earlier ones, with and without their definitions."""
        wanted = key(Finite(term))
        earlier = [
            fact for fact in [*self.facts, *self.prover.existing] if mentions_existence(fact)
        ]
        for fact in sorted(earlier, key=self._cost):
            if self.thrifty and self._cost(fact):
                break
            longhand = moves.unfolded(fact, self.prover.definitions_in(fact.formula))
            for case in (case for form in {fact: 0, longhand: 0} for case in _cases(form, term)):
                if wanted in map(key, conjuncts(conclusion(case.formula))):
                    with suppress(StepFailed):
                        return self._justified(case)
        return None

    def _cost(self, fact: Fact) -> int:
        """Count the assumptions that the step would gain by using this fact."""
        return sum(p.kind == "assumption" and p not in self._premises for p in fact.premises)

    def _justified(self, fact: Fact) -> Fact:
        """Show the guards and suppositions of an earlier fact from the facts of this step."""
        current = moves.suppositions(self.facts)
        for premise in moves.suppositions([fact]):
            if premise not in current:
                fact = moves.cut(fact, premise, self._condition(premise.formula))
        while isinstance(fact.formula, sp.Implies):
            fact = moves.detach(fact, self._condition(fact.formula.args[0]))
        return fact

    def _condition(self, goal: sp.Basic) -> Fact:
        # Searching for the means in one guard would try every other guard in turn, and so on.
        if goal.has(Finite) and not moves.is_evident(goal, self.facts):
            raise StepFailed("a guard about means must be cited")
        return self.prover.side_condition(goal, self.facts)

    def _on_an_event(self, term: Mean) -> Fact | None:
        factors = list(sp.Mul.make_args(term.args[1]))
        for factor in filter(is_indicator, factors):
            factors.remove(factor)
            if exists := self.existence(whole := term.on(times(*factors))):
                return moves.detach(rules.restricted(whole, factor.args[0].args[1]), exists)
            break
        return None

    def _by_absolute_value(self, term: Mean) -> Fact | None:
        x, body, law = term.args
        signed = body.args[0] if isinstance(body, sp.Abs) else body
        other = term.on(build(sp.Abs, body)) if signed is body else term.on(signed)
        if exists := self._recalled(other) if signed is body else self.existence(other):
            values = {"X": Function((x,), signed), "chance": law}
            rule = moves.instance(moves.stated("absolute mean"), values)
            return rules.follows(Finite(term), [rule, exists])
        return None

    def expansions(self, term: Operator) -> Iterator[Fact]:
        """Yield equations that give the term by simpler ones, and say that it exists."""
        for parts in {tuple(pieces(term, deep)): 0 for deep in (True, False)}:
            if not _is_plain(list(parts)) and (fact := self._given(rules.linear(term, parts))):
                yield fact
        if not isinstance(term, Mean):
            return
        x, body, law = term.args
        if isinstance(law, Call) and law.args[0] in (CONSTANTS["point"], CONSTANTS["mix"]):
            names = ["a"] if law.args[0].name == "point" else ["t", "mu", "nu"]
            values = {"f": Function((x,), body), **dict(zip(names, law.args[1:], strict=True))}
            if fact := self._given(moves.instance(moves.stated(law.args[0].name), values)):
                yield fact
        elif isinstance(body, Total) and body.size is not None and x not in free(body.size):
            i, summand, low, high = body.args
            values = {"X": Function((i, x), summand), "a": low, "b": high, "chance": law}
            if fact := self._given(moves.instance(moves.stated("mean of a sum"), values)):
                yield fact

    def _given(self, rule: Fact) -> Fact | None:
        """Return a rule's conclusion, if its guard can be shown."""
        reasons, is_guarded = [], isinstance(rule.formula, sp.Implies)
        for need in conjuncts(rule.formula.args[0]) if is_guarded else []:
            reason = self.existence(need.args[0]) if isinstance(need, Finite) else None
            with suppress(StepFailed):
                if not isinstance(need, Finite):
                    reason = self.prover.side_condition(need, self.facts)
            if reason is None:
                return None
            reasons.append(reason)
        return moves.apply(rule, *reasons)


def conclusion(formula: sp.Basic) -> sp.Basic:
    """Return what a formula asserts once its quantifiers and guards are passed."""
    while isinstance(formula := opened(formula)[1], sp.Implies):
        formula = formula.args[1]
    return formula


@lru_cache(maxsize=1 << 12)
def mentions_existence(fact: Fact) -> bool:
    return fact.formula.has(Finite)


@lru_cache(maxsize=1 << 16)
def _cases(fact: Fact, term: sp.Expr) -> list[Fact]:
    rows = choices(fact.formula, [term]) if isinstance(fact.formula, ForAll) else [[]]
    return [moves.specialised(fact, row) for row in rows]
