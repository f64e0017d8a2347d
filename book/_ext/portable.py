"""Read a built page back as Markdown that any Jupyter front end shows, with no extension.

Sphinx has by then filled in every role and directive, so this module knows none of them.
"""

import base64
import mimetypes
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

WEB_PAGE = "the book's web page"
DECORATION = "a.headerlink, button, form, script, style, .toctree-wrapper"
OWN_CELL = "h1, h2, h3, h4, .admonition, .step, dl.py"


@dataclass
class Block:
    """What becomes one cell: a code cell of the page, or a run of its prose."""

    elements: list[Tag] = field(default_factory=list)
    is_code: bool = False
    anchors: set[str] = field(default_factory=set)


def blocks(page: Path) -> list[Block]:
    article = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser").select("article")[0]
    for element in article.select(DECORATION):
        element.decompose()
    found: list[Block] = []
    waiting: set[str] = set()
    for element in _in_reading_order(article):
        waiting |= {str(tag["id"]) for tag in [element, *_inside(element)] if tag.has_attr("id")}
        if element.name in ("section", "span"):
            continue
        is_code = element.css.match("div.cell")
        if is_code or not found or found[-1].is_code or element.css.match(OWN_CELL):
            found.append(Block(is_code=is_code))
        found[-1].elements.append(element)
        found[-1].anchors |= waiting
        waiting = set()
    return found


def _in_reading_order(parent: Tag) -> Iterator[Tag]:
    for child in parent.find_all(recursive=False):
        yield child
        if child.name == "section":
            yield from _in_reading_order(child)


def _inside(element: Tag) -> list[Tag]:
    return [] if element.name == "section" else list(element.select("[id]"))


class Writer(MarkdownConverter):
    """Write a page's prose as Markdown; `relink` gives the new target of each of its links."""

    def __init__(self, page: Path, relink: Callable[[str], str]) -> None:
        super().__init__(
            heading_style="atx", bullets="-", autolinks=False, code_language_callback=_language
        )
        self.page, self.relink = page, relink

    def write(self, block: Block) -> str:
        parts = (self.process_tag(element).strip("\n") for element in block.elements)
        return "\n\n".join(filter(str.strip, parts))

    def escape(self, text: str, parent_tags: set[str]) -> str:
        text = re.sub(r"([\\*_`\[\]|])", r"\\\1", text).replace("<", "&lt;")
        # The first backslash is for Markdown, and the second for MathJax.
        return text.replace("$", r"\\$")

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not text.strip() or not el.has_attr("href") or "_noformat" in parent_tags:
            return text
        return f"[{text.strip()}]({self.relink(str(el['href']))})"

    def convert_span(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"${_tex(el)}$" if el.css.match(".math") else text

    def convert_div(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if el.css.match(".math"):
            return f"\n\n$$ {_tex(el)} $$\n\n"
        if el.css.match(".dropdown"):
            title, _, body = text.strip().partition("\n")
            return f"\n\n<details><summary>{title.strip('*')}</summary>\n{body}\n\n</details>\n\n"
        if el.css.match(".admonition, .step"):
            return self.convert_blockquote(el, text, parent_tags)
        return super().convert_div(el, text, parent_tags)

    def convert_details(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n<details>{text.strip()}\n\n</details>\n\n"

    def convert_summary(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"<summary>{' '.join(el.get_text().split())}</summary>\n\n"

    def convert_p(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        heading = el.css.match(".admonition-title, .rubric")
        return super().convert_p(el, f"**{text.strip()}**" if heading else text, parent_tags)

    def convert_dt(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        signature = " ".join(el.get_text().split())
        return f"\n\n**`{signature}`**\n\n" if el.css.match(".sig") else f"\n\n{text.strip()}\n\n"

    def convert_dd(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return self.convert_blockquote(el, text, parent_tags)

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        image = self.page.parent / str(el["src"])
        data = base64.b64encode(image.read_bytes()).decode()
        return f"![{el.get('alt', '')}](data:{mimetypes.guess_type(image)[0]};base64,{data})"

    def convert_figure(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not el.find("img"):
            text = f"*Here {WEB_PAGE} has an interactive figure.*"
        return f"\n\n{text.strip()}\n\n"


def _tex(element: Tag) -> str:
    """Return the formula on one line, as JupyterLab would read a quotation's ``>`` into it."""
    inside = element.get_text().strip()[2:-2]
    return " ".join(re.sub(r"\\(begin|end)\{(equation\*?|split)\}", _aligned, inside).split())


def _aligned(environment: re.Match[str]) -> str:
    return rf"\{environment[1]}{{aligned}}" if environment[2] == "split" else ""


def _language(pre: Any) -> str:
    return "python" if pre.css.closest(".highlight-python, .doctest") else ""
