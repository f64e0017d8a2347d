"""The ledger as MyST Markdown: a step's box, a result's evidence, the tables and the errata."""

from collections import Counter

from fastrates.page import markdown_table
from ledger import EVIDENCE, MACHINE, PAPERS, Ledger, Step, equations


def badge(evidence: str, count: int | None = None) -> str:
    return f"{{evidence}}`{evidence if count is None else f'{count} {evidence}'}`"


def badges(counts: Counter[str]) -> str:
    return " ".join(
        badge(kind, counts[kind]) for kind in [*EVIDENCE, "not covered"] if counts[kind]
    )


def step_box(step: Step, *, anchored: bool = True) -> str:
    blocks = [
        f"{badge(step.evidence)} **{', '.join(step.items)}** · {step.says}",
        step.claim and f"$$\n{step.claim}\n$$",
        step.detail and f":::{{container}} step-detail\n{step.detail}\n:::",
        step.erratum and f"**Erratum.** {step.erratum}",
    ]
    name = f":name: {step.anchor}\n" if anchored else ""
    body = "\n\n".join(filter(None, blocks))
    return f"::::{{container}} step step-{step.evidence}\n{name}\n{body}\n::::"


def result_evidence(ledger: Ledger, paper: str, item: str) -> str:
    mix = badges(ledger.mix(paper, item))
    return f":::{{container}} step-detail\n[Evidence](#ledger-{paper}): {mix}\n:::"


def summary(ledger: Ledger) -> str:
    """Count the steps of each part by their evidence."""
    titles = {name: paper["title"] for name, paper in PAPERS.items()} | {"book": "Our own results"}
    rows = [
        [
            f"[{title}](#ledger-{paper})",
            badges(Counter(step.evidence for step in ledger.steps if step.paper == paper)),
        ]
        for paper, title in titles.items()
    ]
    return markdown_table(["Part", "Steps, by evidence"], rows)


def coverage(ledger: Ledger) -> str:
    """Count each paper's numbered equations by the strongest evidence they carry."""
    classes = {
        "with a proved step": {"proved"},
        "otherwise checked by machine": MACHINE,
        "definitions": {"definition"},
        "cited or argued only": set(EVIDENCE),
    }

    def strongest(paper: str, item: str) -> str:
        kinds = ledger.kinds(paper, item)
        return next((name for name, members in classes.items() if kinds & members), "not covered")

    counts = [Counter(strongest(paper, item) for item in equations(paper)) for paper in PAPERS]
    rows = [[name, *(count[name] for count in counts)] for name in [*classes, "not covered"]]
    total = ["**all**", *(count.total() for count in counts)]
    titles = [paper["title"] for paper in PAPERS.values()]
    return markdown_table(["Numbered equations", *titles], [*rows, total])


def _links(steps: list[Step]) -> str:
    links = [f"[{badge(step.evidence)}](#{step.anchor})" for step in steps]
    return " ".join(links) or badge("not covered")


def _sized(widths: str, header: list[str], rows: list[list[str]]) -> str:
    """Write a table with fixed columns, without which a long one does not wrap in the PDF."""
    return f":::{{table}}\n:widths: {widths}\n\n{markdown_table(header, rows)}\n:::\n\n"


def tables(ledger: Ledger, paper: str) -> str:
    """List a paper's results and equations, with a link to each of their steps."""
    if paper == "book":
        own = [[item, _links(ledger.on(paper, item))] for item in ledger.results(paper)]
        return _sized("1 2", ["Result", "Its steps"], own)
    results = [
        [
            f"**{item}**, {entry['about']}",
            _links(ledger.on(paper, item)),
            badges(ledger.mix(paper, item)) if "uses" in entry else "",
        ]
        for item, entry in PAPERS[paper]["results"].items()
    ]
    numbered = [[item, _links(ledger.on(paper, item))] for item in equations(paper)]
    header = ["Result", "Its own steps", "With all that it rests on"]
    return _sized("3 4 3", header, results) + _sized("1 5", ["Equation", "Its steps"], numbered)


def errata(ledger: Ledger, paper: str) -> str:
    """Repeat each step that carries an erratum, in reading order, under its chapter's title."""
    blocks, page = [], None
    for step in ledger.steps:
        if step.paper == paper and step.erratum:
            if step.page != page:
                page = step.page
                blocks.append(f"**In {{doc}}`/{page}`**")
            link = f"\n\n[See this step in its chapter](#{step.anchor})\n::::"
            blocks.append(step_box(step, anchored=False).removesuffix("\n::::") + link)
    return "\n\n".join(blocks)
