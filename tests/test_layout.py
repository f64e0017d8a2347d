"""Imports run one way, form no cycle, and reach for no other module's private names."""

import ast
import graphlib
from pathlib import Path

import pytest

import fastrates

LIBRARY = Path(fastrates.__file__).parent
SHARED = {"inputs", "formula", "experiment", "intervals", "plots", "page"}
# What each package may import besides itself and the shared modules.
MAY_IMPORT = {"trade": {"laws"}, "control": {"laws"}, "proof": set(), "laws": set()}


def read_library():
    trees = {}
    for path in sorted(LIBRARY.rglob("*.py")):
        name = ".".join(path.relative_to(LIBRARY.parent).with_suffix("").parts)
        trees[name.removesuffix(".__init__")] = ast.parse(path.read_text(encoding="utf-8"))
    return trees


TREES = read_library()


def imported_names(tree):
    """Every dotted name that a module imports, inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_modules(tree, trees):
    return {
        name if name in trees else name.rpartition(".")[0]
        for name in imported_names(tree)
        if name.split(".")[0] == "fastrates"
    }


def find_cycle(trees):
    graph = {name: imported_modules(tree, trees) for name, tree in trees.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def is_private(name):
    return name.startswith("_") and not name.endswith("_") and name != "_"


def private_definitions(tree):
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            names.add(getattr(node, "id", None) or getattr(node, "attr", ""))
    return set(filter(is_private, names))


def borrowed_names(module, trees):
    """Private names that `module` imports, or reads though only another module defines them."""
    tree = trees[module]
    imported = {name for name in imported_names(tree) if any(map(is_private, name.split(".")))}
    read = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    unexplained = set(filter(is_private, read)) - private_definitions(tree)
    return imported | {
        name for name in unexplained if any(name in private_definitions(t) for t in trees.values())
    }


def part_of(module):
    return module.partition(".")[2].partition(".")[0]


@pytest.mark.parametrize("part", sorted({part_of(module) for module in TREES} - {""}))
def test_imports_run_one_way(part):
    assert part in SHARED | MAY_IMPORT.keys(), "give the new part its place above"
    allowed = SHARED | {part} | MAY_IMPORT.get(part, set())
    for module, tree in TREES.items():
        if part_of(module) == part:
            assert set(map(part_of, imported_modules(tree, TREES))) <= allowed, module


def test_the_checker_needs_neither_scipy_nor_matplotlib():
    for module, tree in TREES.items():
        if part_of(module) == "proof":
            packages = {name.split(".")[0] for name in imported_names(tree)}
            assert not packages & {"scipy", "matplotlib"}, module


def test_there_is_no_cycle():
    assert find_cycle(TREES) is None


def test_no_module_uses_a_private_name_of_another():
    assert not {module: names for module in TREES if (names := borrowed_names(module, TREES))}


def test_the_checks_can_fail():
    sources = {
        "fastrates.a": "from fastrates.b import _helper\nprint(box._hidden)",
        "fastrates.b": "def _helper(self):\n    from fastrates import a\n    self._hidden = 1",
    }
    trees = {name: ast.parse(source) for name, source in sources.items()}
    assert set(find_cycle(trees)) == set(sources)
    assert borrowed_names("fastrates.a", trees) == {"fastrates.b._helper", "_hidden"}
    assert not borrowed_names("fastrates.b", trees)
