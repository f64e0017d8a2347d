"""The library's formulas, and the small changes to make in each."""

import importlib
import pkgutil

import sympy as sp

import fastrates
from fastrates.formula import Formula


def library_formulas():
    """Return every Formula in the library, by name."""
    names = {}
    for module in pkgutil.walk_packages(fastrates.__path__, "fastrates."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Formula):
                names.setdefault(value, f"{module.name.split('.')[1]}.{name}")
    return {name: formula for formula, name in names.items()}


def mutants(expr):
    """Return each distinct expression that is one sign, constant or exponent away from `expr`."""
    changed = dict.fromkeys([-expr, 2 * expr, *_changes(expr)])
    return [new for new in changed if new != expr and not new.has(sp.nan, sp.zoo)]


def _changes(node):
    if node.is_Rational:
        yield node + 1
    if isinstance(node, sp.Min | sp.Max):
        yield (sp.Max if isinstance(node, sp.Min) else sp.Min)(*node.args)
    for index, part in enumerate(node.args):
        options = list(_changes(part))
        if node.is_Add:
            options.append(-part)
        if node.is_Pow and index == 1:
            options.append(part + 1)
        for option in options:
            # SymPy refuses some changes, such as a comparison with 1/0.
            try:
                yield node.func(*node.args[:index], option, *node.args[index + 1 :])
            except (TypeError, ValueError):
                continue
