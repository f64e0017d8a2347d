"""Small combinations of the rules, which need no search. Nothing here is trusted."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import sympy as sp

from fastrates.proof.chain import rules
from fastrates.proof.chain.binding import free, fresh, key, substitute
from fastrates.proof.chain.matching import opened
from fastrates.proof.chain.reading import written
from fastrates.proof.chain.rules import Fact, Premise
from fastrates.proof.chain.terms import (
    OUTCOME,
    Binder,
    Call,
    Finite,
    Function,
    Mean,
    Value,
    conjunction,
    conjuncts,
)
from fastrates.proof.verbatim import build

stated = lru_cache(rules.stated)


class Definition(NamedTuple):
    """A name, what it stands for, and the premise that says so."""

    symbol: sp.Symbol
    value: Value
    fact: Fact

    @property
    def itself(self) -> Value:
        if isinstance(self.value, Function):
            return Function(self.value.parameters, Call(self.symbol, *self.value.parameters))
        return self.symbol


def suppose(formula: sp.Basic) -> Fact:
    return rules.assume(Premise("supposition", written(formula), formula))


def suppositions(facts: Iterable[Fact]) -> list[Premise]:
    found = {p for fact in facts for p in fact.premises if p.kind == "supposition"}
    return sorted(found, key=lambda premise: premise.name)


def is_evident(goal: sp.Basic, facts: Sequence[Fact]) -> bool:
    known = rules.established(facts)
    return all(rules.is_evident(part, known) for part in conjuncts(goal))


@lru_cache(maxsize=1 << 14)
def parts(fact: Fact) -> tuple[Fact, ...]:
    return tuple(rules.follows(part, [fact]) for part in rules.established([fact]).values())


def detach(conditional: Fact, *facts: Fact) -> Fact:
    """Return what a conditional implies, given facts that state its guard."""
    return rules.follows(conditional.formula.args[1], [conditional, *facts])


def apply(rule: Fact, *facts: Fact) -> Fact:
    """As `detach`, for an instance of a rule whose guard may have come out empty."""
    return detach(rule, *facts) if isinstance(rule.formula, sp.Implies) else rule


def cut(fact: Fact, premise: Premise, reason: Fact) -> Fact:
    """Make a fact rest on the reason for one of its premises, in place of that premise."""
    return rules.follows(fact.formula, [rules.discharge(fact, premise), reason])


def specialised(fact: Fact, values: Iterable[Value]) -> Fact:
    return reduce(rules.specialise, values, fact)


def generalised(fact: Fact, variables: Sequence[sp.Symbol]) -> Fact:
    return reduce(rules.generalise, reversed(variables), fact)


def instance(fact: Fact, values: Mapping[str, Value]) -> Fact:
    """Put values for the leading quantified variables, by name; the others keep their names."""
    variables = opened(fact.formula)[0]
    return specialised(fact, [values.get(variable.name, variable) for variable in variables])


def unfolded(fact: Fact, definitions: Sequence[Definition]) -> Fact:
    for definition in definitions:
        fact = _unfolded(fact, definition)
    return fact


@lru_cache(maxsize=1 << 14)
def _unfolded(fact: Fact, name: Definition) -> Fact:
    if name.symbol not in free(fact.formula):
        return fact
    return detach(rules.equals(fact.formula, name.symbol, name.itself, name.value), fact, name.fact)


def written_out(expr: sp.Basic, definitions: Sequence[Definition]) -> sp.Basic:
    return reduce(lambda e, name: substitute(e, {name.symbol: name.value}), definitions, expr)


def folded(fact: Fact, goal: sp.Basic, definitions: Sequence[Definition]) -> Fact:
    """Return the goal, given a fact that states it with the definitions written out."""
    for place, name in reversed(list(enumerate(definitions))):
        if name.symbol in free(stage := written_out(goal, definitions[:place])):
            same = rules.equals(stage, name.symbol, name.value, name.itself)
            fact = rules.follows(stage, [same, fact, name.fact])
    return fact


def rewritten(fact: Fact, old: sp.Expr, new: sp.Expr, equation: Fact) -> Fact:
    """Put one side of an equation for the other, wherever no binder is in the way."""
    mentioned = conjunction(fact.formula, equation.formula).atoms(sp.Symbol)
    hole = fresh(sp.Symbol("hole", real=True), frozenset(mentioned))

    def cleared(expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.Expr) and key(expr) == key(old):
            return hole
        if not expr.args or (isinstance(expr, Binder) and expr.args[0] in free(old)):
            return expr
        if isinstance(expr, Finite) and key(expr.args[0]) == key(old):
            return expr
        named = isinstance(expr, Binder | Call)
        return build(expr.func, *expr.args[:named], *map(cleared, expr.args[named:]))

    return detach(rules.equals(cleared(fact.formula), hole, old, new), fact, equation)


def applied_to_both(f: Function, old: sp.Expr, new: sp.Expr, equation: Fact) -> Fact:
    """From old = new, get f(old) = f(new)."""
    hole = fresh(f.parameters[0], free(f.body) | free(equation.formula))
    sides = (substitute(f.body, {f.parameters[0]: point}) for point in (old, hole))
    return detach(rules.equals(build(sp.Eq, *sides), hole, old, new), equation)


def renamed(fact: Fact, x: sp.Symbol, law: sp.Expr) -> Fact:
    """Call the variable x in each mean under this law that still calls it the outcome."""

    def named(expr: sp.Basic) -> sp.Basic:
        if not expr.args:
            return expr
        expr = build(expr.func, *map(named, expr.args))
        is_meant = isinstance(expr, Mean) and expr.args[::2] == (OUTCOME, law)
        if is_meant and x not in free(expr.args[1]):
            return Mean(x, substitute(expr.args[1], {expr.args[0]: x}), law)
        return expr

    return fact if x == OUTCOME else rules.follows(named(fact.formula), [fact])
