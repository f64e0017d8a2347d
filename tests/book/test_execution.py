import nbformat
import pytest

import execution
from composition import compose_notebook
from ledger import Ledger


@pytest.fixture
def write_notebook(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    for name, folder in [("ROOT", ""), ("LIBRARY", "lib"), ("DATA", "data"), ("CACHE", "outputs")]:
        monkeypatch.setattr(execution, name, tmp_path / folder)
    monkeypatch.setattr(execution, "fingerprint", execution.fingerprint.__wrapped__)

    def write(code, prose=""):
        cells = [nbformat.v4.new_markdown_cell(prose), nbformat.v4.new_code_cell(code)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "page.ipynb")
        return tmp_path / "page.ipynb"

    return write


def test_a_change_to_the_library_reruns_a_chapter_and_a_change_to_prose_does_not(write_notebook):
    def printed(prose):
        code = "import os; from lib.answer import value; print(value, os.getpid())"
        return execution.executed(write_notebook(code, prose)).cells[1].outputs[0].text.split()

    (execution.LIBRARY / "answer.py").write_text("value = 1")
    first = printed("Before.")
    assert printed("After.") == first
    (execution.LIBRARY / "answer.py").write_text("value = 22")
    assert (first[0], printed("After.")[0]) == ("1", "22")


def test_a_remembered_run_gives_the_same_page_as_a_fresh_one(write_notebook):
    path = write_notebook("1 + 1")
    fresh, again = (compose_notebook("p", execution.executed(path), Ledger([]), True) for _ in "ab")
    assert fresh == again


@pytest.mark.parametrize(
    "code",
    [
        "assert 1 > 2",
        "import warnings; warnings.warn('old', DeprecationWarning)",
        "from fastrates import page; page.invite_changes(); page.pin(False, 'No.', 0)",
    ],
)
def test_a_failure_stops_the_build_and_is_not_remembered(write_notebook, code):
    with pytest.raises(execution.NotebookFailed):
        execution.executed(write_notebook(code))
    assert not execution.CACHE.exists()
