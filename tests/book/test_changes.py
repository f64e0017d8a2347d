"""The conventions that make a chapter safe to change, and the tools that enforce them."""

import nbformat
import numpy as np
import pandas as pd
import pytest

import conventions
import execution
import sweep
from fastrates import page

SETUP = "import numpy as np\nfrom fastrates import page\npage.invite_changes()"
SIZE = "# Try more.\nsize = 3  # points; try 5 or 2 + 2"


def chapter(*sources, parameters=SIZE):
    cells = [nbformat.v4.new_code_cell(source) for source in [SETUP, parameters, *sources]]
    cells[1].metadata.tags = ["parameters"]
    return nbformat.v4.new_notebook(cells=cells)


@pytest.mark.parametrize("path", execution.chapters(), ids=lambda path: path.stem)
def test_a_chapter_keeps_the_conventions(path):
    notebook = execution.read(path)
    if not conventions.parameters(notebook):
        pytest.skip(f"{path.name} has no parameter cell")
    assert not conventions.faults(notebook)


def test_a_parameter_is_changed_in_place():
    source = "# Try.\nsizes = [\n    1,\n]  # try [2, 3] or []\nruns = 4  # try 5"
    sizes, runs = conventions.parameters(chapter(parameters=source))
    assert (sizes.others, runs.others) == (["[2, 3]", "[]"], ["5"])
    assert sizes.changed(source, "[]") == "# Try.\nsizes = []\nruns = 4  # try 5"


@pytest.mark.parametrize(
    ("notebook", "words"),
    [
        (chapter("assert size"), "needs a message"),
        (chapter("x = 1", "print(x)", "for x in []: pass"), "`x` passes"),
        (chapter("x = 1", "x += 1"), "`x` passes"),
        (chapter("x = 1\ndef f(): return x\ndef g(): return f()", "x = 2", "g()"), "`x` passes"),
        (chapter("rng = np.random.default_rng(0)", "[rng.random() for _ in 'a']"), "`rng`"),
        (chapter("1\n" * 46), "46 lines"),
        (chapter(parameters="# Try.\nsize = 3"), "must end like"),
        (chapter(parameters="# Try.\nsize = 3  # try a larger one"), "must end like"),
        (chapter(parameters="size = 3  # try 4"), "open with a comment"),
        (chapter(parameters=f"{SIZE}\na, b = 1, 2"), "only lines"),
    ],
)
def test_each_breach_is_named(notebook, words):
    (fault,) = conventions.faults(notebook)
    assert words in fault


def test_cells_may_reuse_names_that_they_keep_to_themselves():
    cell = "import os\nrng = np.random.default_rng(0)\nx = [rng.random() for _ in os.sep]\nprint(x)"
    assert not conventions.faults(chapter(cell, cell))


def test_the_sweep_finds_what_the_source_does_not_show(tmp_path, capsys):
    notebook = chapter(
        "seen = []",
        "seen.append(1); print(len(seen))",
        "page.pin(size == 3, 'There are three.', size)",
        "assert size < 5, 'too many'",
        "# Try.\nidle = 1  # try 2",
    )
    notebook.cells[-1].metadata.tags = ["parameters"]
    nbformat.write(notebook, tmp_path / "page.ipynb")
    rerun, idle, stopped = sweep.failures(tmp_path / "page.ipynb")
    assert "seen.append" in rerun and "idle = 2 changes nothing" in idle
    assert "size = 5 stops" in stopped and "too many" in stopped
    assert "The text says: There are three. This run gave: 4." in capsys.readouterr().out


@pytest.fixture
def invite(monkeypatch):
    monkeypatch.setattr(page, "_reader", type(page._reader)())
    monkeypatch.delenv(page.STRICT, raising=False)
    return page.invite_changes


def test_a_failed_pin_is_a_note_only_for_a_reader(invite, monkeypatch, capsys):
    with pytest.raises(AssertionError, match="All small. This run gave: 0.5, 1,235"):
        page.pin([True, False], "All small.", np.array([0.5, 1234.6]))
    invite()
    page.pin(True, "Unseen.", 1)
    page.pin(False, "Lamb leads.", pd.Series({"lamb": 1.0, "steak": 2.5}))
    assert (
        capsys.readouterr().out == "The text says: Lamb leads. This run gave: lamb 1; steak 2.5.\n"
    )
    monkeypatch.setenv(page.STRICT, "1")
    invite()
    with pytest.raises(AssertionError):
        page.pin(False, "Lamb leads.", 0)


@pytest.mark.parametrize("holds", [0.3, [], "yes", (x for x in [False])])
def test_a_pin_that_could_not_fail_is_refused(holds):
    with pytest.raises(TypeError, match="holds"):
        page.pin(holds, "Anything.", 0)


def test_a_quoted_number_speaks_up_only_when_it_has_changed(invite, capsys):
    invite({"slope": ("0.5", "The slope is 0.5."), "gap": ("2", "The gap is 2.")})
    page.quote(slope="0.5", gap=3)
    assert capsys.readouterr().out == "The text says: The gap is 2. This run gave: 3.\n"
