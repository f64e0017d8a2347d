"""The ledger as MyST Markdown: a step's box, a result's evidence, the tables and the errata."""

import json
from collections import Counter
from html import escape

import dependencies
from fastrates.page import markdown_table
from ledger import EVIDENCE, MACHINE, PAPERS, Ledger, Step, equations, label, theorems

# A badge takes its colour from its last word.
WITH_GAPS, DEDUCTION = "chained, partly argued", "deduction refuted"


def badge(evidence: str, count: int | None = None) -> str:
    return f"{{evidence}}`{evidence if count is None else f'{count} {evidence}'}`"


def standing(step: Step) -> str:
    """Name a step's evidence, telling a false statement from a true one that is badly deduced."""
    if step.evidence == "derived" and step.below("argued"):
        return WITH_GAPS
    return DEDUCTION if step.fault == "deduction" else step.evidence


def badges(counts: Counter[str]) -> str:
    kinds = [*EVIDENCE, WITH_GAPS, DEDUCTION]
    return " ".join(badge(kind, counts[kind]) for kind in kinds if counts[kind])


def _detail(text: str) -> str:
    return text and f":::{{container}} step-detail\n{text}\n:::"


def _box(step: Step, blocks: list[str], name: str = "") -> str:
    body = "\n\n".join(filter(None, blocks))
    options = name and f":name: {name}\n"
    return f"::::{{container}} step step-{standing(step).split()[-1]}\n{options}\n{body}\n::::"


def _heading(step: Step) -> str:
    items = [step.name.removeprefix(f"{step.paper} "), *step.items[1:]]
    return f"{badge(standing(step))} **{', '.join(items)}**"


def step_box(step: Step, *, html: bool = False) -> str:
    source = escape(json.dumps(step.source)) if html and step.source else ""
    premises = "\n".join(f"- *{name}:* {text}" for _, name, text in step.chain.get("premises", []))
    blocks = [
        f"{_heading(step)} · {step.says}",
        step.claim and f"$$\n{step.claim}\n$$",
        _detail(step.detail),
        premises and f":::{{dropdown}} Its assumptions and definitions, in full\n{premises}\n:::",
        step.erratum and f"**Erratum.** {step.erratum}",
        source and f'<div class="try-it" data-source="{source}"></div>',
    ]
    return _box(step, blocks, step.anchor)


def result_evidence(ledger: Ledger, paper: str, item: str, html: bool) -> str:
    """Say how far a result is derived, and link to what it rests on."""
    parts = ledger.derivations(paper, item)
    row = f"[Evidence](#{row_label(paper, item)})"
    if not parts:
        return _detail(f"{row}: {badges(Counter(map(standing, ledger.on(paper, item))))}")
    lines = [f"{row}: {_links(parts)}"]
    titles = {"assumption": "Assumes", "result": "Uses", "textbook": "Textbook", "argued": "Gaps"}
    for kind, title in titles.items():
        links = {
            name: _link(ledger, kind, name, step) for step in parts for name in step.below(kind)
        }
        lines += [f"**{title}:** {', '.join(links.values())}."] * bool(links)
    graph = dependencies.graph(ledger, parts) if html else ""
    return "\n\n".join([_detail(" ".join(lines)), graph])


def _link(ledger: Ledger, kind: str, name: str, user: Step) -> str:
    place = ledger.place(kind, name, user)
    return f"[{dependencies.title(name, user)}](#{place.anchor if place else label(kind, name)})"


def row_label(paper: str, item: str) -> str:
    return f"row-{label(paper, item)}"


def summary(ledger: Ledger) -> str:
    """Count the steps of each part by their evidence."""
    titles = {name: paper["title"] for name, paper in PAPERS.items()} | {"book": "Our own results"}
    rows = [
        [
            f"[{title}](#ledger-{paper})",
            badges(Counter(standing(step) for step in ledger.steps if step.paper == paper)),
        ]
        for paper, title in titles.items()
    ]
    return markdown_table(["Part", "Steps, by evidence"], rows)


def coverage(ledger: Ledger) -> str:
    """Count each paper's results, and its numbered equations, by their strongest evidence."""

    def of_result(paper: str, item: str) -> str:
        if ledger.is_derived(paper, item):
            return "derived end to end"
        return "chained, with named gaps" if ledger.derivations(paper, item) else "not chained"

    def of_equation(paper: str, item: str) -> str:
        if ledger.is_fact(paper, item):
            return "themselves facts of a chain"
        classes = {"definitions": {"definition"}, "otherwise checked by machine": MACHINE}
        kinds = ledger.kinds(paper, item)
        return next(
            (name for name, kind in classes.items() if kinds & kind), "cited or argued only"
        )

    titles = [paper["title"] for paper in PAPERS.values()]
    tables = []
    for heading, items, classify in [
        ("Results", theorems, of_result),
        ("Numbered equations", equations, of_equation),
    ]:
        counts = [Counter(classify(paper, item) for item in items(paper)) for paper in PAPERS]
        names = [name for name, _ in sum(counts, Counter()).most_common()]
        rows = [[name, *(count[name] for count in counts)] for name in names]
        total = ["**all**", *(count.total() for count in counts)]
        tables.append(markdown_table([heading, *titles], [*rows, total]))
    return "\n\n".join(tables)


def _links(steps: list[Step]) -> str:
    links = [f"[{badge(standing(step))}](#{step.anchor})" for step in steps]
    return " ".join(links) or badge("not covered")


def _sized(widths: str, header: list[str], rows: list[list[str]]) -> str:
    """Write a table with fixed columns, without which a long one does not wrap in the PDF."""
    return f":::{{table}}\n:widths: {widths}\n\n{markdown_table(header, rows)}\n:::\n\n"


def tables(ledger: Ledger, paper: str) -> str:
    """List a paper's results and equations, with a link to each of their steps and errata."""

    def row(item: str, about: str = "") -> list[str]:
        steps = ledger.on(paper, item)
        errata = [f"[erratum](#erratum-{step.anchor})" for step in steps if step.erratum]
        name = f"[**{item}**]{{#{row_label(paper, item)}}}{about and f', {about}'}"
        return [name, " ".join([_links(steps), *errata * (paper in PAPERS)])]

    if paper == "book":
        return _sized("1 2", ["Result", "Its steps"], [row(item) for item in ledger.results(paper)])
    results = [row(item, entry["about"]) for item, entry in PAPERS[paper]["results"].items()]
    numbered = [row(item) for item in equations(paper)]
    return _sized("1 2", ["Result", "Its steps"], results) + _sized(
        "1 5", ["Equation", "Its steps"], numbered
    )


def errata(ledger: Ledger, paper: str) -> str:
    """List the errata in reading order, each with its correction first and then its evidence."""
    blocks, page = [], None
    for step in ledger.steps:
        if step.paper == paper and step.erratum:
            if step.page != page:
                page = step.page
                blocks.append(f"**In {{doc}}`/{page}`**")
            shown = [
                f"**{', '.join(step.items)}.** {step.erratum}",
                _detail(f"{_links([step])} {step.says}"),
            ]
            if step.evidence == "refuted":
                shown += [f"$$\n{step.claim}\n$$", _detail(step.detail)]
            blocks.append(_box(step, shown, f"erratum-{step.anchor}"))
    return "\n\n".join(blocks)
