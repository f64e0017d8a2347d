"""Any claim as text that stands alone, for a reader to edit and check again."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from fastrates.proof.densities import OfDensity
from fastrates.proof.syntax import KEYWORDS, TextError
from fastrates.proof.text import parse, write
from fastrates.proof.verbatim import build, free_symbols, walk
from fastrates.proof.vocabulary import CONSTANTS

_SIGNS_IN_NAMES = str.maketrans({"+": "plus", "-": "minus", "*": "star"})


def as_text(
    claim: sp.Basic, where: Iterable[sp.Basic], witness: Mapping[Any, sp.Basic] | None = None
) -> dict[str, Any]:
    """Return the arguments of ``check`` that ask, as text, what these trees do.

    A name that text cannot hold, or would read as something else, is spelt another way. Of a
    symbol's assumptions, only that it is an integer is kept: `where` must state its sign.
    """
    trees = [claim, *where]
    calls = [part for part in walk(trees) if isinstance(part, OfDensity)]
    densities: dict[Any, None] = dict.fromkeys(getattr(f, "integrand", f.func) for f in calls)
    spelling = _Spelling(f.__name__ for f in densities)
    trees = [spelling.applied(tree) for tree in trees]
    means = {f.__name__: spelling.applied(f.mean) for f in densities}
    unknowns = [*free_symbols(*trees, *means.values())]
    unknowns += [part for part in walk(trees) if isinstance(part, AppliedUndef)]
    unknowns += [part.args[1] for part in walk(trees) if isinstance(part, sp.Limit)]
    declared = [f"density({name}, mean={write(mean)})" for name, mean in means.items()]
    source: dict[str, Any] = {
        "claim": write(trees[0]),
        "where": [*declared, *map(write, trees[1:])],
        "integers": " ".join(sorted({u.name for u in unknowns if u.is_integer})),
    }
    if witness:
        source["witness"] = {write(spelling.applied(s)): write(v) for s, v in witness.items()}
    return source


class _Spelling:
    """Gives each symbol and unknown function a name of its own that ``parse`` reads back."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = {*taken, *KEYWORDS, *CONSTANTS}
        self.names: dict[Any, str] = {}

    def applied(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.Limit):
            return build(sp.Limit, *map(self.applied, expr.args[:3]), expr.args[3])
        if expr.is_Symbol:
            return sp.Symbol(self._name(expr, called=False), integer=expr.is_integer)
        if not expr.args or isinstance(expr, sp.CRootOf):
            return expr
        operation = expr.func
        if isinstance(expr, AppliedUndef):
            operation = sp.Function(self._name(expr.func, called=True), integer=expr.is_integer)
        return build(operation, *map(self.applied, expr.args))

    def _name(self, thing: Any, called: bool) -> str:
        if thing not in self.names:
            stem = re.sub(r"\\(mathrm|mathbb|mathcal|text)\b", "", thing.name)
            stem = stem.translate(_SIGNS_IN_NAMES).replace("^", "_").rstrip("'")
            stem = "".join(c for c in stem if f"_{c}".isidentifier())
            stem = stem if stem.isidentifier() else f"x{stem}"
            primes = "" if called else thing.name[len(thing.name.rstrip("'")) :]
            name, count = stem + primes, 0
            while name in self.taken or (called and not _is_unknown(name)):
                count += 1
                name = f"{stem}_{count}{primes}"
            self.taken.add(name)
            self.names[thing] = name
        return self.names[thing]


def _is_unknown(name: str) -> bool:
    try:
        return isinstance(parse(f"{name}(0)"), AppliedUndef)
    except TextError:
        return False
