"""Turn a source page and its fresh outputs into what Sphinx reads."""

import base64
import hashlib
import json
import re

from nbformat import NotebookNode

import explorers
import ledger_pages
import rules_page
from execution import CACHE, LANGUAGE, ROOT, code_cells, marks
from ledger import PAPERS, Ledger, label, steps_of

RESULT_BOX = re.compile(
    r"^(:{3,})\{admonition\}([^\n]*\n(?::[^\n]*\n)*?:name: (\S+)\n.*?)^\1$", re.M | re.S
)
GENERATED = re.compile(r"^% (\w+): ([\w-]+)$", re.M)
FOLDED = {"code_prompt_show": "code", "code_prompt_hide": "hide code"}
FOLDED_CHECKS = {"code_prompt_show": "code and checks", "code_prompt_hide": "hide code and checks"}


def compose_prose(text: str, ledger: Ledger, html: bool) -> str:
    """Add the evidence to each result's box, and fill in lines such as ``% errata: trade``."""
    results = {
        label(paper, item): (paper, item)
        for paper in [*PAPERS, "book"]
        for item in ledger.results(paper)
    }

    def with_evidence(box: re.Match[str]) -> str:
        fence, body, name = box.groups()
        if ":class: result" not in body:
            return box[0]
        if name not in results:
            raise ValueError(f"the result box {name!r} names no item of the ledger")
        evidence = ledger_pages.result_evidence(ledger, *results[name], html)
        return f"{fence}:{{admonition}}{body}\n{evidence}\n{fence}:"

    def generated(line: re.Match[str]) -> str:
        match line.groups():
            case "ledger", "summary":
                return ledger_pages.summary(ledger)
            case "ledger", "coverage":
                return ledger_pages.coverage(ledger)
            case "ledger", paper:
                return ledger_pages.tables(ledger, paper)
            case "rules", kind:
                return rules_page.listing(kind, ledger)
            case "errata", paper:
                return ledger_pages.errata(ledger, paper)
            case "explorer", name:
                return explorers.markup(name) if html else ""
        raise ValueError(f"nothing is generated for the line {line[0]!r}")

    return GENERATED.sub(generated, RESULT_BOX.sub(with_evidence, text))


def compose_notebook(page: str, notebook: NotebookNode, ledger: Ledger, html: bool) -> str:
    """Rewrite steps and figures as MyST, so that they get anchors, captions and a printed form."""
    for output, step in steps_of(page, notebook):
        output.data = {"text/markdown": ledger_pages.step_box(step, html=html)}
    # A run leaves these marks and remembered outputs do not, which would look like a change.
    notebook.metadata["language_info"] = LANGUAGE
    for cell in code_cells(notebook):
        cell.execution_count = None
        cell.outputs = [_as_figure(out) for out in cell.outputs if "lab_only" not in marks(out)]
        tags = cell.metadata.get("tags", [])
        cell.metadata = {"tags": tags, "mystnb": FOLDED_CHECKS if "hide-cell" in tags else FOLDED}
        if not html:
            cell.metadata["tags"] = [re.sub("hide-(input|cell)", "remove-input", t) for t in tags]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = compose_prose(cell.source, ledger, html)
    return json.dumps(notebook, sort_keys=True)


def _as_figure(output: NotebookNode) -> NotebookNode:
    if figure := marks(output).get("figure"):
        image = base64.b64decode(output.data["image/png"])
        path = CACHE / "figures" / f"{hashlib.sha256(image).hexdigest()[:16]}.png"
        if not path.exists() or path.read_bytes() != image:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(image)
        options = {"alt": " ".join(figure["alt"].split()), "figclass": "plot"}
        if (width := output.metadata["image/png"]["width"]) < 700:
            options["width"] = f"{width / 7.6:.0f}%"
        header = "".join(f":{key}: {json.dumps(value)}\n" for key, value in options.items())
        caption = " ".join(figure["caption"].split())
        source = path.relative_to(ROOT).as_posix()
        output.data = {"text/markdown": f":::{{figure}} /{source}\n{header}\n{caption}\n:::"}
    return output
