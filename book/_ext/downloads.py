"""What the site carries besides its pages: the readers' notebooks, the data and the wheel."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config

import execution
import readers
from execution import CACHE, DATA, ROOT

FOLDER = "notebooks"
BUNDLE = "fastrates-notebooks.zip"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
WHEEL = f"fastrates-{VERSION}-py3-none-any.whl"
FETCH = "put the library's wheel, from the download menu of any page of the book, beside it. Then "


def wheel() -> Path:
    """Return the library's wheel, building it if the library has changed."""
    project = [ROOT / "pyproject.toml", ROOT / "README.md"]

    def build() -> None:
        # In a copy, since setuptools leaves files behind and packs the stale ones next time.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(execution.LIBRARY / "fastrates", Path(folder, "lib", "fastrates"))
            for path in project:
                shutil.copy(path, folder)
            script = "import sys, setuptools.build_meta as meta; meta.build_wheel(sys.argv[1])"
            command = [sys.executable, "-c", script, str(CACHE / "wheel")]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"the wheel did not build:\n{result.stderr}")

    execution.remembered("wheel/built", [path.read_bytes() for path in project], build)
    return CACHE / "wheel" / WHEEL


def write(site: Path, chapters: Mapping[str, NotebookNode | None], repository: str) -> None:
    """Fill the folder of notebooks. `chapters` maps every page to its run, if it has code."""
    folder = site / FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(DATA, folder / "data")
    shutil.copy(wheel(), folder)
    shelf = readers.Shelf(site, list(chapters))
    for page, chapter in chapters.items():
        notebook = shelf.notebook(page, chapter)
        if chapter:
            _say_how_to_run(notebook, repository)
        nbformat.write(notebook, folder / readers.file_name(page))
    for name, path in shelf.enclosures.items():
        if not path.is_relative_to(folder) and path.is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / name)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    with zipfile.ZipFile(folder / BUNDLE, "w", zipfile.ZIP_DEFLATED) as bundle:
        for path in files:
            bundle.write(path, Path(BUNDLE).stem / path.relative_to(folder))


def _say_how_to_run(notebook: NotebookNode, repository: str) -> None:
    siblings = " Its links to other chapters open the notebooks of those names in this folder."
    source = f" The source is in [the book's repository]({repository})." if repository else ""
    text = (
        f"To run this notebook, with Python 3.11 or later, {FETCH}run this once in a new cell:\n\n"
        f"```\n%pip install {WHEEL} pandas\n```\n\n"
        f"Change any parameter, and choose *Run All Cells*.{siblings}{source}"
    )
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(text, id="install"))
    online = {FETCH: "", siblings: "", f"install {WHEEL}": f"install {{site}}{FOLDER}/{WHEEL}"}
    notebook.metadata.fastrates.online.update(online)


def offer(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Make a page's download menu offer its reader's notebook, in place of its source."""
    offers = [
        (readers.file_name(page), "Notebook", "This page as a notebook", "code", "notebook"),
        (BUNDLE, "All", "Every notebook, with the data and the library", "file-zipper", "bundle"),
        (WHEEL, "Library", "The library's wheel, for pip", "box", "wheel"),
    ]
    for menu in context.get("header_buttons", []):
        if menu.get("label") == "download-buttons":
            menu["buttons"][:-1] = [
                {
                    "type": "link",
                    "url": context["pathto"](f"{FOLDER}/{name}", 1),
                    "text": f"{text} ({Path(name).suffix})",
                    "tooltip": tooltip,
                    "icon": f"fas fa-{icon}",
                    "label": f"download-{label}-button",
                }
                for name, text, tooltip, icon, label in offers
            ]


def link_repository(app: Sphinx, config: Config) -> None:
    """Show the repository that ``_config.yml`` names, or else the one that GitHub is building."""
    options = config.html_theme_options
    if not options["repository_url"] and (name := os.environ.get("GITHUB_REPOSITORY")):
        server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
        options.update(repository_url=f"{server}/{name}", repository_provider="github")
    options["use_repository_button"] = bool(options["repository_url"])
