"""What a chapter's cells put on the page: figures, tables, numbers for the prose, and notes."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The build and nbval set this variable, and a run that contradicts the text then always fails.
STRICT = "FASTRATES_STRICT"


@dataclass
class _Reader:
    """Whether a reader is running the chapter, and the numbers that its text quotes."""

    present: bool = False
    quoted: Mapping[str, tuple[str, str]] | None = None


_reader = _Reader()


def _shell() -> Any:
    """Return the running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def publish(data: dict[str, Any], **metadata: Any) -> None:
    """Display one output, given by MIME type. Outside a notebook, print its plain text."""
    if shell := _shell():
        shell.display_pub.publish(data, metadata)
    elif "text/plain" in data:
        print(data["text/plain"])


def progress_stream() -> TextIO:
    """Return where a progress bar belongs. A notebook paints standard error red, even if blank."""
    return sys.stdout if _shell() else sys.stderr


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
    values = {name: str(text) for name, text in texts.items()}
    if (quoted := _reader.quoted) is not None:
        stale = [name for name in values if name in quoted and quoted[name][0] != values[name]]
        if stale:
            _note([(quoted[name][1], values[name]) for name in stale])
        return
    prefix = "application/papermill.record/"
    for name, text in values.items():
        # The role evaluates a literal, and would shorten an unquoted 0.50 to 0.5.
        data = {prefix + "text/plain": repr(text)}
        publish(data, scrapbook={"name": name, "mime_prefix": prefix})
    # A chapter's source shows the role unfilled in JupyterLab, so the values go under the cell.
    listing = "\n".join(f"{name}: {text}" for name, text in values.items())
    publish({"text/plain": listing}, fastrates={"lab_only": True, "quotes": values})


def invite_changes(quoted: Mapping[str, tuple[str, str]] | None = None) -> None:
    """From here on, answer a run that contradicts the text with a note instead of an error.

    A chapter calls this in its first cell. It has no effect in the build or under nbval.

    Parameters
    ----------
    quoted
        For each name given to `quote`, the value in the text and the sentence around it. The build
        fills this in when it writes a reader's notebook.
    """
    _reader.present, _reader.quoted = not os.environ.get(STRICT), quoted


def pin(holds: ArrayLike, says: str, got: Any) -> None:
    """Check something that the text says about the book's own parameters.

    Parameters
    ----------
    holds
        The condition, or an array of conditions that must all hold.
    says
        The text's claim, as a sentence of Markdown.
    got
        What this run gave: words, a number, an array, or a dictionary of these.

    Raises
    ------
    AssertionError
        If the claim fails, unless `invite_changes` has turned that into a note.

    Examples
    --------
    >>> from fastrates import page
    >>> slope = -0.7512
    >>> page.pin(abs(slope + 1) < 0.1, "The slope is near -1.", slope)
    Traceback (most recent call last):
    AssertionError: The text says: The slope is near -1. This run gave: -0.751.
    """
    conditions = np.asarray(holds)
    if conditions.dtype != bool or not conditions.size:
        raise TypeError(f"holds must be one or more truth values, got {holds!r}")
    if not conditions.all() and not excused(says, got):
        raise AssertionError(_contrast(says, got))


def excused(says: str, got: Any) -> bool:
    """Show a reader that this run contradicts the text; or return False if that must be fatal."""
    if _reader.present:
        _note([(says, got)])
    return _reader.present


def _note(differences: list[tuple[str, Any]]) -> None:
    lines = [_contrast(says, got) for says, got in differences]
    heading = "**This run differs from the text**, which describes the book's own parameters."
    markdown = "\n> - ".join([f"> {heading}", *lines])
    publish({"text/markdown": markdown, "text/plain": "\n".join(lines)}, fastrates={"note": True})


def _contrast(says: str, got: Any) -> str:
    return " ".join(f"The text says: {says} This run gave: {_in_words(got)}.".split())


def _in_words(value: Any) -> str:
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return "; ".join(f"{name} {_in_words(part)}" for name, part in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        parts = value.ravel() if isinstance(value, np.ndarray) else value
        return ", ".join(map(_in_words, parts[:8])) + (", …" if len(parts) > 8 else "")
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 100 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    return str(value)
