"""Facts as a person would write them, in TeX and Markdown."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from fastrates.proof import typeset
from fastrates.proof.chain.binding import is_whole
from fastrates.proof.chain.reading import plainly
from fastrates.proof.chain.terms import (
    OUTCOME,
    Area,
    Call,
    Constant,
    Drawn,
    Finite,
    ForAll,
    Independent,
    Lim,
    Mean,
    Seq,
    Spelt,
    Sup,
    Total,
    conjunction,
)
from fastrates.proof.verbatim import build


class _Typeset(sp.Symbol):
    """A piece of finished TeX, which the checker's typesetter passes through."""

    def _latex(self, printer: Any) -> str:
        return self.name


class Notation:
    """Typesets formulas. `spellings` maps a name to its TeX, with #1, #2... for its arguments."""

    def __init__(self, spellings: Mapping[str, str]) -> None:
        self.spellings = dict(spellings)

    def tex(self, expr: sp.Basic) -> str:
        return typeset.tex(self._tree(plainly(expr)))

    def displayed(self, formula: sp.Basic, given: Iterable[sp.Basic] = ()) -> tuple[str, str]:
        """Return the TeX of what a formula asserts, and a sentence on when it does."""
        variables, guards, core = _layers(plainly(formula))
        names = ", ".join(f"${self.tex(variable)}$" for variable in variables)
        conditions = " and ".join(f"${self.tex(guard)}$" for guard in [*given, *guards])
        if names:
            when = f"For all {names}{f' with {conditions}' if conditions else ''}."
        else:
            when = f"If {conditions}." if conditions else ""
        return typeset.claim_tex(self._tree(core)), when

    def sentence(self, formula: sp.Basic) -> str:
        """Return a formula as Markdown that can break across lines."""
        formula = plainly(formula)
        if isinstance(formula, sp.And) and not typeset.chained(formula):
            return "; ".join(map(self.sentence, formula.args))
        variables, guards, core = _layers(formula)
        if core is formula:
            return f"${self.tex(formula)}$"
        names = ", ".join(f"${self.tex(variable)}$" for variable in variables)
        conditions = (
            self.sentence(conjunction(*guards) if guards[1:] else guards[0]) if guards else ""
        )
        clauses = [f"for all {names}"] * bool(names) + [f"if {conditions}"] * bool(guards)
        return ", ".join([*clauses, "then " * bool(guards) + self.sentence(core)])

    def _tree(self, expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, Total | Area):
            x, body, *ends = map(self._tree, expr.args)
            return build(
                sp.Sum if isinstance(expr, Total) else sp.Integral, body, sp.Tuple(x, *ends)
            )
        if isinstance(expr, Lim):
            return build(sp.Limit, *map(self._tree, expr.args[::-1]), sp.oo, sp.Symbol("-"))
        if isinstance(expr, Spelt):
            return _Typeset(f"{{{self._own(expr)}}}")
        if expr.is_Symbol and (expr.name in self.spellings or expr == OUTCOME):
            return _Typeset("{" + self.spellings.get(expr.name, r"\omega") + "}")
        return build(expr.func, *map(self._tree, expr.args)) if expr.args else expr

    def _own(self, expr: Spelt) -> str:
        name, args = expr.spelling()
        if isinstance(expr, Call):
            return self._call(expr.args[0], args)
        if isinstance(expr, ForAll):
            variables, guards, core = _layers(expr)
            names = ", ".join(map(self.tex, variables))
            body = r" \implies ".join(map(self.tex, [*guards, core]))
            return rf"\left(\forall {names} \colon {body}\right)" if names else body
        parts = [self.tex(arg) for arg in args]
        under = rf" \text{{ under }} {parts[3]}" if parts[3:] else ""
        match expr:
            case Mean() if name == "Prob":
                return rf"\mathbb{{P}}\left({parts[0]}\right)"
            case Mean():
                law = rf"_{{{parts[1]} \sim {parts[2]}}}" if parts[1:] else ""
                return rf"\mathbb{{E}}{law}\left[{parts[0]}\right]"
            case Sup():
                return rf"\sup_{{{' : '.join(parts[1:])}}}\left\{{{parts[0]}\right\}}"
            case Seq():
                return rf"\left({parts[0]}\right)_{{{parts[1]}}}"
            case Drawn():
                given = rf" \mid {parts[2]}" if args[2] != 0 else ""
                return rf"{parts[0]}{given} \sim {parts[1]}{under}"
            case Independent():
                return rf"{parts[0]} \overset{{\text{{iid}}}}{{\sim}} {parts[2]}{under}"
        assert isinstance(expr, Finite)
        return rf"{parts[0]} \text{{ exists}}"

    def _call(self, head: sp.Symbol, args: tuple) -> str:
        parts, spelling = [self.tex(arg) for arg in args], self.spellings.get(head.name, "")
        if "#" in spelling:
            return re.sub(r"#(\d)", lambda place: f"{{{parts[int(place[1]) - 1]}}}", spelling)
        name = rf"\operatorname{{{head.name}}}" if isinstance(head, Constant) else self.tex(head)
        if not args:
            return name
        if all(is_whole(arg) and not arg.is_Integer for arg in args) and "_" not in name:
            return f"{name}_{{{', '.join(parts)}}}"
        return rf"{name}\mathopen{{}}\left({', '.join(parts)}\right)"


def _layers(formula: sp.Basic) -> tuple[list[sp.Symbol], list[sp.Basic], sp.Basic]:
    """Split off the leading quantifiers and guards. The outcome goes without saying."""
    variables: list[sp.Symbol] = []
    guards: list[sp.Basic] = []
    while isinstance(formula, ForAll | sp.Implies):
        first, formula = formula.args
        (variables if first.is_Symbol else guards).append(first)
    return [variable for variable in variables if variable != OUTCOME], guards, formula
