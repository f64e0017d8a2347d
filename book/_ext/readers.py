"""A reader's notebook: the prose of the built page, around the chapter's own cells and outputs."""

import base64
import copy
import io
import posixpath
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
from nbformat import NotebookNode

import execution
import portable
from execution import DATA, METADATA

DATA_FILE = re.compile(r"(?:\.\./)*data/([\w.-]+\.csv)")
QUOTE = re.compile(r"\{glue:text\}`([\w-]+)`")
UNPACK = """# Write the chapter's data, with their credits and licences, to the folder "data".
import base64
import io
import os
import zipfile

with zipfile.ZipFile(io.BytesIO(base64.b64decode({packed!r}))) as archive:
    archive.extractall(members=[name for name in archive.namelist() if not os.path.exists(name)])"""


def file_name(page: str) -> str:
    """Name a page's notebook. They all share one folder, so that downloads find each other."""
    return f"{posixpath.basename(page)}.ipynb"


class Shelf:
    """The built pages, and the notebooks made from them."""

    def __init__(self, site: Path, pages: list[str]) -> None:
        if len(set(map(file_name, pages))) < len(pages):
            raise ValueError("two pages have the same file name, and so would their notebooks")
        self.site = site
        self.blocks = {page: portable.blocks(site / f"{page}.html") for page in pages}
        #: The files of the site, other than pages, to which a notebook links.
        self.enclosures: dict[str, Path] = {}

    def notebook(self, page: str, chapter: NotebookNode | None) -> NotebookNode:
        """Return the notebook of `page`; `chapter` is its source with outputs, if it has code.

        The metadata lists what ``download.js`` rewrites once it knows the site's address.
        """
        online = {portable.WEB_PAGE: f"[{portable.WEB_PAGE}]({{site}}{page}.html)"}

        def relink(href: str) -> str:
            url = urlsplit(href)
            if url.scheme:
                return href
            path = posixpath.normpath(posixpath.join(posixpath.dirname(page), url.path))
            path = path if url.path else f"{page}.html"
            target = self._target(path, unquote(url.fragment))
            if path != f"{page}.html":
                online[f"]({target})"] = f"]({{site}}{url._replace(path=path).geturl()})"
            return target

        writer = portable.Writer(self.site / f"{page}.html", relink)
        code = iter(_code(chapter) if chapter else [])
        cells = []
        for index, block in enumerate(self.blocks[page]):
            cell = (
                next(code) if block.is_code else nbformat.v4.new_markdown_cell(writer.write(block))
            )
            cell.id = f"cell-{index}"
            cells.append(cell)
        if chapter and (unpack := _data_cell(chapter)):
            cells.insert([cell.cell_type for cell in cells].index("code"), unpack)
        metadata = copy.deepcopy(METADATA) | {"fastrates": {"online": online}}
        return nbformat.v4.new_notebook(cells=cells, metadata=metadata)

    def _target(self, path: str, anchor: str) -> str:
        if (page := path.removesuffix(".html")) not in self.blocks:
            self.enclosures[name := path.removeprefix("notebooks/")] = self.site / path
            return name
        holders = (i for i, block in enumerate(self.blocks[page]) if anchor in block.anchors)
        return file_name(page) + next((f"#cell-id=cell-{i}" for i in holders), "")


def _code(chapter: NotebookNode) -> list[NotebookNode]:
    cells = copy.deepcopy(execution.code_cells(chapter))
    entries = "".join(f"        {key!r}: {pair!r},\n" for key, pair in _quoted(chapter).items())
    invitation = f"page.invite_changes(\n    quoted={{\n{entries}    }}\n)"
    for cell in cells:
        tags = cell.metadata.get("tags", [])
        cell.source = DATA_FILE.sub(r"data/\1", cell.source)
        cell.source = cell.source.replace("page.invite_changes()", invitation)
        cell.outputs = [output for output in cell.outputs if not _is_quote(output)]
        cell.execution_count, cell.metadata = None, {"tags": tags}
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = None
        if "hide-input" in tags:
            cell.metadata.jupyter = {"source_hidden": True}
        if "hide-cell" in tags:
            # A folded cell shows its first line, which must not give the solution away.
            cell.source = f"# Code and checks\n{cell.source}"
            cell.metadata.jupyter = {"source_hidden": True, "outputs_hidden": bool(cell.outputs)}
            cell.metadata.collapsed = bool(cell.outputs)
    return cells


def _is_quote(output: NotebookNode) -> bool:
    return "scrapbook" in output.get("metadata", {}) or "quotes" in execution.marks(output)


def _quoted(chapter: NotebookNode) -> dict[str, tuple[str, str]]:
    """Map each quoted number's name to its value, and to the first sentence that quotes it."""
    values: dict[str, str] = {}
    for cell in execution.code_cells(chapter):
        for output in cell.outputs:
            values |= execution.marks(output).get("quotes", {})
    prose = "\n".join(cell.source for cell in chapter.cells if cell.cell_type == "markdown")
    quoted: dict[str, tuple[str, str]] = {}
    for sentence in re.split(r"(?<=[.?!])\s+(?=[A-Z*])|\n", prose):
        for name in QUOTE.findall(sentence):
            quoted.setdefault(name, (values.get(name, ""), _filled(sentence, values, name)))
    return quoted


def _filled(sentence: str, values: Mapping[str, str], stressed: str) -> str:
    def fill(role: re.Match[str]) -> str:
        return ("**{}**" if role[1] == stressed else "{}").format(values.get(role[1], ""))

    unlinked = re.sub(r"\[([^]]+)\]\(#[^)]+\)", r"\1", QUOTE.sub(fill, sentence))
    return re.sub(r"\{[\w:]+\}`([^`<]+?)(?: <[^`]+>)?`", r"\1", unlinked).removeprefix("- ")


def _data_cell(chapter: NotebookNode) -> NotebookNode | None:
    """Return a folded cell that holds the data files which the chapter reads."""
    code = "\n".join(cell.source for cell in execution.code_cells(chapter))
    if not (tables := {DATA / name for name in DATA_FILE.findall(code)}):
        return None
    credits = {path for path in DATA.iterdir() if path.suffix in (".md", ".LICENSE")}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(tables | credits):
            # A bare ZipInfo has a fixed date, so the same data give the same cell.
            archive.writestr(
                zipfile.ZipInfo(f"data/{path.name}"), path.read_bytes(), zipfile.ZIP_DEFLATED
            )
    source = UNPACK.format(packed=base64.b64encode(packed.getvalue()).decode())
    return nbformat.v4.new_code_cell(
        source, id="data", metadata={"jupyter": {"source_hidden": True}}
    )
