"""Pass a pointwise fact through a mean, a sum or a limit. Nothing here is trusted."""

from contextlib import suppress

import sympy as sp

from fastrates.proof.chain import moves, rules
from fastrates.proof.chain.binding import key
from fastrates.proof.chain.expansion import Expander, conclusion, pieces
from fastrates.proof.chain.matching import opened
from fastrates.proof.chain.reading import written
from fastrates.proof.chain.rules import Fact, Premise
from fastrates.proof.chain.tactics import Tactics
from fastrates.proof.chain.terms import (
    CHANCE,
    Finite,
    ForAll,
    Lim,
    Operator,
    conjunction,
    conjuncts,
    existence,
    implication,
)
from fastrates.proof.steps import StepFailed
from fastrates.proof.verbatim import build


class Lifting:
    """One fact on its way through one operator, whose own body is ignored."""

    def __init__(self, tactics: Tactics, operator: Operator, fact: Fact, using: list[Fact]) -> None:
        self.tactics, self.operator, self.using = tactics, operator, using
        x = operator.args[0]
        variables = opened(fact.formula)[0]
        if variables and x not in variables[1:]:
            fact = rules.specialise(fact, x)
        if opened(fact.formula)[0]:
            raise StepFailed(f"the fact is general in more than {x}: fix the other variables first")
        self.fact = fact
        comparisons = sp.Eq | sp.Le | sp.Lt | sp.Ge | sp.Gt
        self.relations = [
            r for r in conjuncts(conclusion(fact.formula)) if isinstance(r, comparisons)
        ]
        if not self.relations:
            raise StepFailed(f"only equations and inequalities pass through, not {fact}")
        self.pairs = [r.args[::-1] if ">" in r.rel_op else r.args for r in self.relations]
        self.exists: dict[sp.Expr, Fact] = {}

    def result(self) -> Fact:
        """Return the fact with the operator applied to each side, unexpanded."""
        self._find_existence()
        shown, statements = [], []
        for relation, (low, high) in zip(self.relations, self.pairs, strict=True):
            kind = sp.Eq if isinstance(relation, sp.Eq) else sp.Le
            rule = (rules.congruent if kind is sp.Eq else rules.monotone)(self.on(low), high)
            shown += [rule, self._pointwise(build(kind, low, high))]
            sides = [self.on(side) for side in relation.args]
            weak = sp.Ge if ">" in relation.rel_op else kind
            statements.append(conjunction(existence(*sides), build(weak, *sides)))
        statement = build(sp.And, *statements) if statements[1:] else statements[0]
        return rules.follows(statement, [*shown, *self.exists.values()])

    def expanded(self, fact: Fact) -> Fact:
        """Expand each side by linearity, as far as the pieces are known to exist."""
        expander = Expander(self.tactics, [fact, *self.using])
        for side in dict.fromkeys(side for pair in self.pairs for side in pair):
            if equation := next(expander.expansions(self.on(side)), None):
                (relation,) = (s for s in conjuncts(equation.formula) if isinstance(s, sp.Eq))
                bare = [s for s in conjuncts(fact.formula) if not isinstance(s, Finite)]
                fact = rules.follows(conjunction(*bare), [fact])
                fact = moves.rewritten(fact, relation.lhs, relation.rhs, equation)
        return fact

    def on(self, body: sp.Expr) -> Operator:
        return self.operator.on(body)

    def _pointwise(self, *relations: sp.Basic) -> Fact:
        claim = implication(self.operator.range, conjunction(*relations))
        claim = ForAll(self.operator.args[0], claim)
        if all(key(r) in map(key, self.relations) for r in relations):
            with suppress(StepFailed):
                return self.tactics.prove(claim, [self.fact])
        return self.tactics.prove(claim, [self.fact, *self.using])

    def _find_existence(self) -> None:
        """Show that each side exists. Failing that, assume it by name of an expectation."""
        sides = list(dict.fromkeys(side for pair in self.pairs for side in pair))
        cited = len(self.using)
        for thrifty in (True, False):
            expander = Expander(self.tactics, [self.fact, *self.using], thrifty)
            for side in sides:
                if side not in self.exists and (fact := expander.existence(self.on(side))):
                    self.exists[side] = fact
            while any(side not in self.exists and self._squeezed(side) for side in sides):
                pass
        while missing := [side for side in sides if side not in self.exists]:
            if self.using[cited:] and any(self._squeezed(side) for side in missing):
                continue
            lower = [low for low, high in self.pairs if high in missing]
            side = next((side for side in missing if side not in lower), missing[0])
            if self.operator.args[2:] != (CHANCE,):
                raise StepFailed(f"nothing shows that {written(self.on(side))} exists")
            for _, piece in pieces(self.on(side), multiply_out=False):
                if not expander.existence(term := self.on(piece)):
                    name = f"{written(term)} exists"
                    self.using.append(rules.assume(Premise("integrability", name, Finite(term))))
                    expander.facts.append(self.using[-1])
            self.exists[side] = self.tactics.prove(Finite(self.on(side)), expander.facts)

    def _squeezed(self, side: sp.Expr) -> bool:
        """Show that a side exists because it equals one that does, or lies between two."""
        for relation in self.relations:
            others = [other for other in relation.args if other in self.exists]
            if isinstance(relation, sp.Eq) and side in relation.args and others:
                rule = rules.congruent(self.on(others[0]), side)
                reasons = [rule, self._pointwise(relation), self.exists[others[0]]]
                self.exists[side] = rules.follows(existence(self.on(side)), reasons)
                return True
        lows = [low for low, high in self.pairs if high == side and low in self.exists]
        highs = [high for low, high in self.pairs if low == side and high in self.exists]
        if isinstance(self.operator, Lim) or not lows + highs:
            return False
        low, high = (lows or [sp.S.Zero])[0], (highs or [sp.S.Zero])[0]
        with suppress(StepFailed):
            between = self._pointwise(build(sp.Le, low, side), build(sp.Le, side, high))
            ends = [self.exists.get(end) or rules.linear(self.on(end), []) for end in (low, high)]
            rule = rules.dominated(self.on(side), low, high)
            self.exists[side] = moves.detach(rule, between, *ends)
        return side in self.exists
