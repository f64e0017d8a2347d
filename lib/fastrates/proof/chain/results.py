"""Results that one chapter derives and another uses.

A chapter's cells cannot see another's, so each result is stored as data in ``results/``. The
book's build derives every one again, and stops if a stored copy differs.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from fastrates.proof.chain import rules, terms
from fastrates.proof.chain.reading import CONSTANTS, closed
from fastrates.proof.chain.rules import Fact, Premise, Source
from fastrates.proof.verbatim import build

FOLDER = Path(__file__).with_name("results")
# What this process has derived takes the place of the stored copy, so that changes carry through.
DERIVED: dict[str, "Result"] = {}
_ATOMS = {"oo": sp.oo, "-oo": -sp.oo, "pi": sp.pi, "E": sp.E, "True": sp.true, "False": sp.false}


@dataclass(frozen=True)
class Result:
    """A conclusion with its premises, definitions last and in order, and its outside sources."""

    name: str
    premises: tuple[Premise, ...]
    conclusion: sp.Basic
    sources: frozenset[Source]

    def as_fact(self) -> Fact:
        """Return the statement that, for all its symbols, the premises give the conclusion."""
        guard = terms.conjunction(*(premise.formula for premise in self.premises))
        formula = closed(terms.implication(guard, self.conclusion))
        return rules.granted(formula, {*self.sources, Source("result", self.name)})

    def to_json(self) -> str:
        premises = [json.dumps([p.kind, p.name, _encoded(p.formula)]) for p in self.premises]
        rows = {
            "name": json.dumps(self.name),
            "sources": json.dumps(sorted(self.sources)),
            "premises": "[\n  " + ",\n  ".join(premises) + "]",
            "conclusion": json.dumps(_encoded(self.conclusion)),
        }
        return "{" + ",\n".join(f'"{name}": {text}' for name, text in rows.items()) + "}\n"


def path_of(name: str) -> Path:
    return FOLDER / (re.sub(r"\W+", "-", name.lower()).strip("-") + ".json")


def find(name: str) -> Result | None:
    if name in DERIVED or not path_of(name).exists():
        return DERIVED.get(name)
    data = json.loads(path_of(name).read_text(encoding="utf-8"))
    premises = tuple(Premise(kind, label, _decoded(tree)) for kind, label, tree in data["premises"])
    sources = frozenset(Source(*source) for source in data["sources"])
    return Result(data["name"], premises, _decoded(data["conclusion"]), sources)


def names() -> list[str]:
    stored = (json.loads(path.read_text(encoding="utf-8")) for path in FOLDER.glob("*.json"))
    return sorted({*DERIVED, *(data["name"] for data in stored)})


def _encoded(expr: sp.Basic) -> Any:
    if isinstance(expr, terms.Constant):
        return ["constant", expr.name]
    if expr.is_Symbol:
        return ["integer" if expr.is_integer else "real", expr.name]
    return [expr.func.__name__, *map(_encoded, expr.args)] if expr.args else str(expr)


def _decoded(tree: Any) -> sp.Basic:
    if isinstance(tree, str):
        return _ATOMS[tree] if tree in _ATOMS else sp.Rational(tree)
    kind, *args = tree
    if kind in ("constant", "integer", "real"):
        return CONSTANTS[args[0]] if kind == "constant" else sp.Symbol(args[0], **{kind: True})
    classes = vars(sp) | vars(terms) | {"ExprCondPair": ExprCondPair}
    return build(classes[kind], *map(_decoded, args))
