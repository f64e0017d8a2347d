"""The readers' notebooks, made from a small site that is written by hand here."""

from types import SimpleNamespace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import downloads
import execution
import lab
import readers

ONE = r"""<section id="top"><h1>One<a class="headerlink" href="#top">#</a></h1>
<p>For $5, <span class="math">\(a_1 &lt; b_1\)</span> and a_b.
<a href="../b/two.html#box">Box</a> <a href="../b/two.html">Two</a></p>
<div class="cell"><pre>as the page shows it</pre></div>
<div class="dropdown admonition"><p class="admonition-title">Solution</p><p>Yes.</p></div>
</section>"""
TWO = r"""<section><h1>Two</h1><p>Before.</p>
<div class="admonition" id="box"><p class="admonition-title">Lemma</p>
<div class="math">\[\begin{equation*}
x \ge
0 \tag{5}\end{equation*}\]</div></div></section>"""


@pytest.fixture
def shelf(tmp_path):
    for name, body in {"a/one": ONE, "b/two": TWO}.items():
        execution.write_whole(tmp_path / f"{name}.html", f"<article>{body}</article>")
    return readers.Shelf(tmp_path, ["a/one", "b/two"])


def test_a_page_becomes_plain_markdown_around_its_own_code(shelf):
    quote = new_output("display_data", metadata={"fastrates": {"quotes": {"slope": "0.50"}}})
    code = new_code_cell(
        "page.invite_changes()", outputs=[quote], metadata={"tags": ["hide-input"]}
    )
    said = new_markdown_cell("First. In {doc}`a line <x>` it is {glue:text}`slope`. Last.")
    prose, code, solution = shelf.notebook("a/one", new_notebook(cells=[code, said])).cells
    assert prose.source == (
        "# One\n\nFor \\\\$5, $a_1 < b_1$ and a\\_b.\n"
        "[Box](two.ipynb#cell-id=cell-1) [Two](two.ipynb)"
    )
    assert solution.source == "<details><summary>Solution</summary>\n\nYes.\n\n</details>"
    assert code.metadata.jupyter.source_hidden and not code.outputs
    passed = eval(code.source, {"page": SimpleNamespace(invite_changes=dict)})
    assert passed == {"quoted": {"slope": ("0.50", "In a line it is **0.50**.")}}
    box = shelf.notebook("b/two", None).cells[1]
    assert (box.id, box.source) == ("cell-1", "> **Lemma**\n>\n> $$ x \\ge 0 \\tag{5} $$")


def test_a_notebook_unpacks_its_data_and_spares_the_readers_own(shelf, tmp_path, monkeypatch):
    chapter = new_notebook(cells=[new_code_cell('a, b = "../data/yaz.csv", "../data/pairs.csv"')])
    execution.write_whole(tmp_path / "data" / "pairs.csv", "mine")
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in execution.code_cells(shelf.notebook("a/one", chapter)):
        exec(cell.source, names)
    assert (tmp_path / names["a"]).read_bytes() == (execution.DATA / "yaz.csv").read_bytes()
    assert (tmp_path / names["b"]).read_text() == "mine"


def test_a_rebuild_updates_what_was_only_run_and_keeps_what_was_edited(tmp_path):
    built, own, names = tmp_path / "built", tmp_path / "lab", ["broken", "edited", "gone", "run"]

    def rebuild(source):
        for name in names:
            notebook = new_notebook(cells=[new_code_cell(source, id="a")])
            execution.write_whole(built / f"{name}.ipynb", nbformat.writes(notebook))
        return lab.update(built, own)

    def save(name, **changes):
        notebook = execution.read(own / f"{name}.ipynb")
        notebook.cells[0].update(changes)
        nbformat.write(notebook, own / f"{name}.ipynb")

    rebuild("x = 1")
    save("edited", source="x = 7")
    save("run", execution_count=3)
    assert rebuild("x = 1") == []
    assert execution.read(own / "run.ipynb").cells[0].execution_count == 3
    (own / "gone.ipynb").unlink()
    (own / "broken.ipynb").write_text("{half")
    assert rebuild("x = 2") == ["broken.ipynb", "edited.ipynb"]
    sources = [execution.read(own / f"{name}.ipynb").cells[0].source for name in names[1:]]
    assert sources == ["x = 7", "x = 2", "x = 2"]
    assert (own / "broken.ipynb").read_text() == "{half"


@pytest.mark.parametrize(
    ("configured", "on_github", "linked"),
    [
        ("", "", ""),
        ("", "owner/book", "https://github.com/owner/book"),
        ("https://gitlab.com/a/b", "owner/book", "https://gitlab.com/a/b"),
    ],
)
def test_the_repository_is_linked_only_if_it_is_known(monkeypatch, configured, on_github, linked):
    monkeypatch.delenv("GITHUB_SERVER_URL", raising=False)
    monkeypatch.setenv("GITHUB_REPOSITORY", on_github)
    options = {"repository_url": configured}
    downloads.link_repository(None, SimpleNamespace(html_theme_options=options))
    assert (options["repository_url"], options["use_repository_button"]) == (linked, bool(linked))
