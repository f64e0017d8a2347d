"""Maintain the chapters: refresh their outputs, or rerun them with other seeds or parameters."""

import argparse
import copy
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

import conventions
import execution
import ledger
import sweep

SEED_LINE = re.compile(r"^SEED = 0\b", re.MULTILINE)
OTHER_SEEDS = range(1, 11)


def refresh(path: Path, draft: Path | None) -> None:
    """Format and run a notebook (or its MyST `draft`), and store what nbval compares."""
    notebook = _formatted(jupytext.read(draft or path), path)
    if conventions.parameters(notebook):
        for fault in conventions.faults(notebook):
            print(f"{path.name}: {fault}")
    execution.executed(path, notebook)
    ledger.store_results(notebook)
    timed = [(_seconds(cell), cell.source) for cell in execution.code_cells(notebook)]
    if total := sum(seconds for seconds, _ in timed):
        print(f"{path.name}: {total:.1f} s; slowest cells:")
        for seconds, source in sorted(timed, reverse=True)[:3]:
            print(f"  {seconds:5.1f} s  {source.splitlines()[0][:70]}")
    execution.write_whole(path, nbformat.writes(_stored(notebook)) + "\n")


def _formatted(notebook: NotebookNode, path: Path) -> NotebookNode:
    text = nbformat.writes(_stored(notebook))
    for job in (["check", "--select", "I", "--fix-only"], ["format"]):
        command = [sys.executable, "-m", "ruff", *job, "--quiet", "--stdin-filename", str(path)]
        text = subprocess.check_output(command, input=text, encoding="utf-8")
    return nbformat.reads(text, as_version=4)


def _stored(notebook: NotebookNode) -> NotebookNode:
    """Drop whatever would differ from run to run, and the images, which the build redraws."""
    notebook.metadata, notebook.nbformat_minor = nbformat.from_dict(execution.METADATA), 5
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        cell.metadata = {key: cell.metadata[key] for key in ["tags"] if key in cell.metadata}
    for count, cell in enumerate(execution.code_cells(notebook), start=1):
        cell.execution_count = count
        for output in cell.outputs:
            output.get("data", {}).pop("image/png", None)
            if "execution_count" in output:
                output.execution_count = count
    return notebook


def _seconds(cell: NotebookNode) -> float:
    if not (times := cell.metadata.get("execution")):
        return 0
    start, end = (datetime.fromisoformat(times[f"iopub.status.{at}"]) for at in ("busy", "idle"))
    return (end - start).total_seconds()


def reseed(path: Path, workers: int) -> int:
    """Rerun a notebook under ten other seeds, and return how many runs failed."""
    notebook = execution.read(path)
    if not any(SEED_LINE.search(cell.source) for cell in execution.code_cells(notebook)):
        print(f"{path.name}: has no seed")
        return 0

    def fails(seed: int) -> bool:
        variant = copy.deepcopy(notebook)
        for cell in execution.code_cells(variant):
            cell.source = SEED_LINE.sub(f"SEED = {seed}", cell.source)
        try:
            execution.run(variant, path)
        except execution.NotebookFailed as error:
            print(f"{path.name}, seed {seed}: ...{str(error)[-700:]}", flush=True)
            return True
        return False

    with ThreadPoolExecutor(workers) as pool:
        failures = sum(pool.map(fails, OTHER_SEEDS))
    print(
        f"{path.name}: {len(OTHER_SEEDS) - failures} of {len(OTHER_SEEDS)} seeds pass", flush=True
    )
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["refresh", "seeds", "sweep"])
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: every chapter")
    parser.add_argument("--draft", type=Path, help="MyST Markdown to replace one notebook's cells")
    parser.add_argument("--only", nargs="*", help="sweep just these parameters; none: just rerun")
    parser.add_argument("--figures", type=Path, help="a folder for the figures that a sweep alters")
    arguments = parser.parse_args()
    if arguments.draft and len(arguments.notebooks) != 1:
        parser.error("--draft needs exactly one notebook")
    paths = arguments.notebooks or execution.chapters()
    workers = (os.cpu_count() or 1) if len(paths) > 1 else 1
    if arguments.action == "seeds":
        sys.exit(1 if sum(reseed(path, workers) for path in paths) else 0)
    if arguments.action == "sweep":
        with ThreadPoolExecutor(workers) as pool:
            job = partial(sweep.failures, only=arguments.only, figures=arguments.figures)
            failures = [failure for found in pool.map(job, paths) for failure in found]
        sys.exit("\n\n".join(failures) or 0)
    try:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(refresh, paths, [arguments.draft] * len(paths)))
    except execution.NotebookFailed as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
