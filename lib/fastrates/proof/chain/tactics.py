"""Prove a claim from cited facts, filling in what a person leaves unsaid. Nothing here is trusted.

That is: opening quantifiers, applying general facts to the terms at hand, writing out cited
definitions, linearity, the existence of means, and standing facts such as p > 1.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress

import sympy as sp

from fastrates.proof.chain import moves, rules
from fastrates.proof.chain.binding import free, fresh, is_variable, key, substitute
from fastrates.proof.chain.expansion import Expander, conclusion
from fastrates.proof.chain.matching import choices, unknowns
from fastrates.proof.chain.moves import Definition
from fastrates.proof.chain.opaque import Opaque, is_explicit
from fastrates.proof.chain.reading import written
from fastrates.proof.chain.rules import Fact, Premise
from fastrates.proof.chain.terms import (
    OUTCOME,
    Finite,
    ForAll,
    Operator,
    Term,
    conjunction,
    conjuncts,
    outermost,
)
from fastrates.proof.steps import StepFailed
from fastrates.proof.verbatim import build


class Tactics:
    """What one proof has learnt so far, and how it is brought to bear on a step."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self.premises: dict[str, Premise] = {}
        self.standing: dict[Fact, None] = {}
        self.existing: dict[Fact, None] = {}
        # Symbols that an assumption or a definition speaks of, so that they are not arbitrary.
        self.fixed: frozenset[sp.Symbol] = frozenset()
        self.checked: list[Opaque] = []
        self._pending: set[Hashable] = set()

    def learn(self, fact: Fact) -> Fact:
        """Remember which means a fact shows to exist."""
        if any(premise.kind == "integrability" for premise in fact.premises):
            return fact
        for part in moves.parts(fact):
            if any(isinstance(s, Finite) for s in conjuncts(conclusion(part.formula))):
                spoken = self.fixed.union({OUTCOME}, *(free(p.formula) for p in part.premises))
                arbitrary = sorted(filter(is_variable, free(part.formula) - spoken), key=str)
                self.existing |= dict.fromkeys([part, moves.generalised(part, arbitrary)])
        return fact

    def replace(self, premise: Premise) -> None:
        """Take on a premise, and forget whatever rested on another of the same name."""
        self.premises[premise.name] = premise
        self.fixed |= free(premise.formula)
        for facts in (self.standing, self.existing):
            for fact in [fact for fact in facts if not premise.agrees(fact)]:
                del facts[fact]

    def definitions_in(self, expr: sp.Basic) -> list[Definition]:
        """List the definitions that an expression depends on, the latest first."""
        symbols, found = set(free(expr)), []
        for definition in reversed(self.definitions.values()):
            if definition.symbol in symbols:
                found.append(definition)
                symbols |= free(definition.value)
        return found

    def names_behind(self, expr: sp.Basic) -> set[str]:
        """Name the symbols of an expression, and those of their definitions at any depth."""
        names = {symbol.name for symbol in free(expr)}
        meanings = [self.definitions[name].value for name in names if name in self.definitions]
        return names.union(*map(self.names_behind, meanings))

    def prove(self, goal: sp.Basic, facts: Sequence[Fact]) -> Fact:
        """Return the goal as a fact, or raise StepFailed."""
        facts = [*facts, *map(rules.assume, moves.suppositions(facts))]
        general = [part for part in conjuncts(goal) if isinstance(part, ForAll | sp.Implies)]
        if fact := self._evident(goal, facts):
            return fact
        if not general:
            return self._unfolding(goal, facts)
        shown = [self._introduce(part, facts) for part in general]
        rest = [self.prove(part, facts) for part in conjuncts(goal) if part not in general]
        return rules.follows(goal, shown + rest)

    def side_condition(self, goal: sp.Basic, facts: Sequence[Fact], direct: bool = False) -> Fact:
        """Prove a small claim from those facts that share an unknown with it."""
        if moves.is_evident(goal, facts):
            return rules.follows(goal, self._needed(goal, facts))
        if key(goal) in self._pending and not direct:
            raise StepFailed(f"{written(goal)} would have to follow from itself")
        simple = [part for fact in facts for part in moves.parts(fact)]
        related = [
            f for f in simple if isinstance(f.formula, sp.Rel) and free(f.formula) & free(goal)
        ]
        related = [
            f for f in related if not _is_hard(f.formula) or unknowns(f.formula) <= unknowns(goal)
        ]
        if direct:
            related = [f for f in related if not any(outermost(f.formula, Operator))]
            return rules.follows(goal, related + self._standing([goal], []))
        before, self.checked = self.checked, []
        self._pending.add(key(goal))
        try:
            return self.prove(
                goal, related + [f for f in simple if f.formula.has(Finite)] * goal.has(Finite)
            )
        finally:
            self._pending.discard(key(goal))
            self.checked = before

    def covering(self, goal: sp.Basic, conditionals: list[Fact], facts: list[Fact]) -> Fact:
        """Prove a goal that each conditional implies, by showing that one of them applies."""
        guards = []
        for conditional in conditionals:
            formula, own = conditional.formula, []
            while isinstance(formula, sp.Implies):
                guard, formula = formula.args
                own.append(guard)
            guards.append(conjunction(*own))
        covered = self.prove(build(sp.Or, *guards) if guards[1:] else guards[0], facts)
        statements = [covered.formula]
        simple = [
            f
            for fact in facts
            for f in moves.parts(fact)
            if unknowns(f.formula) <= unknowns(covered.formula)
        ]
        return rules.follows(
            goal, [covered, *conditionals, *simple, *self._standing(statements, [])]
        )

    def _evident(self, goal: sp.Basic, facts: Sequence[Fact]) -> Fact | None:
        """Return a goal that the facts state, unless its guard might yet remove a supposition."""
        if not moves.is_evident(goal, facts):
            return None
        fact = rules.follows(goal, self._needed(goal, facts))
        stated = {key(part) for other in facts for part in conjuncts(other.formula)}
        guarded = any(isinstance(s, sp.Implies) and key(s) not in stated for s in conjuncts(goal))
        return None if guarded and moves.suppositions([fact]) else fact

    @staticmethod
    def _needed(goal: sp.Basic, facts: Sequence[Fact]) -> list[Fact]:
        """Drop the facts that an evident goal does without."""
        kept = list(facts)
        for fact in reversed(facts):
            if moves.is_evident(goal, fewer := [other for other in kept if other != fact]):
                kept = fewer
        return kept

    def _introduce(self, goal: sp.Basic, facts: list[Fact]) -> Fact:
        """Prove "for all x, if G then C": take an arbitrary x, suppose G, and prove C."""
        if fact := self._evident(goal, facts):
            return fact
        layers: list[sp.Symbol | Premise] = []
        core, guards = goal, []
        while isinstance(core, ForAll | sp.Implies):
            first, core = core.args
            if first.is_Symbol:
                taken = self.fixed.union(
                    free(goal), (s for s in layers if isinstance(s, sp.Symbol))
                )
                variable = (
                    first
                    if first == OUTCOME or first not in taken
                    else fresh(first, taken | free(core))
                )
                core = substitute(core, {first: variable})
                layers.append(variable)
            else:
                guards.append(moves.suppose(first))
                layers += guards[-1].premises
        fact = self.prove(core, facts + guards)
        variables = {layer for layer in layers if isinstance(layer, sp.Symbol)}
        loose = [p for p in moves.suppositions(facts) if free(p.formula) & variables]
        sound = guards + [f for f in facts if not f.premises & set(loose)]
        for premise in moves.suppositions([fact]):
            if premise not in layers and (
                premise in loose or moves.is_evident(premise.formula, guards)
            ):
                fact = moves.cut(fact, premise, self._supposed(premise, sound))
        for layer in reversed(layers):
            close = rules.discharge if isinstance(layer, Premise) else rules.generalise
            fact = close(fact, layer)
        return rules.follows(goal, [fact])

    def _supposed(self, premise: Premise, facts: list[Fact]) -> Fact:
        try:
            return self.side_condition(premise.formula, facts)
        except StepFailed:
            raise StepFailed(
                f"a fact rests on the supposition {premise.name}, which may fail here"
            ) from None

    def _unfolding(self, goal: sp.Basic, facts: list[Fact]) -> Fact:
        names = [name for name in reversed(self.definitions.values()) if name.fact in facts]
        cited = [fact for fact in facts if all(fact != name.fact for name in names)]
        longhand = [moves.unfolded(fact, names) for fact in cited]
        fact = self._ground(moves.written_out(goal, names), longhand, names)
        return moves.folded(fact, goal, names)

    def _ground(self, goal: sp.Basic, cited: list[Fact], names: list[Definition]) -> Fact:
        facts = self._instances(goal, [part for fact in cited for part in moves.parts(fact)])
        if not moves.is_evident(goal, facts):
            facts = [self._detached(fact, facts) for fact in facts]
            facts += self._about_means(goal, facts)
        if moves.is_evident(goal, facts):
            return rules.follows(goal, self._needed(goal, facts))
        statements = [goal, *rules.established(facts).values()]
        facts += self._standing(statements, names)
        fact = rules.follows(goal, facts)
        self.checked += [fact.question] if fact.question else []
        return fact

    def _instances(self, goal: sp.Basic, facts: list[Fact]) -> list[Fact]:
        """Apply each general fact to the terms of the step, and to those that others bring in."""
        waiting = [fact for fact in facts if isinstance(fact.formula, ForAll)]
        found = [fact for fact in facts if fact not in waiting]
        general = list(waiting)
        while waiting:
            beside = [goal, *(fact.formula for fact in found)]
            rows = {fact: choices(fact.formula, beside) for fact in waiting}
            cases = [moves.specialised(fact, row) for fact in waiting for row in rows[fact]]
            new = [part for case in cases for part in moves.parts(case)]
            new = [self._detached(f, found) if f.formula.has(ForAll) else f for f in new]
            deeper = [fact for fact in new if isinstance(fact.formula, ForAll)]
            found += [fact for fact in new if fact not in deeper]
            waiting = deeper + [fact for fact in waiting if cases and not rows[fact]]
        return list(dict.fromkeys(found + general))

    def _detached(self, fact: Fact, facts: list[Fact]) -> Fact:
        """Settle a guard on its own if the checker would struggle with what it guards."""
        if isinstance(fact.formula, sp.Implies) and _is_hard(fact.formula):
            with suppress(StepFailed):
                guard = self.side_condition(fact.formula.args[0], facts)
                return self._detached(moves.detach(fact, guard), facts)
        return fact

    def _about_means(self, goal: sp.Basic, facts: list[Fact]) -> list[Fact]:
        """Find that the step's means exist, and the expansions that relate them to one another."""
        expander, known = Expander(self, facts), rules.established(facts)
        hypotheses = [s for s in known.values() if not isinstance(s, ForAll | Finite)]
        given = {key(term) for s in hypotheses for term in outermost(s, Term)}
        found = []
        for need in dict.fromkeys(f for s in [goal, *hypotheses] for f in outermost(s, Finite)):
            term = need.args[0]
            if key(need) in known or (is_explicit(term) and key(term) not in given):
                continue
            if fact := expander.existence(term):
                found.append(fact)
            elif need in conjuncts(goal) and not any(s.has(need) for s in hypotheses):
                raise StepFailed(
                    f"nothing shows that {written(term)} exists: assume it, or take means in a "
                    "fact that puts it between two things whose means exist"
                )
        if moves.is_evident(goal, facts + found):
            return found
        relations = [r for s in [goal, *hypotheses] for r in outermost(s, sp.Rel)]
        terms = {key(t): t for r in relations for t in outermost(r, Operator)}
        terms = {k: t for k, t in terms.items() if k in given or not is_explicit(t)}
        return found + _linking(expander, list(terms.values()))

    def _standing(self, statements: list[sp.Basic], names: list[Definition]) -> list[Fact]:
        """Return the standing facts that speak only of unknowns which the step has."""
        statements = [s for s in statements if not isinstance(s, ForAll)]
        present = frozenset().union(*map(unknowns, statements))
        for term in (t for s in statements for t in outermost(s, Term) if is_explicit(t)):
            present = present.union(*map(unknowns, term.args))
        found = []
        for fact in (moves.unfolded(kept, names) for kept in self.standing):
            rows = choices(fact.formula, statements) if isinstance(fact.formula, ForAll) else [[]]
            cases = [part for row in rows for part in moves.parts(moves.specialised(fact, row))]
            found += [
                c
                for c in cases
                if not c.formula.has(ForAll, Finite) and unknowns(c.formula) <= present
            ]
        return found


def _linking(expander: Expander, terms: list[Operator]) -> list[Fact]:
    """Expand the terms, and keep each expansion that meets another term or leaves none."""
    equations: list[tuple[Fact, set, set]] = []
    waiting = [(term, {key(term)}) for term in terms]
    while waiting:
        term, family = waiting.pop(0)
        for fact in expander.expansions(term):
            (equation,) = (s for s in conjuncts(fact.formula) if isinstance(s, sp.Eq))
            below = [t for t in outermost(equation.args[1], Operator) if key(t) not in family]
            family |= set(map(key, below))
            equations.append((fact, family, set(map(key, outermost(equation.args[1], Operator)))))
            waiting += [(inner, family) for inner in below]
    families = [{key(term)} for term in terms] + [family for _, family, _ in equations]

    def meets(family: set) -> bool:
        return any(len(other - family) and other & family for other in families) or (
            len(family & {key(term) for term in terms}) > 1
        )

    ends = [family for _, family, leaves in equations if not leaves]
    return [fact for fact, family, _ in equations if family in ends or meets(family)]


def _is_hard(formula: sp.Basic) -> bool:
    """Return whether the formula is more than polynomial arithmetic to the checker."""
    if isinstance(formula, Term):
        return False
    if isinstance(formula, sp.exp | sp.log | ForAll) or (
        formula.is_Pow and not formula.exp.is_Integer
    ):
        return True
    return any(map(_is_hard, formula.args))
