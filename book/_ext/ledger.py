"""The ledger: the steps that ran, set against everything the papers number."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from nbformat import NotebookNode

from execution import code_cells, write_whole
from fastrates.proof.chain import results

EVIDENCE = ["derived", "proved", "tested", "refuted", "cited", "argued", "definition"]
MACHINE = {"derived", "proved", "tested", "refuted"}
RULES_PAGE = "book/reference/rules"
PAPERS = yaml.safe_load(
    (Path(__file__).parents[1] / "reference" / "items.yml").read_text(encoding="utf-8")
)


@dataclass(frozen=True)
class Step:
    paper: str
    items: list[str]
    evidence: str
    says: str
    claim: str
    detail: str
    erratum: str
    page: str
    anchor: str
    # The arguments of `check` that ask the step's question again.
    source: dict[str, Any] | None = None
    # For a refuted step, whether its item's "statement" or only a "deduction" is at fault.
    fault: str = ""
    # For a step of a Proof, what the chain knows of it.
    chain: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name by which later facts refer to this one."""
        return f"{self.paper} {self.items[0]} {self.chain.get('part', '')}".strip()

    @property
    def address(self) -> str:
        return f"{self.page}.html#{self.anchor}"

    def below(self, *kinds: str) -> list[str]:
        """Name the things of these kinds that the step rests on."""
        return [name for kind, name in self.chain.get("rests_on", []) if kind in kinds]


def steps_of(page: str, notebook: NotebookNode) -> Iterator[tuple[NotebookNode, Step]]:
    """Yield each output of an executed notebook that is a step, with the step."""
    outputs = [
        (output, record)
        for cell in code_cells(notebook)
        for output in cell.outputs
        if (record := output.get("metadata", {}).get("fastrates", {}).get("step"))
    ]
    for number, (output, record) in enumerate(outputs, start=1):
        yield output, Step(**record, page=page, anchor=f"{Path(page).name}-step-{number}")


def expand(names: Iterable[str]) -> list[str]:
    """Spell out ranges of equations, such as (C.1)-(C.18)."""
    items = []
    for name in names:
        if span := re.fullmatch(r"\((\w\.)?(\d+)\)-\(\1?(\d+)\)", name):
            items += [f"({span[1] or ''}{n})" for n in range(int(span[2]), int(span[3]) + 1)]
        else:
            items.append(name)
    return items


def equations(paper: str) -> list[str]:
    return expand(PAPERS[paper]["equations"])


def theorems(paper: str) -> list[str]:
    """Return the results that the paper proves."""
    kinds = ("Lemma", "Proposition", "Theorem", "Corollary")
    entries = PAPERS[paper]["results"].items()
    return [item for item, entry in entries if item.startswith(kinds) or entry.get("proof")]


def store_results(notebook: NotebookNode) -> None:
    """Write out the results that a chapter derives, for other chapters to use."""
    for _, step in steps_of("", notebook):
        if step.evidence == "derived":
            write_whole(results.path_of(step.name), step.chain["result"])


def label(paper: str, item: str) -> str:
    """Name the box that states a result, such as control-proposition-2-1."""
    return re.sub(r"\W+", "-", f"{paper} {item}".lower()).strip("-")


class Ledger:
    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = list(steps)
        self._by_item: dict[tuple[str, str], list[Step]] = defaultdict(list)
        for step in self.steps:
            for item in step.items:
                if step.paper != "book" and item not in self.items(step.paper):
                    raise ValueError(f"{step.page}: items.yml has no {item!r} in {step.paper!r}")
                self._by_item[step.paper, item].append(step)

    def results(self, paper: str) -> list[str]:
        if paper == "book":
            return [item for owner, item in self._by_item if owner == "book"]
        return list(PAPERS.get(paper, {}).get("results", []))

    def items(self, paper: str) -> list[str]:
        return self.results(paper) + (equations(paper) if paper in PAPERS else [])

    def on(self, paper: str, item: str) -> list[Step]:
        """Return the steps recorded for this very item."""
        return self._by_item.get((paper, item), [])

    def kinds(self, paper: str, item: str) -> set[str]:
        return {step.evidence for step in self.on(paper, item)}

    def derivations(self, paper: str, item: str) -> list[Step]:
        """Return the conclusions of a result: one for each of its parts."""
        return [s for s in self.on(paper, item) if s.evidence == "derived" and s.items[0] == item]

    def is_derived(self, paper: str, item: str) -> bool:
        """Return whether a result is derived end to end, with no gap under any part of it."""
        parts = self.derivations(paper, item)
        return bool(parts) and not any(part.below("argued") for part in parts)

    def is_fact(self, paper: str, item: str) -> bool:
        """Return whether an equation is itself a fact of a chain, with no gap under it."""
        facts = [step for step in self.on(paper, item) if "rests_on" in step.chain]
        return any(step.evidence in MACHINE and not step.below("argued") for step in facts)

    def place(self, kind: str, name: str, user: Step) -> Step | None:
        """Return the step that shows something on which `user` rests; None for a textbook fact."""
        own = [step for step in self.steps if step.page == user.page]
        match kind:
            case "argued":
                found = [step for step in own + self.steps if step.chain.get("gap") == name]
            case "result":
                found = [s for s in self.steps if s.evidence == "derived" and s.name == name]
            case "step":
                found = [step for step in own[::-1] if step.chain and step.name == name]
            case "textbook":
                return None
            case _:
                found = [step for step in own if step.chain.get("premise") == name]
        # A conclusion lists all its premises, so it stands in for any that no step shows.
        return next(iter(found), user)

    def rests_on(self, step: Step) -> list[dict[str, str]]:
        """List the assumptions, textbook facts and gaps under a conclusion."""
        kinds = {"definition": "assumption"} | {k: k for k in ("assumption", "textbook", "argued")}
        return [
            {"kind": kinds[kind], "name": name, "page": self.address(kind, name, step)}
            for kind, name in step.chain["rests_on"]
            if kind in kinds
        ]

    def address(self, kind: str, name: str, user: Step) -> str:
        place = self.place(kind, name, user)
        return place.address if place else f"{RULES_PAGE}.html#{label('textbook', name)}"

    def require_stored_results(self) -> None:
        """Stop if a chapter used a stored result that is not what the book derives."""
        derived = {s.name: s.chain["result"] for s in self.steps if s.evidence == "derived"}
        for name in {name for step in self.steps for name in step.below("result")} & set(derived):
            path = results.path_of(name)
            if not path.exists() or path.read_text(encoding="utf-8") != derived[name]:
                raise ValueError(f"the stored {name} is not what its chapter derives: refresh that")

    def to_json(self) -> str:
        records = [
            {
                "paper": step.paper,
                "item": item,
                "evidence": step.evidence,
                "page": step.address,
                "says": step.says,
                "claim": step.claim,
                "detail": step.detail,
                "erratum": step.erratum,
                **({"fault": step.fault} if step.fault else {}),
                **({"rests_on": self.rests_on(step)} if step.evidence == "derived" else {}),
            }
            for step in self.steps
            for item in step.items
        ]
        return json.dumps(records, indent=1)
