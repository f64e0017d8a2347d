"""The methods with which a chapter, or a reader, makes facts."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import sympy as sp
from sympy.logic.boolalg import BooleanAtom

from fastrates.proof.chain import applying, moves, results, rules
from fastrates.proof.chain.balance import balance
from fastrates.proof.chain.binding import free, is_whole, key
from fastrates.proof.chain.display import Notation
from fastrates.proof.chain.expansion import Expander
from fastrates.proof.chain.lifting import Lifting
from fastrates.proof.chain.matching import subterms
from fastrates.proof.chain.reading import Language, surely
from fastrates.proof.chain.report import Report
from fastrates.proof.chain.rules import Fact, Premise, Source
from fastrates.proof.chain.tactics import Tactics
from fastrates.proof.chain.terms import (
    CHANCE,
    OUTCOME,
    Area,
    Call,
    Function,
    Lim,
    Mean,
    Operator,
    Sup,
    Total,
    conjuncts,
    for_all,
)
from fastrates.proof.steps import Items, StepFailed
from fastrates.proof.verbatim import build

Claim: TypeAlias = str | sp.Basic
Facts = Iterable[Fact]


class Proof:
    r"""A chain of facts, each made from earlier ones by a rule.

    A claim is text, as for :func:`fastrates.check`, or a SymPy relation. Text may also use
    ``Expect(X)``, ``Prob(A)``, ``Mean(f(x), x, law)``, ``Sup(f(x), x, condition)``,
    ``forall(x, claim)``, ``finite(mean)``, ``iid(W(i), i, law)`` and ``drawn(V, law, U)``. A method
    returns a fact or raises :class:`StepFailed`. Only `show`, `argue`, `conclude` and `example`
    display anything.

    Parameters
    ----------
    paper
        The name under which the ledger files the steps.
    integers
        The names of the integer symbols and functions, as in ``"n k"``.
    names
        SymPy expressions, or functions that return them, for text to use by name.
    tex
        How to typeset some names, as in ``{"Q": "Q^*", "X": "X_{#1}^{(#2)}"}``.

    Examples
    --------
    >>> from fastrates.proof import Proof
    >>> proof = Proof()
    >>> X = proof.random("X")
    >>> given = proof.assume("a mean", "X >= 0 and Expect(X) <= 1")
    >>> pointwise = proof.have("indicator(X >= 10) <= X / 10", using=[given])
    >>> markov = proof.expect(pointwise)
    >>> markov.statement
    Prob(X >= 10) <= Expect(X)/10
    >>> proof.have("Prob(X >= 10) <= 0.1", using=[markov, given]).assumptions
    frozenset({'a mean'})
    """

    def __init__(
        self,
        paper: str = "book",
        *,
        integers: str = "",
        names: Mapping[str, Any] | None = None,
        tex: Mapping[str, str] | None = None,
    ) -> None:
        self._language = Language(set(_listed(integers)), set(), dict(names or {}))
        self._tactics = Tactics()
        self._report = Report(paper, Notation(tex or {}), self._tactics)
        # A step that is asked for again gives the same fact, whatever has been learnt since.
        self._done: dict[tuple, Fact] = {}

    # What a proof starts from

    def random(self, names: str) -> Any:
        """Declare real random variables, and return them. Text may index one, as in ``W(i)``."""
        self._language.random.update(_listed(names))
        variables = tuple(map(self._language.term, _listed(names)))
        return variables[0] if len(variables) == 1 else variables

    def assume(self, name: str, claim: Claim, *, keep: bool = False) -> Fact:
        """Take a hypothesis, at every outcome. With `keep`, later steps need not cite it."""
        formula = self._language.formula(claim)
        fact = applying.at_outcome(self._premise("assumption", name, surely(formula)))
        fact = self._learnt(rules.follows(formula, [fact]))
        return self.keep(fact) if keep else fact

    def let(self, name: str, value: Any) -> Fact:
        """Define a name, as in ``let("loss(x)", "x**2")``. A step that cites it writes it out."""
        head, *names = _listed(re.sub(r"[()]", " ", name))
        parameters, body = self._language.function(names, value)
        if head in self._tactics.names_behind(body):
            raise ValueError(f"{head} is defined by itself; state a recursion with assume")
        if self._language.symbol(head).is_integer and not is_whole(body):
            raise ValueError(f"{head} is an integer, and {value} may not be; floor() is one")
        if OUTCOME in free(body):
            self._language.random.add(head)
            parameters += (OUTCOME,)
        if is_whole(body) and not body.is_Atom:
            self._language.integers.add(head)
        symbol = self._language.symbol(head)
        equation = build(sp.Eq, Call(symbol, *parameters) if parameters else symbol, body)
        return self._premise("definition", f"definition of {head}", for_all(parameters, equation))

    def adopt(self, result: str) -> dict[str, Fact]:
        """Take on the assumptions and definitions of a result, and return them by name."""
        if not (found := results.find(result)):
            raise ValueError(f"result must be one of {', '.join(results.names())}, not {result!r}")
        calls = [t for p in found.premises for t in subterms(p.formula) if isinstance(t, Call)]
        plain = {call.args[0].name for call in calls if call.args[-1] != OUTCOME}
        self._language.random |= {call.args[0].name for call in calls} - plain
        facts = {}
        for kind, name, formula in found.premises:
            self._language.integers |= {s.name for s in formula.atoms(sp.Symbol) if s.is_integer}
            fact = self._premise(kind, name, formula)
            facts[name] = fact if kind == "definition" else self._learnt(applying.at_outcome(fact))
        return facts

    def suppose(self, claim: Claim) -> Fact:
        """Take a case, or a condition on an arbitrary variable, until a later step removes it."""
        return moves.suppose(self._language.formula(claim))

    def keep(self, fact: Fact) -> Fact:
        """Let each later step use this fact uncited, if the step has all of its unknowns."""
        if moves.suppositions(_facts("fact", [fact])):
            raise ValueError("a fact that rests on a supposition cannot be kept")
        self._tactics.standing.update(dict.fromkeys(moves.parts(fact)))
        return fact

    def term(self, source: str) -> sp.Expr:
        """Return text as a SymPy expression in this proof's symbols."""
        return self._language.term(source)

    def balance(self, left: Any, right: Any, unknown: str) -> sp.Expr:
        """Solve for the `unknown` that makes two products of powers equal, to give to `let`."""
        return balance(self.term(left), self.term(right), self._language.symbol(unknown))

    # Steps

    def have(self, claim: Claim, using: Facts = ()) -> Fact:
        """Prove a claim from earlier facts, by algebra and linearity.

        A fact about all x is applied to the terms of the step. The claim may itself begin with
        ``forall`` and ``implies``, whose guards then remove the suppositions that they imply.
        """
        facts = _facts("using", using)
        return self._step(("have",), claim, facts, lambda: facts)

    def at(self, fact: Fact, **values: Any) -> Fact:
        """Put values for variables that a fact is general in; a function is ``"lambda x: ..."``."""
        fact = _fact("fact", fact)
        return self._learnt(applying.at(fact, values, self._language))

    def use(
        self,
        source: str | Fact,
        claim: Claim | None = None,
        using: Facts = (),
        *,
        put: Mapping[str, Any] | None = None,
        over: tuple[str, str] | None = None,
    ) -> Fact:
        """Apply a rule, a textbook fact, a result of any chapter, or a general fact of one's own.

        `put` gives values to its symbols; the others keep their names. Its hypotheses are proved
        from `using`. ``over=("x", "law")`` reads its expectations as means over x. If there is a
        `claim`, that is then proved from the conclusion, as in every method below.
        """
        facts, language = _facts("using", using), self._language
        space = (language.symbol(over[0]), language.term(over[1])) if over else (OUTCOME, CHANCE)
        if isinstance(source, str):
            fact, definitions = applying.general(source)
            own = {key(premise.formula) for premise in self._tactics.premises.values()}
            values = applying.values_for(fact.formula, definitions, put or {}, language, space, own)
            fact = moves.renamed(moves.specialised(fact, values), *space)
        else:
            fact = applying.at(_fact("source", source), put or {}, language)
        return self._step(
            ("use", fact),
            claim,
            facts,
            lambda: [self._learnt(applying.applied(self._tactics, fact, facts, space[0])), *facts],
        )

    def expect(self, fact: Fact, claim: Claim | None = None, using: Facts = ()) -> Fact:
        """Take expectations of each side, and expand them by linearity.

        Each side must be known to have one, or lie between two that have. If one does not, the
        fact gains an assumption such as "Expect(X) exists", which `conclude` will not accept.
        """
        return self._lift(Mean(OUTCOME, sp.S.One, CHANCE), fact, claim, using)

    def mean(
        self, fact: Fact, over: tuple[str, str], claim: Claim | None = None, using: Facts = ()
    ) -> Fact:
        """Average each side over a variable with a law, as in ``("x", "mu")``."""
        return self._lift(self._language.term("Mean(1, {}, {})".format(*over)), fact, claim, using)

    def sum(self, fact: Fact, over: tuple, claim: Claim | None = None, using: Facts = ()) -> Fact:
        """Sum each side over a range such as ``("i", 1, "n")``, which may end at ``"oo"``."""
        total: Total = self._language.term("Sum(1, ({}, {}, {}))".format(*over))
        return self._lift(total, fact, claim, using, self._language.symbol(over[0]))

    def integrate(
        self, fact: Fact, over: tuple, claim: Claim | None = None, using: Facts = ()
    ) -> Fact:
        """Integrate each side over an interval such as ``("t", 0, "oo")``."""
        area: Area = self._language.term("Integral(1, ({}, {}, {}))".format(*over))
        return self._lift(area, fact, claim, using, self._language.symbol(over[0]))

    def limit(self, fact: Fact, over: str, claim: Claim | None = None, using: Facts = ()) -> Fact:
        """Let an integer grow, in a fact that holds from 1 on. Both limits must exist."""
        limit: Lim = self._language.term(f"Limit(1, {over}, oo)")
        return self._lift(limit, fact, claim, using)

    def expand(self, term: str, using: Facts = ()) -> Fact:
        """Return the equation that expands a mean, sum, integral or limit by linearity."""
        operator, facts = self._language.term(term), _facts("using", using)
        if not isinstance(operator, Operator):
            raise ValueError(f"term must be one mean, sum, integral or limit, not {term}")
        if not (equation := next(Expander(self._tactics, facts).expansions(operator), None)):
            raise StepFailed(f"{term} does not split into parts that are known to exist")
        return self._learnt(equation)

    def sup_at_most(self, term: str, bound: Any, using: Facts = (), *, inside: Any = 0) -> Fact:
        """Bound a supremum by what bounds each value. `inside` is any point of its range."""
        points = self._language.term(bound), self._language.value(inside)
        return self.use(rules.least_bound(self._supremum(term), *points), using=using)

    def sup_at_least(self, term: str, point: Any, using: Facts = ()) -> Fact:
        """Show that a supremum, which must exist, is at least the value at a point."""
        rule = rules.upper_bound(self._supremum(term), self._language.value(point))
        return self.use(rule, using=using)

    def cases(self, claim: Claim, branches: Facts, using: Facts = ()) -> Fact:
        """Prove a claim from facts that each give it under suppositions, which cover all cases."""
        goal, facts = self._claim(claim), _facts("using", using)
        branches = _facts("branches", branches)
        return self._step(
            ("cases", goal, *branches),
            None,
            facts,
            lambda: [applying.by_cases(self._tactics, goal, branches, facts)],
        )

    def induction(self, claim: Claim, start: Facts = (), step: Facts = ()) -> Fact:
        """Prove ``forall(n, n >= a implies P)``. The facts in `step` may suppose n >= a, and P."""
        goal, first, later = self._claim(claim), _facts("start", start), _facts("step", step)
        return self._step(
            ("induction", goal, *first),
            None,
            later,
            lambda: [applying.by_induction(self._tactics, goal, first, later)],
        )

    def rewrite(self, fact: Fact, equation: Fact) -> Fact:
        """Put an equation's right side for its left, inside calls and means too."""
        fact, equation = _facts("rewrite", [fact, equation])
        return self._learnt(moves.rewritten(fact, *_sides(equation), equation))

    def apply(self, function: str, equation: Fact) -> Fact:
        """Apply a function, such as ``"lambda x: f(x)**2"``, to both sides of an equation."""
        value, sides = self._language.value(function), _sides(_fact("equation", equation))
        if not isinstance(value, Function) or len(value.parameters) != 1:
            raise ValueError(f'function must be like "lambda x: f(x)", not {function!r}')
        return moves.applied_to_both(value, *sides, equation)

    # What the page shows

    def show(self, item: Items, says: str, fact: Fact, *, erratum: str = "") -> Fact:
        """Display a fact as the equation or step `item`, with a sentence; return it so named."""
        return self._report.show(item, says, _fact("fact", fact), erratum)

    def argue(self, item: str, name: str, claim: Claim, using: Facts = (), *, says: str) -> Fact:
        """Leave a named gap: a statement that only prose derives from the facts in `using`."""
        gap = rules.granted(self._claim(claim), [Source("argued", name)], _facts("using", using))
        return self._learnt(self._report.gap(item, name, says, gap))

    def conclude(
        self, item: Items, says: str, fact: Fact, *, part: str = "", erratum: str = ""
    ) -> Fact:
        """Display a result with all that it rests on. `use` then knows it as "paper item part"."""
        return self._report.conclusion(item, part, says, _fact("fact", fact), erratum)

    def example(self, result: str, says: str, using: Facts = (), *, put: Mapping[str, Any]) -> Fact:
        """Show that a result's assumptions can hold together: prove them all of one model."""
        return self._report.example(result, says, self.use(result, using=using, put=put))

    def _premise(self, kind: Any, name: str, formula: sp.Basic) -> Fact:
        if not isinstance(name, str):
            raise TypeError(f"name must be text, and comes first; got {name!r}")
        self._tactics.replace(premise := Premise(kind, name, formula))
        self._done = {asked: fact for asked, fact in self._done.items() if premise.agrees(fact)}
        fact = rules.assume(premise)
        if kind == "definition":
            symbol, meaning = applying.defined(formula)
            self._tactics.definitions[symbol.name] = moves.Definition(symbol, meaning, fact)
        return fact

    def _claim(self, claim: Claim) -> sp.Basic:
        if isinstance(claim, bool | BooleanAtom):
            raise StepFailed(f"the claim was already {claim} when it arrived; write it as text")
        return self._language.formula(claim)

    def _supremum(self, term: str) -> Sup:
        if not isinstance(supremum := self._language.term(term), Sup):
            raise ValueError(f"term must be a supremum such as Sup(f(x), x, x > 0), not {term}")
        return supremum

    def _learnt(self, fact: Fact) -> Fact:
        return self._tactics.learn(fact)

    def _step(
        self, move: tuple, claim: Claim | None, using: list[Fact], work: Callable[[], list[Fact]]
    ) -> Fact:
        """Do the work, and prove the claim from the facts that it gives, or return the first."""
        goal = None if claim is None and move != ("have",) else self._claim(claim)
        if (asked := (move, goal, tuple(using))) not in self._done:
            with self._report.watching(goal, using) as record:
                facts = work()
                fact = facts[0] if goal is None else self._tactics.prove(goal, facts)
                self._done[asked] = record(self._learnt(fact))
        return self._done[asked]

    def _lift(
        self,
        operator: Operator,
        fact: Fact,
        claim: Claim | None,
        using: Facts,
        variable: sp.Symbol | None = None,
    ) -> Fact:
        if variable not in (None, operator.args[0]):
            raise ValueError(f"a sum needs {variable} listed in integers, and an integral does not")
        fact, facts = _fact("fact", fact), _facts("using", using)

        def work() -> list[Fact]:
            lifting = Lifting(self._tactics, operator, fact, list(facts))
            raw = self._learnt(lifting.result())
            if claim is not None:
                return [raw, *lifting.using]
            expanded = lifting.expanded(raw)
            stated = self._language.formula(expanded.formula)
            return [self._tactics.prove(stated, [expanded, raw, *lifting.using])]

        return self._step(("lift", operator, fact), claim, facts, work)


def _listed(names: str) -> list[str]:
    if not isinstance(names, str) or not all(
        name.rstrip("'").isidentifier() for name in names.replace(",", " ").split()
    ):
        raise ValueError(f'expected names such as "n k", not {names!r}')
    return names.replace(",", " ").split()


def _sides(equation: Fact) -> tuple[sp.Expr, sp.Expr]:
    found = [part for part in conjuncts(equation.formula) if isinstance(part, sp.Eq)]
    if len(found) != 1:
        raise ValueError(f"equation must be one equation, not {equation}")
    return found[0].args


def _fact(name: str, fact: Any) -> Fact:
    if not isinstance(fact, Fact):
        raise TypeError(f"{name} takes facts only, such as assume and have return; got {fact!r}")
    return fact


def _facts(name: str, facts: Any) -> list[Fact]:
    is_several = isinstance(facts, Iterable) and not isinstance(facts, str | sp.Basic)
    return [_fact(name, fact) for fact in (facts if is_several else [facts])]
