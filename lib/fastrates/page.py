"""What a chapter's cells put on the page: figures, tables, and numbers for the prose."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def publish(data: dict[str, Any], **metadata: Any) -> None:
    """Display one output, given by MIME type. Outside a notebook, print its plain text."""
    try:
        from IPython import get_ipython
    except ModuleNotFoundError:
        shell = None
    else:
        shell = get_ipython()
    if shell:
        shell.display_pub.publish(data, metadata)
    elif "text/plain" in data:
        print(data["text/plain"])


def figure(fig: Figure, caption: str, *, alt: str) -> None:
    """Show a figure with its Markdown `caption`; `alt` describes it to those who cannot see it."""
    from base64 import b64encode

    from matplotlib import pyplot

    image = io.BytesIO()
    fig.savefig(image, format="png", dpi=150)
    pyplot.close(fig)
    publish(
        {"image/png": b64encode(image.getvalue()).decode(), "text/plain": alt},
        **{"image/png": {"width": round(100 * fig.get_figwidth())}},
        fastrates={"figure": {"caption": caption, "alt": alt}},
    )
    publish({"text/markdown": caption, "text/plain": caption}, fastrates={"lab_only": True})


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Show a table whose cells are Markdown."""
    text = markdown_table(header, rows)
    publish({"text/markdown": text, "text/plain": text})


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Write a table in Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def _cell(value: Any) -> str:
    # A bar would end the cell, so inside mathematics it is spelt out.
    def spell(maths: re.Match[str]) -> str:
        return maths[0].replace(r"\|", r"\Vert ").replace("|", r"\vert ")

    return re.sub(r"\$[^$]+\$", spell, " ".join(str(value).split())).replace("|", r"\|")


def quote(**texts: Any) -> None:
    """Let the page's prose quote each value by its name, through MyST's ``glue:text`` role."""
    prefix = "application/papermill.record/"
    for name, text in texts.items():
        # The role evaluates a literal, and would shorten an unquoted 0.50 to 0.5.
        data = {prefix + "text/plain": repr(str(text))}
        publish(data, scrapbook={"name": name, "mime_prefix": prefix})
    # JupyterLab does not fill in the role, so the values show under the cell there.
    listing = "\n".join(f"{name}: {text}" for name, text in texts.items())
    publish({"text/plain": listing}, fastrates={"lab_only": True})
