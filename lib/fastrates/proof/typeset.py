"""Claims, hypotheses and witnesses as TeX inside Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import sympy as sp
from sympy.core.relational import Relational

if TYPE_CHECKING:
    from fastrates.proof.checker import Verdict

# Past this many visible characters, a relation does not fit the page on one line.
LINE = 72


def claim_tex(claim: sp.Basic) -> str:
    """Typeset a claim, with one line for each part of a conjunction."""
    parts = sp.ordered(claim.args) if isinstance(claim, sp.And) else [claim]
    lines = [line for part in parts for line in _lines(part)]
    if len(lines) == 1:
        return lines[0]
    return r"\begin{gathered}" + r" \\[4pt] ".join(lines) + r"\end{gathered}"


def _lines(claim: sp.Basic) -> list[str]:
    whole = sp.latex(claim)
    if not isinstance(claim, Relational) or _width(whole) <= LINE:
        return [whole]
    left = sp.latex(claim.lhs)
    return [left, "{}" + whole.removeprefix(left)] if _width(left) > 8 else [whole]


def _width(tex: str) -> int:
    visible = re.sub(r"\\(left|right|frac|limits|operatorname)|[{}^_ ]", "", tex)
    return len(re.sub(r"\\[a-zA-Z]+", "x", visible))


def hypotheses(where: Iterable[sp.Basic]) -> str:
    """List the hypotheses, joining a lower and an upper bound on one symbol into a chain."""
    lower: dict[sp.Basic, str] = {}
    upper: dict[sp.Basic, str] = {}
    others = []
    for relation in where:
        if isinstance(relation, sp.Ge | sp.Gt | sp.Le | sp.Lt):
            sign = "<" if isinstance(relation, sp.Gt | sp.Lt) else r"\leq"
            subject, bound = relation.lhs, sp.latex(relation.rhs)
            is_lower = relation.gts == subject
            side = lower if is_lower else upper
            if subject.is_Symbol and subject not in side:
                side[subject] = f"{bound} {sign} " if is_lower else f" {sign} {bound}"
                others.append((subject, sp.latex(relation)))
                continue
        others.append((None, sp.latex(relation)))
    chains = (
        lower[subject] + sp.latex(subject) + upper[subject]
        if subject in lower and subject in upper
        else tex
        for subject, tex in others
    )
    return ", ".join(f"${tex}$" for tex in dict.fromkeys(chains))


def witness_text(witness: Mapping[sp.Symbol, sp.Expr]) -> str:
    """List a witness's values in the order of their symbols' names."""
    pairs = sorted(witness.items(), key=lambda pair: str(pair[0]))
    return ", ".join(f"${sp.latex(symbol)} = {sp.latex(value)}$" for symbol, value in pairs)


def evidence_text(verdict: Verdict) -> str:
    """Say in a line or two on what domain the claim was examined, and what came of it."""
    symbols = sp.ordered(sp.Tuple(verdict.claim, *verdict.where).free_symbols)
    whole = [sp.Contains(s, sp.Integers, evaluate=False) for s in symbols if s.is_integer]
    domain = f"For {hypotheses([*whole, *verdict.where])}. " if whole or verdict.where else ""
    witness = f"False at {witness_text(verdict.witness)}. " if verdict.witness else ""
    return f"{domain}{witness}Method: {plain(verdict.method)}."


def plain(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_{}\[\]<>$&|])", r"\\\1", text)


def verdict_markdown(verdict: Verdict) -> str:
    """Display the answer of `check` in a notebook."""
    return f"$$\n{claim_tex(verdict.claim)}\n$$\n\n**{verdict.status}.** {evidence_text(verdict)}"
