"""Download the readers' notebooks, and use them in a stock JupyterLab, all on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from urllib.request import urlopen

import nbformat
import pytest
from playwright.sync_api import expect

import downloads
import execution
import lab
import readers
import serving

SITE = serving.SITE
SHELF = SITE / downloads.FOLDER
MYST = re.compile(r"\{[a-z:-]+\}`|^[ >]*(?::::|```\{|% \w+:|:class:)", re.M)
LINK = re.compile(r"\]\(([^\s)]+)\)")
PATIENCE = 180_000


def prose(notebook):
    """Return all the Markdown that a reader sees, less its code and its mathematics."""
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    for cell in execution.code_cells(notebook):
        texts += [output.get("data", {}).get("text/markdown", "") for output in cell.outputs]
    return re.sub(r"```\w*\n.*?```|\$\$.*?\$\$|\$[^$\n]+\$", "", "\n".join(texts), flags=re.S)


def plain_words(markdown):
    """Return the longest run of words that no renderer alters."""
    outside_maths = re.sub(r"\$[^$]+\$|\]\([^)]*\)", "$", " ".join(markdown.split()))
    return max(re.findall(r"[A-Za-z ]+", outside_maths), key=len).strip()


@pytest.mark.parametrize("name", execution.page_names())
def test_a_notebook_holds_what_its_page_shows(name):
    notebook = execution.read(SHELF / readers.file_name(name))
    nbformat.validate(notebook)
    html = (SITE / f"{name}.html").read_text(encoding="utf-8")
    stored = json.dumps(notebook)
    assert not MYST.findall(re.sub(r"(?<!\})`[^`\n]+`", "", prose(notebook)))
    assert stored.count('"image/png": "') == html.count('<figure class="plot')
    assert stored.count("<summary>Solution") == html.count('admonition-title">Solution')
    assert not [tag for tag in re.findall(r"\\tag\{[^}]+\}", html) if tag not in stored]
    for link in LINK.findall(prose(notebook)):
        if not re.match("https?:|data:", link):
            target, _, cell = link.partition("#cell-id=")
            assert (SHELF / target).is_file(), link
            assert not cell or cell in [each.id for each in execution.read(SHELF / target).cells]


def test_the_errata_download_holds_every_erratum():
    records = json.loads((SITE / "ledger.json").read_text(encoding="utf-8"))
    errata = {record["erratum"] for record in records if record["erratum"]}
    text = " ".join(prose(execution.read(SHELF / "errata.ipynb")).split())
    assert errata and not [erratum for erratum in errata if plain_words(erratum) not in text]


def test_the_bundle_holds_the_notebooks_the_data_and_the_wheel():
    names = {
        name.partition("/")[2] for name in zipfile.ZipFile(SHELF / downloads.BUNDLE).namelist()
    }
    assert {*map(readers.file_name, execution.page_names()), downloads.WHEEL} <= names
    assert {f"data/{path.name}" for path in execution.DATA.iterdir()} <= names


@pytest.fixture
def served():
    with serving.served() as address:
        yield f"{address}/"


def test_a_download_runs_alone_on_the_wheel_that_it_names(browser, served, tmp_path, monkeypatch):
    page = browser.new_page()
    page.goto(f"{served}book/beyond/your-own-data.html", timeout=PATIENCE)
    page.get_by_label("Download this page").click()
    with page.expect_download() as saving:
        page.get_by_role("link", name="Notebook (.ipynb)").click()
    path = tmp_path / "empty" / saving.value.suggested_filename
    saving.value.save_as(path)
    page.close()

    notebook = execution.read(path)
    nbformat.validate(notebook)
    assert f"]({served}book/control/inventory.html" in prose(notebook)
    wheel = re.search(r"%pip install (\S+) pandas", notebook.cells[0].source)[1]
    assert wheel.startswith(served)
    with urlopen(wheel) as response, open(tmp_path / "wheel.zip", "wb") as saved:
        shutil.copyfileobj(response, saved)
    shutil.unpack_archive(tmp_path / "wheel.zip", tmp_path / "installed")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    notebook.cells.append(nbformat.v4.new_code_cell("print(page.__file__)"))
    execution.run(notebook, path)
    assert notebook.cells[-1].outputs[0].text.startswith(str(tmp_path / "installed"))
    assert "differs from the text" not in prose(notebook)
    assert (path.parent / "data" / "yaz.LICENSE").is_file()


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    """Start JupyterLab, with no extension, on a fresh ``lab`` folder."""
    home = tmp_path_factory.mktemp("jupyter")
    lab.update(SHELF, home / "lab")
    places = ["JUPYTER_CONFIG", "JUPYTER_RUNTIME", "JUPYTERLAB_SETTINGS", "JUPYTERLAB_WORKSPACES"]
    environment = os.environ | {f"{place}_DIR": str(home / place) for place in places}
    options = [
        *["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"],
        f"--LabApp.labextensions_path={home / 'none'}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=home / "lab", env=environment) as server:
        record = home / "JUPYTER_RUNTIME" / f"jpserver-{server.pid}.json"
        while not (record.exists() and record.stat().st_size):
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.2)
        yield home / "lab", json.loads(record.read_text(encoding="utf-8"))
        server.terminate()


@pytest.fixture
def open_in_lab(browser, jupyter):
    page = browser.new_page()
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)

    def open_notebook(name, height=20_000):
        # JupyterLab draws only the cells that are on the screen.
        page.set_viewport_size({"width": 1200, "height": height})
        page.goto(f"{jupyter[1]['url']}lab/tree/{name}.ipynb?reset&token={jupyter[1]['token']}")
        expect(page.locator(".jp-Notebook h1")).to_be_visible()
        return page

    yield open_notebook
    page.close()


@pytest.mark.parametrize(
    "name", ["trade/self-bounding", "trade/truncated-mean", "beyond/your-own-data"]
)
def test_a_chapter_reads_like_its_page_before_it_runs(open_in_lab, name):
    html = (SITE / "book" / f"{name}.html").read_text(encoding="utf-8")
    notebook = open_in_lab(name.split("/")[1]).locator(".jp-Notebook")
    expect(notebook.locator(".jp-RenderedImage img")).to_have_count(
        html.count('<figure class="plot')
    )
    solutions = notebook.locator("details", has_text="Solution")
    expect(solutions).to_have_count(html.count('admonition-title">Solution'))
    expect(solutions.last.locator("mjx-container, p").last).to_be_hidden()
    solutions.last.locator("summary").click()
    expect(solutions.last.locator("p").first).to_be_visible()

    shown = notebook.locator(".jp-RenderedMarkdown")
    expect(shown.filter(has_text=re.compile(r"\$|:::|\{glue|\{doc"))).to_have_count(0)
    expect(notebook.locator("mjx-merror")).to_have_count(0)
    assert (notebook.locator("mjx-labels").count() > 0) == (r"\tag{" in html)
    text = " ".join(shown.all_text_contents())
    assert all(number in text for number in re.findall(r'pasted-text">([^<]+)<', html))


def test_a_link_opens_another_notebook_at_its_step(open_in_lab):
    links = LINK.findall(prose(execution.read(SHELF / "errata.ipynb")))
    target, _, name = next(link for link in links if "#" in link).partition("#cell-id=")
    (cell,) = (cell for cell in execution.read(SHELF / target).cells if cell.id == name)
    words = plain_words(cell.outputs[0].data["text/markdown"])

    page = open_in_lab("errata", height=900)
    page.locator(f".jp-Notebook a[href*='{target}'][href*='cell-id={name}']").first.click()
    expect(page.locator(".jp-mod-current.lm-TabBar-tab")).to_have_text(target)
    expect(page.locator(".jp-Notebook:visible .jp-Cell", has_text=words).first).to_be_in_viewport()


def test_run_all_after_a_change_reaches_the_end_with_notes(open_in_lab, jupyter):
    notebook = execution.read(jupyter[0] / "your-own-data.ipynb")
    for cell in execution.code_cells(notebook):
        cell.source = cell.source.replace("shortage_cost = 4 ", "shortage_cost = 8 ")
    slow = "import time\nfrom fastrates.experiment import replicate\n"
    slow += "replicate(lambda rng: time.sleep(1) or 0, 4)\nprint('the', 'end')"
    notebook.cells.append(nbformat.v4.new_code_cell(slow))
    nbformat.write(notebook, jupyter[0] / "changed.ipynb")

    page = open_in_lab("changed")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    outputs = page.locator(".jp-OutputArea-output")
    expect(outputs.last).to_contain_text("the end")
    assert outputs.filter(has_text=re.compile("weekday saves .* This run gave: \\d+%")).count() == 1
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()
