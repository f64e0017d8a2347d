"""What makes a chapter safe to change, as far as its source shows. `sweep` tries the rest."""

import ast
import dis
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

from nbformat import NotebookNode

from execution import code_cells

USUAL_LINES = 30
MOST_LINES = 45
LONG_CELLS = 2
PARAMETER_LINES = 12
TRY = re.compile(r"#.*\btry (.+)$")


@dataclass(frozen=True)
class Parameter:
    """An assignment in a cell tagged ``parameters``, and the other values that its comment offers.

    `cell` counts code cells from 0, and `lines` is the part of that cell which it fills.
    """

    name: str
    others: list[str]
    cell: int
    lines: slice

    def changed(self, source: str, value: str) -> str:
        lines = source.splitlines()
        lines[self.lines] = [f"{self.name} = {value}"]
        return "\n".join(lines)


def parameters(notebook: NotebookNode) -> list[Parameter]:
    found = []
    for index, cell in enumerate(code_cells(notebook)):
        if "parameters" in cell.metadata.get("tags", []):
            for node in filter(_assigns_one_name, ast.parse(cell.source).body):
                lines = slice(node.lineno - 1, node.end_lineno)
                offer = TRY.search(cell.source.splitlines()[lines][-1])
                others = offer[1].split(" or ") if offer else []
                found.append(Parameter(ast.unparse(node).split()[0], others, index, lines))
    return found


def faults(notebook: NotebookNode) -> list[str]:
    """List each breach of the conventions, in words that say how to mend it."""
    checks = [_parameter_faults, _long_cells, _bare_assertions, _reused_names]
    return [fault for check in checks for fault in check(notebook)]


def title(cell: NotebookNode) -> str:
    """Name a cell by its first line."""
    return f"the cell `{cell.source.partition(chr(10))[0][:50]}`"


def _assigns_one_name(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and list(map(type, node.targets)) == [ast.Name]


def _parameter_faults(notebook: NotebookNode) -> Iterator[str]:
    cells = code_cells(notebook)
    if "page.invite_changes()" not in cells[0].source:
        yield "the first cell must call page.invite_changes()"
    for cell in cells:
        if "parameters" not in (tags := cell.metadata.get("tags", [])):
            continue
        if len(tags) > 1 or len(cell.source.splitlines()) > PARAMETER_LINES:
            yield f"{title(cell)} must be visible, with at most {PARAMETER_LINES} lines"
        if not cell.source.startswith("# "):
            yield f"{title(cell)} must open with a comment on what to try"
        if not all(map(_assigns_one_name, ast.parse(cell.source).body)):
            yield f"{title(cell)} may hold only lines of the form `name = value`"
    for parameter in parameters(notebook):
        if not parameter.others or not all(map(_is_expression, parameter.others)):
            yield f"the line of `{parameter.name}` must end like `# its meaning; try 2 or 3`"


def _is_expression(text: str) -> bool:
    try:
        ast.parse(text, mode="eval")
    except SyntaxError:
        return False
    return True


def _long_cells(notebook: NotebookNode) -> Iterator[str]:
    lengths = [(len(cell.source.splitlines()), title(cell)) for cell in code_cells(notebook)]
    long = [(lines, name) for lines, name in lengths if lines > USUAL_LINES]
    for lines, name in long:
        if lines > MOST_LINES or len(long) > LONG_CELLS:
            yield (
                f"{name} has {lines} lines; {LONG_CELLS} cells may pass {USUAL_LINES}, "
                f"and none {MOST_LINES}"
            )


def _bare_assertions(notebook: NotebookNode) -> Iterator[str]:
    for cell in code_cells(notebook):
        for node in ast.walk(ast.parse(cell.source)):
            if isinstance(node, ast.Assert) and node.msg is None:
                yield f"`{ast.unparse(node)[:60]}` needs a message, or should be a page.pin"


def _reused_names(notebook: NotebookNode) -> Iterator[str]:
    """Find each name that passes from cell to cell, and yet is set by more than one."""
    setters, shared = defaultdict(list), set()
    lookups: dict[str, set[str]] = {}
    for cell in code_cells(notebook):
        borrowed, own, functions = _names(cell.source)
        shared |= borrowed
        lookups |= functions
        for name in own:
            setters[name].append(title(cell))
        if "rng" in borrowed:
            yield f"{title(cell)} draws from another cell's `rng`; make one in it, from SEED"
    # A function that another cell calls looks its names up then, whichever cell set them last.
    while more := {name for used in shared for name in lookups.get(used, ())} - shared:
        shared |= more
    for name in sorted(shared - {"rng"}):
        if len(setters[name]) > 1:
            yield f"`{name}` passes between cells, but is set in {' and in '.join(setters[name])}"


def _names(source: str) -> tuple[set[str], set[str], dict[str, set[str]]]:
    """Return the names that a cell borrows, those that it sets, and those its functions look up."""
    tree = ast.parse(source)
    # Importing a name again is harmless.
    tree.body = [node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)]
    borrowed: set[str] = set()
    own: set[str] = set()
    functions: dict[str, set[str]] = {}
    for step in dis.get_instructions(compile(tree, "cell", "exec")):
        if step.opname == "STORE_NAME":
            own.add(step.argval)
        elif step.opname == "LOAD_NAME" and step.argval not in own:
            borrowed.add(step.argval)
        elif isinstance(code := step.argval, CodeType):
            functions.setdefault(code.co_name, set()).update(_globals(code))
    return borrowed | set().union(*functions.values()) - own, own, functions


def _globals(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(
        *(_globals(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )
