"""Guard against the ways in which nbval can pass without checking anything."""

import re

import pytest
from nbval.plugin import comment_markers, metadata_tags

import execution

CHAPTERS = execution.chapters()
each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)


def test_the_contents_list_every_notebook_and_no_code_hides_in_markdown():
    book = execution.ROOT / "book"
    found = {path for path in book.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts}
    assert set(CHAPTERS) == found
    for name in execution.page_names():
        sources = list(execution.ROOT.glob(f"{name}.*"))
        assert [path.suffix for path in sources] in ([".ipynb"], [".md"]), name
    for path in book.rglob("*.md"):
        assert not re.search(r"^kernelspec:", path.read_text(encoding="utf-8"), re.M), path


def test_nbval_is_strict(pytestconfig):
    assert not pytestconfig.option.nbval_lax
    assert not pytestconfig.option.nbval_sanitize_with
    ignored = [execution.ROOT / folder for folder in pytestconfig.option.ignore]
    assert not [path for path in CHAPTERS if any(map(path.is_relative_to, ignored))]


@each_chapter
def test_every_cell_is_compared(path):
    cells = execution.code_cells(execution.read(path))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for cell in cells:
        assert not {*cell.metadata.get("tags", [])} & {*metadata_tags, "skip-execution"}
        assert not any(marker in cell.source for marker in comment_markers)
        for output in cell.outputs:
            assert output.output_type != "error"
            kinds = list(output.get("data", {}))
            assert "image/png" not in kinds, f"run make refresh NB={path}"
            assert "<Figure" not in output.get("data", {}).get("text/plain", ""), "use page.figure"


@each_chapter
def test_all_randomness_follows_the_seed(path):
    code = "\n".join(cell.source for cell in execution.code_cells(execution.read(path)))
    assert not re.search(r"default_rng\(\d*\)|random_state=\d|rng=\d", code)


@pytest.mark.parametrize("path", CHAPTERS[1:], ids=lambda path: path.stem)
def test_two_to_four_exercises_have_folded_asserted_solutions(path):
    cells = execution.read(path).cells
    solved = [
        following
        for cell, following in zip(cells, cells[1:], strict=False)
        if "{admonition} Solution" in cell.source
    ]
    assert len(solved) == sum(cell.source.count(":class: exercise") for cell in cells)
    assert len(solved) in (2, 3, 4)
    for cell in solved:
        assert "hide-cell" in cell.metadata["tags"]
        assert re.search(r"assert |page\.pin\(|\.(proved|refuted|tested|have)\(", cell.source)
