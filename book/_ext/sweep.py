"""Use a chapter as a reader does: rerun each cell, then change each parameter and run on."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

import conventions
import execution
from execution import NotebookFailed, marks

Outputs = list[NotebookNode]


def failures(
    path: Path, only: Sequence[str] | None = None, figures: Path | None = None
) -> list[str]:
    """Sweep one chapter, print what each change did, and return what went wrong."""
    notebook = execution.read(path)
    if not conventions.parameters(notebook):
        print(f"{path.name}: has no parameter cell", flush=True)
        return []
    with execution.kernel(path, strict=False) as execute:

        def run(source: str) -> Outputs:
            execute(cell := nbformat.v4.new_code_cell(source))
            return cell.outputs

        try:
            first = [run(cell.source) for cell in execution.code_cells(notebook)]
        except NotebookFailed as error:
            return [str(error)]
        found = [
            *(f"with no change, a note: {note}" for note in _notes(first)),
            *([] if only else dict.fromkeys(_unrepeatable(notebook, first, run))),
            *_broken_by_changes(path, notebook, first, run, only, figures),
        ]
    return [f"{path.name}: {failure}" for failure in conventions.faults(notebook) + found]


def _unrepeatable(
    notebook: NotebookNode, first: list[Outputs], run: Callable[[str], Outputs]
) -> Iterator[str]:
    # Backwards, so that no cell finds its inputs freshly remade by the one before. A cell that
    # shows nothing may still have computed something else, which a second pass then reveals.
    cells = list(zip(execution.code_cells(notebook), first, strict=True))[::-1]
    # Making a Proof starts it afresh, so such a cell is run again with those that follow it.
    steps = [pair for pair in cells if "Proof(" not in pair[0].source]
    onward = dropwhile(lambda pair: "Proof(" not in pair[0].source, cells[::-1])
    for cell, outputs in [*steps, *(pair for pair in steps if pair[1]), *onward]:
        try:
            if _shown(run(cell.source)) != _shown(outputs):
                yield f"{conventions.title(cell)} shows something else when it runs again"
        except NotebookFailed as error:
            yield f"{conventions.title(cell)} fails when it runs again: ...{str(error)[-700:]}"


def _broken_by_changes(
    path: Path,
    notebook: NotebookNode,
    first: list[Outputs],
    run: Callable[[str], Outputs],
    only: Sequence[str] | None,
    figures: Path | None,
) -> Iterator[str]:
    sources = [cell.source for cell in execution.code_cells(notebook)]
    # From the last parameter to the first, so the cells above a change still hold their first run.
    for parameter in reversed(conventions.parameters(notebook)):
        own, *later = sources[parameter.cell :]
        before = first[parameter.cell :]
        for value in parameter.others if only is None or parameter.name in only else []:
            change = f"{parameter.name} = {value}"
            try:
                after = [run(source) for source in [parameter.changed(own, value), *later]]
            except NotebookFailed as error:
                yield f"{change} stops the run: ...{str(error)[-1200:]}"
                continue
            if list(map(_shown, after)) == list(map(_shown, before)):
                yield f"{change} changes nothing that a reader sees"
            report = [f"{path.name}: {change} runs to the end", *_notes(after)]
            print(*report, sep="\n    ", flush=True)
            if figures:
                fresh = [image for image in _images(after) if image not in _images(before)]
                _save(fresh, figures, f"{path.stem} {change}")


def _shown(outputs: Outputs) -> list[Any]:
    return [output.get("data") or output.get("text") for output in outputs]


def _notes(cells: list[Outputs]) -> list[str]:
    return [out.data["text/plain"] for outputs in cells for out in outputs if "note" in marks(out)]


def _images(cells: list[Outputs]) -> list[str]:
    return [out.data["image/png"] for outputs in cells for out in outputs if "figure" in marks(out)]


def _save(images: list[str], folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w.]+", "-", name)
    for number, image in enumerate(images, start=1):
        (folder / f"{stem}-figure-{number}.png").write_bytes(base64.b64decode(image))
