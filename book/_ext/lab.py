"""Copy the built site's notebooks into ``lab/``, the reader's own folder, sparing every edit."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

import execution
from downloads import BUNDLE, FOLDER, WHEEL

WELCOME = (
    "This is your own copy, in the folder `lab`. Change any parameter, and choose *Run All Cells*. "
    "A rebuild keeps your edits; delete the file and run `make lab` to start afresh."
)


def update(built: Path, lab: Path) -> list[str]:
    """Bring `lab` up to date, and name the edited notebooks that the book has since changed."""
    behind = []
    for source in sorted(built.rglob("*")):
        target = lab / source.relative_to(built)
        if source.suffix == ".ipynb":
            behind += [] if _refreshed(execution.read(source), target) else [target.name]
        elif source.is_file() and source.name not in (BUNDLE, WHEEL) and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    return behind


def _refreshed(notebook: NotebookNode, target: Path) -> bool:
    if notebook.cells[0].id == "install":
        notebook.cells[0].source = WELCOME
    stamp = {"edition": _digest(notebook.cells), "cells": _digest(_typed(notebook))}
    if target.exists():
        try:
            own = execution.read(target)
            written, typed = own.metadata.fastrates, _typed(own)
        except (AttributeError, KeyError, TypeError, ValueError):
            return False
        if written.get("edition") == stamp["edition"]:
            return True
        if written.get("cells") != _digest(typed):
            return False
    notebook.metadata.fastrates = stamp
    execution.write_whole(target, nbformat.writes(notebook))
    return True


def _typed(notebook: NotebookNode) -> list[tuple[str, str]]:
    """Return what a reader can type. Running a notebook, or folding its cells, is no edit."""
    return [(cell.cell_type, cell.source) for cell in notebook.cells if cell.source]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


if __name__ == "__main__":
    for name in update(execution.ROOT / "_build" / "html" / FOLDER, execution.ROOT / "lab"):
        print(f"lab/{name} has your edits, and is kept. Rename it to get the book's newer version.")
