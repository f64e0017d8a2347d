"""The ledger: the steps that ran, set against everything the papers number."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml
from nbformat import NotebookNode

from execution import code_cells

EVIDENCE = ["proved", "tested", "refuted", "cited", "argued", "definition"]
MACHINE = {"proved", "tested", "refuted"}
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

    def support(self, paper: str, item: str) -> list[str]:
        """Return the item, and everything that its proof rests on."""
        uses = PAPERS.get(paper, {}).get("results", {}).get(item, {}).get("uses", [])
        below = (deeper for used in expand(uses) for deeper in self.support(paper, used))
        return list(dict.fromkeys([item, *below]))

    def mix(self, paper: str, item: str) -> Counter[str]:
        """Count the steps of each kind under a result, and its items that have none."""
        support = self.support(paper, item)
        steps = {step.anchor: step.evidence for name in support for step in self.on(paper, name)}
        missing = ["not covered" for name in support if not self.on(paper, name)]
        return Counter([*steps.values(), *missing])

    def to_json(self) -> str:
        records = [
            {
                "paper": step.paper,
                "item": item,
                "evidence": step.evidence,
                "page": f"{step.page}.html#{step.anchor}",
                "says": step.says,
                "claim": step.claim,
                "detail": step.detail,
                "erratum": step.erratum,
            }
            for step in self.steps
            for item in step.items
        ]
        return json.dumps(records, indent=1)
