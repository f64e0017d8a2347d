"""The Sphinx extension: run the chapters, build the ledger, and reread the pages that changed."""

import copy
import hashlib
from pathlib import Path
from typing import Any

from docutils import nodes
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import SphinxRole

import downloads
import execution
from composition import compose_notebook, compose_prose
from ledger import Ledger, steps_of


class EvidenceBadge(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        kind = self.text.split()[-1]
        return [nodes.strong(self.text, self.text, classes=["evidence", f"is-{kind}"])], []


class Pages:
    """The text of every page as this build composed it."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}
        self.runs: dict[str, NotebookNode | None] = {}
        self.ledger = Ledger([])

    def compose(self, app: Sphinx, env: BuildEnvironment, *_: Any) -> list[str]:
        """Compose every page, and name those that differ from what Sphinx last read."""
        names = [name for name in execution.page_names() if name in env.found_docs]
        paths = {name: Path(env.doc2path(name)) for name in names}
        chapters = {name: path for name, path in paths.items() if path.suffix == ".ipynb"}
        notebooks = dict(zip(chapters, execution.executed_together(chapters.values()), strict=True))
        self.ledger = Ledger(
            step for name, notebook in notebooks.items() for _, step in steps_of(name, notebook)
        )
        self.runs = {name: copy.deepcopy(notebooks.get(name)) for name in names}
        self.ledger.require_stored_results()
        html = app.builder.format == "html"
        self.sources = {
            name: compose_notebook(name, notebooks[name], self.ledger, html)
            if name in notebooks
            else compose_prose(path.read_text(encoding="utf-8"), self.ledger, html)
            for name, path in paths.items()
        }
        return [name for name in names if env.metadata[name].get("composed") != self._digest(name)]

    def supply(self, app: Sphinx, name: str, source: list[str]) -> None:
        if name in self.sources:
            source[0] = self.sources[name]
            app.env.metadata[name]["composed"] = self._digest(name)

    def write_files(self, app: Sphinx, error: Exception | None) -> None:
        if not error and app.builder.format == "html":
            execution.write_whole(Path(app.outdir) / "ledger.json", self.ledger.to_json())
            repository = app.config.html_theme_options["repository_url"]
            downloads.write(Path(app.outdir), self.runs, repository)

    def _digest(self, name: str) -> str:
        return hashlib.sha256(self.sources[name].encode()).hexdigest()


def drop_thebe(app: Sphinx, name: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Jupyter Book always adds live-kernel scripts, which name another host and raise on load."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename}{s.attributes}"]


def show_formula(app: Sphinx, kind: str, name: str, value: Any, _: Any, lines: list[str]) -> None:
    """Open a formula's entry on the API page with its arguments and its expression."""
    if kind == "data" and hasattr(value, "expr"):
        from sympy import latex

        arguments = ", ".join(
            f"``{word}`` (:math:`{latex(s)}`)" for word, s in value.symbols.items()
        )
        lines[:0] = ["Called with", f"{arguments}.", "", f".. math:: {latex(value.expr)}", ""]


def use_plain_latex_class(app: Sphinx, config: Config) -> None:
    """Jupyter Book overrides this setting with a class that needs 1.4 GB of fonts."""
    config.latex_theme = "manual"
    config.latex_documents = [(*document[:4], "manual") for document in config.latex_documents]


def setup(app: Sphinx) -> dict[str, Any]:
    pages = Pages()
    app.setup_extension("sphinx.ext.autodoc")
    app.add_role("evidence", EvidenceBadge())
    app.connect("config-inited", use_plain_latex_class, priority=900)
    app.connect("config-inited", downloads.link_repository)
    app.connect("env-get-outdated", pages.compose)
    app.connect("source-read", pages.supply)
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("html-page-context", downloads.offer, priority=900)
    app.connect("autodoc-process-docstring", show_formula, priority=400)
    app.connect("build-finished", pages.write_files)
    return {"parallel_read_safe": True}
