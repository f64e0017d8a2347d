"""The rules: the only ways to make a fact.

A fact says that its formula holds whenever its premises do, for all values of all the symbols, on
every probability space and at every outcome. Each rule keeps that true.
"""

import tomllib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import sympy as sp

from fastrates.proof import checker
from fastrates.proof.chain import terms
from fastrates.proof.chain.binding import free, is_variable, is_whole, key, substitute
from fastrates.proof.chain.display import Notation
from fastrates.proof.chain.opaque import Opaque, questions
from fastrates.proof.chain.reading import closed_formula, plainly, tidied, written
from fastrates.proof.chain.terms import (
    Finite,
    ForAll,
    Function,
    Lim,
    Mean,
    Operator,
    Sup,
    Value,
    conjunction,
    conjuncts,
    existence,
    for_all,
    implication,
)
from fastrates.proof.steps import StepFailed
from fastrates.proof.verbatim import build


class Premise(NamedTuple):
    """A statement that a fact depends on, until it is discharged."""

    kind: Literal["assumption", "definition", "supposition", "integrability"]
    name: str
    formula: sp.Basic

    def agrees(self, fact: "Fact") -> bool:
        """Return whether the fact rests on no other premise of this name."""
        return all(other == self for other in fact.premises if other.name == self.name)


class Source(NamedTuple):
    """Something that a fact takes from outside its chain, or a named step on the way to it."""

    kind: Literal["textbook", "argued", "result", "step"]
    name: str


@dataclass(frozen=True, init=False, repr=False)
class Fact:
    """A statement that a :class:`Proof` has established. Nothing else can make one.

    Attributes
    ----------
    statement : sympy.Basic
        What it says. A comparison of expectations also says that they exist.
    assumptions : frozenset of str
        The names of the assumptions, definitions and suppositions that it rests on.
    """

    formula: sp.Basic
    premises: frozenset[Premise]
    sources: frozenset[Source]
    # What the checker was asked, if it made this fact.
    question: Opaque | None = field(compare=False)

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("facts are made by the methods of Proof, such as assume and have")

    @property
    def statement(self) -> sp.Basic:
        return tidied(plainly(self.formula))

    @property
    def assumptions(self) -> frozenset[str]:
        return frozenset(premise.name for premise in self.premises)

    def __repr__(self) -> str:
        return f"Fact({written(self.formula)})"

    def _repr_markdown_(self) -> str:
        return Notation({}).sentence(self.formula)


class NotShown(StepFailed):
    """The checker did not prove a step."""

    def __init__(self, verdict: checker.Verdict, step: Opaque) -> None:
        super().__init__(repr(verdict))
        self.verdict, self.step = verdict, step


def _fact(
    formula: sp.Basic,
    *parents: Fact,
    plus: Iterable = (),
    less: Iterable = (),
    question: Opaque | None = None,
) -> Fact:
    leaves = {leaf for parent in parents for leaf in (*parent.premises, *parent.sources)}
    leaves = leaves.union(plus).difference(less)
    premises = frozenset(leaf for leaf in leaves if isinstance(leaf, Premise))
    fact = object.__new__(Fact)
    vars(fact).update(
        formula=formula, premises=premises, sources=frozenset(leaves - premises), question=question
    )
    return fact


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise StepFailed(complaint)


# Logic


def assume(premise: Premise) -> Fact:
    """A statement holds if it does."""
    return _fact(premise.formula, plus=[premise])


def follows(claim: sp.Basic, facts: Sequence[Fact]) -> Fact:
    """What the checker proves from facts is a fact."""
    known = established(facts)
    if not (goals := [goal for goal in conjuncts(claim) if not is_evident(goal, known)]):
        return _fact(claim, *facts)
    failures = []
    for question in questions(goals, list(known.values())):
        if (verdict := checker.follows(question.claim, question.where)).status == "proved":
            return _fact(claim, *facts, question=question)
        failures.append(NotShown(verdict, question))
    raise next(failure for failure in failures if failure.step.hidden is None)


def established(facts: Sequence[Fact]) -> dict[Hashable, sp.Basic]:
    """Split conjunctions, and replace each implication whose guard is known by what it implies."""
    known = {key(part): part for fact in facts for part in conjuncts(fact.formula)}
    while ready := [s for s in known.values() if _is_ready(s, known)]:
        for statement in ready:
            del known[key(statement)]
        known |= {key(part): part for s in ready for part in conjuncts(s.args[1])}
    return known


def _is_ready(statement: sp.Basic, known: dict) -> bool:
    if not isinstance(statement, sp.Implies):
        return False
    return all(is_evident(guard, known) for guard in conjuncts(statement.args[0]))


def is_evident(goal: sp.Basic, known: dict) -> bool:
    """Return whether the goal is known, or compares a number with itself."""
    if isinstance(goal, sp.Implies) and all(is_evident(s, known) for s in conjuncts(goal.args[1])):
        return True
    if isinstance(goal, sp.Or):
        options = (conjuncts(option) for option in goal.args)
        return key(goal) in known or any(all(is_evident(s, known) for s in o) for o in options)
    if isinstance(goal, sp.Eq | sp.Le | sp.Ge) and key(goal.args[0]) == key(goal.args[1]):
        return True
    return key(goal) in known or (isinstance(goal, Finite) and terms.is_finite_sum(*goal.args))


def discharge(fact: Fact, premise: Premise) -> Fact:
    """A premise may move into the statement, as its guard."""
    return _fact(implication(premise.formula, fact.formula), fact, less=[premise])


def generalise(fact: Fact, variable: sp.Symbol) -> Fact:
    """What holds with no premise about a variable holds for all its values."""
    _require(is_variable(variable), f"{variable} must be a plain real or integer symbol")
    about = sorted(premise.name for premise in fact.premises if variable in free(premise.formula))
    _require(not about, f"the fact does not hold for every {variable}: it rests on {about}")
    return _fact(ForAll(variable, fact.formula), fact)


def specialise(fact: Fact, value: Value) -> Fact:
    """What holds for all values holds for this one."""
    _require(isinstance(fact.formula, ForAll), "the fact does not begin with a quantifier")
    variable, statement = fact.formula.args
    return _fact(substitute(statement, {variable: value}), fact)


def equals(statement: sp.Basic, symbol: sp.Symbol, old: Value, new: Value) -> Fact:
    """Equal numbers, and functions with equal values, may be put for one another."""
    before, after = (substitute(statement, {symbol: value}) for value in (old, new))
    same = build(sp.Eq, *(v.body if isinstance(v, Function) else v for v in (old, new)))
    if isinstance(old, Function) or isinstance(new, Function):
        _require(old[0] == new[0], "the two functions must have the same parameters")
        same = for_all(old.parameters, same)
    return _fact(implication(conjunction(same, before), after))


def induction(statement: sp.Basic, n: sp.Symbol, start: sp.Expr) -> Fact:
    """What holds at the start, and passes from each integer to the next, holds from the start."""
    _require(n.is_integer and n not in free(start), f"{n} must be an integer, with a fixed start")
    onward = build(sp.Ge, n, start)
    first, following = (
        substitute(statement, {n: at}) for at in (start, build(sp.Add, n, sp.S.One))
    )
    passes = ForAll(n, implication(conjunction(onward, statement), following))
    return _fact(implication(conjunction(first, passes), ForAll(n, implication(onward, statement))))


# Means, sums, integrals and limits


def _throughout(term: Operator, *relations: sp.Basic) -> sp.Basic:
    x, ends = term.args[0], term.args[2:] if isinstance(term, terms.OverInterval) else ()
    _require(all(x not in free(end) for end in ends), f"{x} is in its own range: rename it")
    return ForAll(term.args[0], implication(term.range, conjunction(*relations)))


def monotone(low: Operator, above: sp.Expr) -> Fact:
    """An inequality that holds at every point passes through, if both sides exist."""
    high = low.on(above)
    pointwise = _throughout(low, build(sp.Le, low.args[1], above))
    return _fact(implication(conjunction(pointwise, existence(low, high)), build(sp.Le, low, high)))


def congruent(term: Operator, other: sp.Expr) -> Fact:
    """So does an equation, and then one side exists if the other does."""
    pointwise, twin = _throughout(term, build(sp.Eq, term.args[1], other)), term.on(other)
    together = implication(existence(term), existence(twin))
    return _fact(implication(pointwise, conjunction(build(sp.Eq, term, twin), together)))


def dominated(term: Operator, below: sp.Expr, above: sp.Expr) -> Fact:
    """What lies between two integrable functions is integrable. This is false of limits."""
    _require(not isinstance(term, Lim), "a bounded sequence need not have a limit")
    body = term.args[1]
    between = _throughout(term, build(sp.Le, below, body), build(sp.Le, body, above))
    ends = existence(term.on(below), term.on(above))
    return _fact(implication(conjunction(between, ends), existence(term)))


def restricted(whole: Mean, event: sp.Basic) -> Fact:
    """In particular, a mean still exists when it is restricted to an event."""
    _require(isinstance(whole, Mean), "only a mean can be restricted")
    part = whole.on(build(sp.Mul, whole.args[1], terms.indicator(event)))
    return _fact(implication(Finite(whole), Finite(part)))


def linear(term: Operator, pieces: Sequence[tuple[sp.Expr, sp.Expr]]) -> Fact:
    """The operator of a weighted sum is the weighted sum of the operators, if those exist."""
    ends = term.args[2:] if terms.is_finite_sum(term) else ()
    _require(all(map(is_whole, ends)), "the ends of a sum must be integers")
    products = [build(sp.Mul, weight, piece) for weight, piece in pieces]
    _require(key(terms.added(products)) == key(term.args[1]), "the pieces do not add up")
    _require(all(term.args[0] not in free(weight) for weight, _ in pieces), "a weight varies")
    values = [term.size if p == 1 and term.size is not None else term.on(p) for _, p in pieces]
    total = terms.added(
        [terms.times(w, value) for (w, _), value in zip(pieces, values, strict=True)]
    )
    conclusion = conjunction(existence(term), build(sp.Eq, term, total))
    return _fact(implication(existence(*values), conclusion))


# Suprema


def upper_bound(term: Sup, point: Value) -> Fact:
    """A supremum that exists is at least each value."""
    value, admitted = (substitute(part, {term.args[0]: point}) for part in term.args[1:])
    return _fact(implication(conjunction(Finite(term), admitted), build(sp.Le, value, term)))


def least_bound(term: Sup, bound: sp.Expr, point: Value) -> Fact:
    """If there is a value, and a bound on all values, the supremum exists and is no larger."""
    x, value, condition = term.args
    _require(x not in free(bound), f"the bound depends on {x}")
    bounded = ForAll(x, implication(condition, build(sp.Le, value, bound)))
    guard = conjunction(substitute(condition, {x: point}), bounded)
    return _fact(implication(guard, conjunction(Finite(term), build(sp.Le, term, bound))))


# Statements that come from outside the chain

RULES, TEXTBOOK = (
    tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("rules.toml", "textbook.toml")
)


def stated(name: str) -> Fact:
    """The rules that can be written as formulas hold, and so do the textbook facts."""
    entry = RULES[name] if name in RULES else TEXTBOOK[name]
    source = [Source("textbook", name)] * (name not in RULES)
    return _fact(closed_formula(**entry["formal"]), plus=source)


def granted(formula: sp.Basic, sources: Iterable[Source], facts: Sequence[Fact] = ()) -> Fact:
    """Take a statement from another chapter, or from prose. The fact says where it came from."""
    _require(sources := frozenset(sources), "a statement taken from outside must name its source")
    return _fact(formula, *facts, plus=sources)


def named(fact: Fact, step: str) -> Fact:
    """Give a fact a name, which later facts then list among the steps behind them."""
    return _fact(fact.formula, fact, plus=[Source("step", step)])
