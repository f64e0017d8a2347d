"""Open every built page in Chromium, from the disk and with no network."""

import json
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest

import execution

SITE = execution.ROOT / "_build" / "html"
EXPLORERS = ["trade/self-bounding", "trade/smooth-markets", "control/three-regimes"]

PROSE = """() => {
  const copy = document.querySelector("article").cloneNode(true);
  copy.querySelectorAll("mjx-container, pre, code, script").forEach(node => node.remove());
  return copy.textContent;
}"""
# A link inside a drawing has no resolved address of its own.
ADDRESSES = "links => links.map(link => new URL(link.getAttribute('href'), document.baseURI).href)"
# An element may be wider than the screen only inside something that the reader can scroll.
CLIPPED = """() => {
  const width = document.documentElement.clientWidth;
  const outside = node => {
    const box = node.getBoundingClientRect();
    return box.width > 1 && (box.right > width + 1 || box.left < -1);
  };
  const scrolls = node => node.tagName !== "ARTICLE" && (
    /auto|scroll/.test(getComputedStyle(node).overflowX) && !outside(node)
    || scrolls(node.parentElement));
  const hidden = "mjx-assistive-mml, svg svg, .headerlink";
  const nodes = [...document.querySelectorAll("article *")]
    .filter(node => outside(node) && !node.closest(hidden) && !scrolls(node));
  if (document.documentElement.scrollWidth > width + 1) nodes.push(document.body);
  return nodes.slice(0, 3).map(node => node.outerHTML.slice(0, 200));
}"""


@pytest.fixture
def visit(browser):
    page = browser.new_page(viewport={"width": 375, "height": 800}, offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.on(
        "request", lambda request: request.url.startswith("http") and faults.append(request.url)
    )

    def open_page(name):
        page.goto((SITE / f"{name}.html").as_uri(), timeout=120_000)
        page.evaluate("window.MathJax?.startup?.promise")
        return page

    yield open_page
    page.close()
    assert not faults


@cache
def anchors(path):
    return set(re.findall(r'\bid="([^"]+)"', path.read_text(encoding="utf-8")))


def resolves(url):
    parts = urlsplit(url)
    path = Path(url2pathname(parts.path))
    return path.is_file() and (not parts.fragment or unquote(parts.fragment) in anchors(path))


@pytest.mark.parametrize("name", execution.page_names())
def test_page(visit, name):
    page = visit(name)
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    page.evaluate("document.querySelectorAll('.toggle-hidden').forEach(d => d.className = '')")

    assert not re.findall(r".{0,30}(?:\$|\\[a-zA-Z(\[]|\{glue|:::).{0,30}", page.evaluate(PROSE))
    assert "{evidence}" not in page.locator("article").text_content()
    assert not page.locator("mjx-assistive-mml [mathcolor=red], mjx-merror").all_text_contents()

    links = set(page.locator("a[href]").evaluate_all(ADDRESSES))
    assert not [link for link in links if link.startswith("file:") and not resolves(link)]

    images = page.locator("article img").evaluate_all(
        "all => all.map(i => [i.alt, i.naturalWidth])"
    )
    assert not [alt for alt, width in images if not width or len(alt.split()) < 4]
    assert page.locator("article figure").count() == page.locator("article figcaption").count()

    assert not page.evaluate(CLIPPED)


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_redraws_its_figure(visit, name):
    figure = visit(f"book/{name}").locator("figure.explorer")
    drawing = figure.locator("svg").first
    assert len(figure.locator("script").text_content().encode()) < 10**6
    controls = figure.locator("input, select").all()
    assert len(controls) >= 2
    for control in controls:
        for key in ("End", "Home"):
            before = drawing.inner_html()
            control.press(key)
            assert drawing.inner_html() != before
            assert not re.search("NaN|undefined", drawing.inner_html() + figure.inner_text())


def test_the_code_folds_and_the_steps_stay(visit):
    page = visit("book/trade/self-bounding")
    steps = page.locator(".step:visible").count()
    assert steps and page.locator(".cell_input:visible").count()
    page.get_by_role("button", name="Fold code").click()
    assert page.locator(".cell_input:visible").count() == 0
    assert page.locator(".step:visible").count() == steps


def test_a_folded_cell_takes_one_small_line_and_opens(visit):
    cell = visit("book/beyond/your-own-data").locator(".tag_hide-input").first
    control = cell.locator("summary").bounding_box()
    assert control["height"] <= 26 and control["width"] <= 80
    cell.locator("summary").click()
    assert cell.locator(".cell_input").is_visible()


def test_every_record_of_the_ledger_links_to_its_step():
    records = json.loads((SITE / "ledger.json").read_text(encoding="utf-8"))
    assert {record["paper"] for record in records} == {"trade", "control", "book"}
    assert not [record for record in records if not resolves(f"{SITE.as_uri()}/{record['page']}")]
