"""The checker in the page, on the full site served from loopback."""

import io
import subprocess
import sys
from urllib.parse import urlencode
from zipfile import ZipFile

import pytest

import in_page
from serving import SITE, served

CHECKING = "book/checking.html"
PATIENCE = 180_000  # milliseconds, for a busy machine
# Added to the page's Python, as any real runaway claim may one day be decided.
RUNAWAY = """
def answer(request, seconds, plainly=answer):
    while "forever" in request:
        pass
    return plainly(request, seconds)
"""


@pytest.fixture(scope="module")
def address():
    assert (SITE / in_page.FOLDER / "pyodide.mjs").exists(), "build the full site: make site"
    with served(SITE.parent) as root:
        # Below the server's root, as on GitHub Pages.
        yield f"{root}/{SITE.name}"


@pytest.fixture
def page(browser, address):
    context = browser.new_context(viewport={"width": 375, "height": 800})
    context.set_default_timeout(PATIENCE)
    page, faults = context.new_page(), []
    page.requested = []
    context.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    yield page
    context.close()
    assert not faults
    assert not [u for u in page.requested if u.startswith("http") and not u.startswith(address)]


def submit(box, claim=None, where=None, integers=None):
    for label, text in [("Claim", claim), ("Hypotheses", where), ("integers", integers)]:
        if text is not None:
            box.get_by_label(label).fill(text)
    box.get_by_role("button", name="Check").click()


def status(box):
    return box.locator(".try-result[data-status]").get_attribute("data-status")


def conjecture(page, url):
    page.goto(url)
    return page.locator(".conjecture")


def test_a_conjecture_from_the_first_use_to_a_link(page, address):
    box = conjecture(page, f"{address}/{CHECKING}")
    assert box.get_by_label("Claim").input_value() == ""
    assert not [url for url in page.requested if "checker/" in url or "try-worker" in url]

    submit(box, "log(1 + x) <= x", "x > -1")
    assert box.locator("progress").is_visible()
    assert status(box) == "proved"

    submit(box, "2x < 3")
    assert status(box) == "mistake" and "2x < 3\n     ^" in box.locator("pre").inner_text()

    submit(box, "n^2 > n", "n > 0", "n")
    assert status(box) == "refuted" and "False at" in box.inner_text()
    assert "n=1" in box.locator("mjx-assistive-mml").all_text_contents()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    box = conjecture(page, box.get_by_role("link", name="Link to").get_attribute("href"))
    assert box.get_by_label("integers").input_value() == "n" and status(box) == "refuted"


def test_a_runaway_claim_is_stopped_and_the_next_one_works(page, address):
    library = io.BytesIO()
    with ZipFile(SITE / in_page.FOLDER / "library.zip") as real, ZipFile(library, "w") as changed:
        for name in real.namelist():
            changed.writestr(name, real.read(name) + RUNAWAY.encode() * (name == "answers.py"))
    page.context.route("**/library.zip", lambda route: route.fulfill(body=library.getvalue()))
    page.clock.install()
    box = conjecture(page, f"{address}/{CHECKING}")
    submit(box, "forever > 0")
    box.get_by_text("Checking…").wait_for()
    page.clock.fast_forward(20_000)
    assert status(box) == "undecided" and "ran out" in box.inner_text()

    submit(box)
    box.get_by_role("button", name="Stop").click()
    assert status(box) == "stopped"

    submit(box, "x^2 >= 0", "")
    assert status(box) == "proved"


def test_what_a_link_carries_stays_text(page, address):
    markup = "</textarea><b id=added>$\\href{#added}{x}$</b>"
    box = conjecture(page, f"{address}/{CHECKING}?{urlencode({'claim': markup, 'where': markup})}")
    assert status(box) == "mistake" and "<b id=added>" in box.locator("pre").inner_text()
    assert box.get_by_label("Claim").input_value() == markup
    assert page.locator("#added").count() == box.locator("mjx-container").count() == 0


def test_a_sample_of_steps_keep_their_verdicts(page, address):
    page.goto(f"{address}/book/trade/self-bounding.html")
    decided = page.locator(".step-proved, .step-refuted")
    control = page.locator(".try-toggle")
    assert decided.filter(has_text="Method:", has_not=control).count() == 0
    sample = decided.filter(has=control, visible=True).all()[::2]
    assert len(sample) >= 3
    for step in sample:
        step.get_by_role("button", name="Try it").click()
        submit(step)
        assert f"step-{status(step)}" in step.get_attribute("class").split()
    claim = step.get_by_label("Claim").input_value()
    submit(step, f"not ({claim})")
    assert f"step-{status(step)}" not in step.get_attribute("class").split()
    step.get_by_role("button", name="Reset").click()
    assert step.get_by_label("Claim").input_value() == claim


@pytest.mark.parametrize("missing", [None, "pyodide.mjs", "pyodide.asm.wasm", "native.zip"])
def test_where_it_cannot_load_it_offers_python_that_runs(page, address, missing):
    if missing:
        page.context.route(f"**/checker/{missing}", lambda route: route.fulfill(status=404))
    box = conjecture(page, f"{address}/{CHECKING}" if missing else (SITE / CHECKING).as_uri())
    submit(box, 'Limit(σ/n, n, oo, "-") == 0', "σ > 0", "n")
    assert status(box) == "unavailable" and "make serve" in box.inner_text()
    if not missing:
        python = [sys.executable, "-c", box.locator("pre").inner_text()]
        assert subprocess.check_output(python, text=True).startswith("proved")
