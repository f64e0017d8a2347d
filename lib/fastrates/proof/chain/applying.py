"""Apply a general statement, cases or induction to one's own facts. Nothing here is trusted."""

import re
from collections.abc import Container, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import sympy as sp

from fastrates.proof.chain import moves, results, rules
from fastrates.proof.chain.binding import free, fresh, key, substitute
from fastrates.proof.chain.matching import opened, subterms
from fastrates.proof.chain.reading import Language, written
from fastrates.proof.chain.rules import Fact
from fastrates.proof.chain.tactics import Tactics
from fastrates.proof.chain.terms import (
    CHANCE,
    OUTCOME,
    Call,
    ForAll,
    Function,
    Value,
    conjunction,
    conjuncts,
)
from fastrates.proof.steps import StepFailed


def general(name: str) -> tuple[Fact, list[sp.Basic]]:
    """Return the general statement of this name, and those of its premises that are definitions."""
    if name in rules.RULES or name in rules.TEXTBOOK:
        return moves.stated(name), []
    if result := results.find(name):
        return result.as_fact(), [p.formula for p in result.premises if p.kind == "definition"]
    known = [*rules.RULES, *rules.TEXTBOOK, *results.names()]
    nearest = ", ".join(map(repr, get_close_matches(name, known, cutoff=0.3)))
    raise ValueError(f"no rule, textbook fact or result is named {name!r}; the nearest: {nearest}")


def defined(formula: sp.Basic) -> tuple[sp.Symbol, Value]:
    """Return the name that a definition introduces, and what it stands for."""
    parameters, equation = opened(formula)
    name, body = equation.args
    return (name.args[0], Function(tuple(parameters), body)) if parameters else (name, body)


def values_for(
    formula: sp.Basic,
    definitions: list[sp.Basic],
    put: Mapping[str, Any],
    language: Language,
    over: tuple[sp.Symbol, sp.Expr] = (OUTCOME, CHANCE),
    own: Container = (),
) -> list[Value]:
    """Choose a value for each leading variable: as given, as defined, or the same name.

    A defined name is written out, unless its definition is among the keys of one's `own` premises.
    """
    variables, body = opened(formula)
    if strangers := sorted(set(put) - {variable.name for variable in variables}):
        names = ", ".join(variable.name for variable in variables)
        raise ValueError(f"the statement has no variable {strangers[0]}; it has {names}")
    calls = {term.args[0]: term.args[1:] for term in subterms(body) if isinstance(term, Call)}
    meanings = dict(map(defined, definitions))
    values: dict[sp.Symbol, Value] = {CHANCE: over[1]}
    for variable in variables:
        if variable.name in put or (variable not in meanings and variable != CHANCE):
            source = put.get(variable.name, variable.name)
            values[variable] = _value(source, calls.get(variable), language, over[0])
    for definition, (symbol, meaning) in zip(definitions, meanings.items(), strict=True):
        if symbol not in values:
            is_shared = key(substitute(definition, values)) in own
            values[symbol] = symbol if is_shared else _substituted(meaning, values)
    return [values[variable] for variable in variables]


def _value(source: Any, arguments: tuple | None, language: Language, outcome: sp.Symbol) -> Value:
    if arguments is None:
        return language.value(source)
    is_random = arguments[-1] == OUTCOME
    count = len(arguments) - is_random
    if count and isinstance(source, str) and source.isidentifier():
        names = [f"{source}_{place}'" for place in range(count)]
        whole = {name for name, at in zip(names, arguments, strict=False) if at.is_integer}
        language = Language(language.integers | whole, language.random, language.names)
        source = f"lambda {', '.join(names)}: {source}({', '.join(names)})"
    value = language.value(source)
    parameters, body = value if isinstance(value, Function) else ((), value)
    return Function((*parameters, *[outcome] * is_random), body)


def _substituted(value: Value, values: Mapping[sp.Symbol, Value]) -> Value:
    if not isinstance(value, Function):
        return substitute(value, values)
    # Under a quantifier the parameters are renamed if they are in the way.
    sheltered = sp.Tuple(value.body)
    for parameter in reversed(value.parameters):
        sheltered = ForAll(parameter, sheltered)
    parameters, (body,) = opened(substitute(sheltered, values))
    return Function(tuple(parameters), body)


def applied(tactics: Tactics, fact: Fact, using: list[Fact], outcome: sp.Symbol = OUTCOME) -> Fact:
    """Prove the guard of a conditional fact, one hypothesis at a time, and return the rest."""
    while isinstance(fact.formula, sp.Implies):
        reasons = []
        for hypothesis in conjuncts(fact.formula.args[0]):
            try:
                reasons.append(_hypothesis(tactics, hypothesis, using))
            except StepFailed as error:
                error.add_note(f"This was to show the hypothesis {written(hypothesis)}")
                raise
        fact = moves.detach(fact, *reasons)
    return at_outcome(fact, outcome)


def at_outcome(fact: Fact, outcome: sp.Symbol = OUTCOME) -> Fact:
    """Turn what holds at every outcome into a fact about the random variables themselves."""
    parts = [rules.follows(part, [fact]) for part in conjuncts(fact.formula)]
    parts = [rules.specialise(part, outcome) if _is_sure(part.formula) else part for part in parts]
    return rules.follows(conjunction(*(part.formula for part in parts)), parts)


def _is_sure(formula: sp.Basic) -> bool:
    return isinstance(formula, ForAll) and formula.args[0].name.rstrip("'") == OUTCOME.name


def _hypothesis(tactics: Tactics, hypothesis: sp.Basic, using: list[Fact]) -> Fact:
    """Try it as it stands, then as a definition, then from the cited facts that bear on it."""
    names = tactics.definitions_in(hypothesis)
    own = [name.fact for name in names]
    taken = [rules.assume(premise) for premise in tactics.premises.values()]
    for facts in (using, list(tactics.standing), taken):
        if moves.is_evident(hypothesis, facts):
            return tactics.prove(hypothesis, facts)
    if moves.is_evident(opened(moves.written_out(hypothesis, names))[1], []):
        return tactics.prove(hypothesis, own)
    if not hypothesis.has(Call, ForAll):
        simple = [fact for fact in using if free(fact.formula) <= free(hypothesis)]
        with suppress(StepFailed):
            return tactics.prove(hypothesis, simple)
    return tactics.prove(hypothesis, using)


def at(fact: Fact, put: Mapping[str, Any], language: Language) -> Fact:
    """Put values for quantified variables, and for free ones that no assumption speaks of."""
    quantified = {variable.name for variable in opened(fact.formula)[0]}
    symbols = free(fact.formula).union(*(free(p.formula) for p in moves.suppositions([fact])))
    loose = [s for s in sorted(symbols, key=str) if s.name in set(put) - quantified]
    for premise in moves.suppositions([fact]):
        if free(premise.formula) & set(loose):
            fact = _guarded(fact, premise)
    fact = moves.generalised(fact, loose)
    variables = opened(fact.formula)[0]
    fact = moves.specialised(fact, values_for(fact.formula, [], put, language)) if put else fact
    others = [v for v in variables if put and v.name not in put and v != OUTCOME]
    fixed = frozenset().union(*(free(p.formula) for p in fact.premises))
    spoken = {name for source in put.values() for name in re.findall(r"\w+'*", str(source))}
    return moves.generalised(fact, [v for v in others if v not in fixed and v.name not in spoken])


def _guarded(fact: Fact, premise: rules.Premise) -> Fact:
    """Discharge a premise behind the fact's leading quantifiers."""
    variables = [v for v in opened(fact.formula)[0] if v not in free(premise.formula)]
    if variables != opened(fact.formula)[0]:
        return rules.discharge(fact, premise)
    return moves.generalised(
        rules.discharge(moves.specialised(fact, variables), premise), variables
    )


def by_cases(tactics: Tactics, goal: sp.Basic, branches: list[Fact], using: list[Fact]) -> Fact:
    """Prove the goal in each branch, and then that the branches' own suppositions cover all."""
    common = set.intersection(*(set(moves.suppositions([branch])) for branch in branches))
    common.update(moves.suppositions(using))
    # Behind an idle quantifier the goal is one opaque statement, which the checker need not read.
    idle = fresh(
        sp.Symbol("case", real=True),
        free(goal).union(*(free(p.formula) for b in [*branches, *using] for p in b.premises)),
    )
    conditionals = []
    for branch in branches:
        fact = rules.generalise(tactics.prove(goal, [branch, *using]), idle)
        for premise in moves.suppositions([branch]):
            fact = fact if premise in common else rules.discharge(fact, premise)
        conditionals.append(fact)
    shared = [
        rules.assume(premise) for premise in moves.suppositions(branches) if premise in common
    ]
    return rules.specialise(
        tactics.covering(ForAll(idle, goal), conditionals, using + shared), idle
    )


def by_induction(tactics: Tactics, goal: sp.Basic, start: list[Fact], step: list[Fact]) -> Fact:
    n, body = goal.args if isinstance(goal, ForAll) else (None, None)
    guard = body.args[0] if isinstance(body, sp.Implies) else None
    if not isinstance(guard, sp.Ge | sp.Le) or guard.gts != n:
        raise ValueError("claim must have the form forall(n, n >= a implies ...)")
    rule = rules.induction(body.args[1], n, guard.lts)
    *first, passes = conjuncts(rule.formula.args[0])
    reasons = [tactics.prove(conjunction(*first), start), tactics.prove(passes, step)]
    return rules.follows(goal, [rule, *reasons])
