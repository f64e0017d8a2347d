"""What a proof puts on the page, and leaves in the output for the ledger."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import sympy as sp

from fastrates import page
from fastrates.proof import typeset
from fastrates.proof.chain import applying, moves, results, rules
from fastrates.proof.chain.binding import free, is_variable
from fastrates.proof.chain.display import Notation
from fastrates.proof.chain.opaque import Opaque
from fastrates.proof.chain.reading import surely, written
from fastrates.proof.chain.rules import Fact, NotShown, Premise
from fastrates.proof.chain.tactics import Tactics
from fastrates.proof.chain.terms import OUTCOME
from fastrates.proof.question import as_text
from fastrates.proof.steps import Items, StepFailed, publish
from fastrates.proof.text import write


class Report:
    def __init__(self, paper: str, notation: Notation, tactics: Tactics) -> None:
        self.paper, self.notation, self.tactics = paper, notation, tactics
        # For each fact, the question that the checker answered to make it, if there was one.
        self._questions: dict[Fact, Opaque] = {}

    @contextmanager
    def watching(
        self, goal: sp.Basic | None, using: list[Fact]
    ) -> Iterator[Callable[[Fact], Fact]]:
        """Note what the checker is asked during a step, and explain its answer on failure."""

        def record(fact: Fact) -> Fact:
            if self.tactics.checked:
                self._questions[fact] = self.tactics.checked[-1]
            return fact

        self.tactics.checked = []
        try:
            yield record
        except NotShown as error:
            taken = [p for fact in using for p in fact.premises if p.kind not in _PASSING]
            if any(self.tactics.premises.get(premise.name) != premise for premise in taken):
                error.add_note("Some facts are older than this Proof: run the cells above again.")
            raise self._failure(goal, error) from None

    def _failure(self, goal: sp.Basic | None, error: NotShown) -> StepFailed:
        verdict, meaning = error.verdict, error.step.meaning
        notes = getattr(error, "__notes__", [])
        heading = " ".join(["The step does not follow from its facts.", *map(typeset.plain, notes)])
        shown = [heading, typeset.verdict_markdown(verdict), self._legend(error.step)]
        page.publish({"text/markdown": "\n\n".join(filter(None, shown))})
        lines = [
            f"{'the step' if goal is None else written(goal)} does not follow: {verdict!r}",
            *notes,
            f"  claim: {write(verdict.claim)}",
            *(f"  given: {write(hypothesis)}" for hypothesis in verdict.where),
            *(f"  {symbol} is {written(part)}" for symbol, part in meaning.items()),
        ]
        return StepFailed("\n".join(lines))

    def _legend(self, step: Opaque) -> str:
        pairs = [(typeset.tex(s), self.notation.tex(part)) for s, part in step.meaning.items()]
        return f"Here {', '.join(f'${s}$ is ${part}$' for s, part in pairs)}." if pairs else ""

    def show(self, item: Items, says: str, fact: Fact, erratum: str) -> Fact:
        items = [item] if isinstance(item, str) else list(item)
        names = [premise.name for premise in fact.premises]
        is_premise = len(names) == 1 and self._states(fact, *fact.premises)
        given = [p.formula for p in sorted(fact.premises, key=str) if p.kind in _PASSING]
        claim, when = self.notation.displayed(fact.formula, given)
        if is_premise:
            self._publish(items, "definition", says, claim, when, erratum, fact, premise=names[0])
            return fact
        gaps = sorted(source.name for source in fact.sources if source.kind == "argued")
        detail = " ".join([when, f"Rests on a gap: {'; '.join(gaps)}." * bool(gaps)]).strip()
        self._publish(items, "proved", says, claim, detail, erratum, fact)
        return rules.named(fact, f"{self.paper} {items[0]}")

    @staticmethod
    def _states(fact: Fact, premise: Premise) -> bool:
        stated = applying.at_outcome(rules.assume(premise))
        return not fact.sources and any(
            moves.is_evident(fact.formula, [own]) for own in (stated, rules.assume(premise))
        )

    def gap(self, item: str, name: str, says: str, fact: Fact) -> Fact:
        given = [premise.formula for premise in moves.suppositions([fact])]
        claim, when = self.notation.displayed(fact.formula, given)
        self._publish([item], "argued", f"Gap: {name}. {says}", claim, when, "", fact, gap=name)
        return fact

    def conclusion(self, item: Items, part: str, says: str, fact: Fact, erratum: str) -> Fact:
        items = [item] if isinstance(item, str) else list(item)
        name = f"{self.paper} {items[0]} {part}".strip()
        whole = self._without_abbreviations(fact)
        premises = self._in_order(whole)
        sources = frozenset(source for source in whole.sources if source.kind != "step")
        if rules.Source("result", name) in sources:
            raise StepFailed(f"{name} rests on itself")
        # Each part is generalised by the rule, so no case can hide in the stored result.
        for statement in moves.parts(whole):
            if OUTCOME in free(statement.formula):
                rules.generalise(statement, OUTCOME)
        result = results.Result(name, premises, surely(whole.formula), sources)
        results.DERIVED[name] = result
        claim, when = self.notation.displayed(fact.formula)
        stated = [[p.kind, p.name, self.notation.sentence(p.formula)] for p in premises]
        extra = {"part": part, "premises": stated, "result": result.to_json()}
        self._publish(items, "derived", says, claim, when, erratum, fact, **extra)
        return rules.named(fact, name)

    def _without_abbreviations(self, fact: Fact) -> Fact:
        """Remove each definition that neither the statement nor an assumption needs."""
        assumed = [p.formula for p in fact.premises if p.kind != "definition"]
        needed = self.tactics.definitions_in(sp.Tuple(fact.formula, *assumed))
        for name in reversed(self.tactics.definitions.values()):
            (premise,) = name.fact.premises
            if premise in fact.premises and name not in needed:
                general = rules.generalise(rules.discharge(fact, premise), name.symbol)
                rule = rules.specialise(general, name.value)
                fact = rules.follows(
                    fact.formula, [rule, self.tactics.prove(rule.formula.args[0], [])]
                )
        return rules.follows(fact.formula, [fact, *(name.fact for name in needed)])

    def _in_order(self, fact: Fact) -> tuple[Premise, ...]:
        """Return the premises as they were introduced, or say why the fact is no result."""
        for premise in sorted(fact.premises, key=str):
            if premise.kind in _PASSING:
                raise StepFailed(f"the result still rests on the {premise.kind} {premise.name}")
            if self.tactics.premises.get(premise.name) != premise:
                raise StepFailed(f"{premise.name} is not as it was: run the steps since it again")
        symbols = free(sp.Tuple(fact.formula, *(premise.formula for premise in fact.premises)))
        for symbol in sorted(symbols, key=str):
            if not is_variable(symbol):
                raise StepFailed(f"{symbol} was created with assumptions: state them with assume")
        listed = [premise for premise in self.tactics.premises.values() if premise in fact.premises]
        return tuple(sorted(listed, key=lambda premise: premise.kind == "definition"))

    def example(self, result: str, says: str, fact: Fact) -> Fact:
        whole = sorted(p.name for p in fact.premises if p.kind != "definition")
        if whole or any(source.kind == "argued" for source in fact.sources - _sources(result)):
            raise StepFailed(f"an example may rest on definitions alone, not on {whole or 'a gap'}")
        self._in_order(fact)
        item = re.sub(r" \([ivx]+\).*", "", result.removeprefix(f"{self.paper} "))
        self._publish([item], "proved", says, "", "", "", None, example=result)
        return fact

    def _publish(
        self,
        items: list[str],
        evidence: str,
        says: str,
        claim: str,
        detail: str,
        erratum: str,
        fact: Fact | None,
        **extra: Any,
    ) -> None:
        chain = dict(extra)
        if fact:
            chain["rests_on"] = sorted(
                [
                    *map(list, fact.sources),
                    *([p.kind, p.name] for p in fact.premises if p.kind not in _PASSING),
                ]
            )
        record: dict[str, Any] = {
            "paper": self.paper,
            "items": items,
            "evidence": evidence,
            "says": says,
        }
        record |= {"claim": claim, "detail": detail, "erratum": erratum, "chain": chain}
        if fact and (step := self._questions.get(fact)):
            record["source"] = as_text(step.claim, step.where) | {
                "legend": self._legend(step),
                "vacuous": True,
            }
        publish(record)


# The premises that a proof must be rid of before it ends.
_PASSING = ("supposition", "integrability")


def _sources(name: str) -> frozenset:
    return applying.general(name)[0].sources
