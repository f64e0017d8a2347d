"""Draw what a result rests on, as a small graph whose boxes are links."""

from html import escape
from posixpath import dirname, relpath

from ledger import Ledger, Step

KINDS = ("textbook", "result", "argued", "step")
# In pixels, for a font of 12.
WIDTH, ROW, HEIGHT, LETTER, PADDING, GAP = 620, 46, 22, 6.4, 14, 10

Node = tuple[str, str]


def title(name: str, user: Step) -> str:
    """Drop the name of the paper where it goes without saying."""
    return name.removeprefix(f"{user.paper} ").removeprefix("book ")


def graph(ledger: Ledger, conclusions: list[Step]) -> str:
    """Return folded HTML, or nothing for a result that rests on its assumptions alone."""
    user = conclusions[0]
    below = _ancestry(ledger, conclusions)
    if len(below) <= len(conclusions):
        return ""
    direct = {
        node: [p for p in under if not any(p in below[other] for other in under)]
        for node, under in below.items()
    }
    places = _layout(direct, user)
    lines = [_edge(places[under], places[node]) for node in direct for under in direct[node]]
    boxes = []
    for (kind, name), (x, y) in places.items():
        link = relpath(ledger.address(kind, name, user), dirname(user.page))
        width = _width(text := title(name, user))
        boxes.append(
            f'<a href="{escape(link)}" class="node-{kind}" tabindex="-1">'
            f'<rect x="{x - width / 2:.0f}" y="{y}" width="{width:.0f}" height="{HEIGHT}" rx="6"/>'
            f'<text x="{x:.0f}" y="{y + 15}">{escape(text)}</text></a>'
        )
    height = max(y for _, y in places.values()) + HEIGHT + 2
    svg = f'<svg viewBox="0 -1 {WIDTH} {height}" role="group" aria-label="What it rests on">'
    summary = "<summary>How its steps depend on each other</summary>"
    return f'<details class="dependencies">{summary}{svg}{"".join(lines + boxes)}</svg></details>'


def _ancestry(ledger: Ledger, conclusions: list[Step]) -> dict[Node, list[Node]]:
    """Map each node to all those under it, with every node after the ones that it rests on."""
    below: dict[Node, list[Node]] = {}
    user = conclusions[0]

    def visit(node: Node, step: Step | None, above: frozenset[Node]) -> None:
        # Another chapter's steps are drawn there.
        kinds = KINDS if step and step.page == user.page else KINDS[:-1]
        under = [(kind, name) for kind in kinds for name in step.below(kind)] if step else []
        under = [other for other in under if other not in above | {node}]
        for other in under:
            if other not in below:
                visit(other, ledger.place(*other, user), above | {node})
        below[node] = under

    for step in conclusions:
        visit(("step", step.name), step, frozenset())
    return below


def _layout(direct: dict[Node, list[Node]], user: Step) -> dict[Node, tuple[float, int]]:
    """Put each node a row above the first that uses it, and break rows that are too wide."""
    height: dict[Node, int] = {}
    for node in reversed(direct):
        height[node] = 1 + max((height[n] for n in height if node in direct[n]), default=-1)
    rows: list[list[Node]] = []
    for level in range(max(height.values()), -1, -1):
        rows.append([])
        for node in (node for node in direct if height[node] == level):
            if sum(_width(title(name, user)) + GAP for _, name in [*rows[-1], node]) > WIDTH:
                rows.append([])
            rows[-1].append(node)
    places = {}
    for number, row in enumerate(rows):
        widths = [_width(title(name, user)) for _, name in row]
        space = (WIDTH - sum(widths)) / (len(row) + 1)
        for place, node in enumerate(row):
            left = space * (place + 1) + sum(widths[:place])
            places[node] = left + widths[place] / 2, number * ROW
    return places


def _width(text: str) -> float:
    return len(text) * LETTER + PADDING


def _edge(start: tuple[float, int], end: tuple[float, int]) -> str:
    (x0, top), (x1, bottom) = (start[0], start[1] + HEIGHT), end
    bend = ROW - HEIGHT
    handles = f"{x0:.0f} {top + bend} {x1:.0f} {bottom - bend}"
    return f'<path d="M{x0:.0f} {top}C{handles} {x1:.0f} {bottom}"/>'
