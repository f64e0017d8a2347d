"""Claims, hypotheses and witnesses as TeX inside Markdown."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy as sp

from fastrates.proof.densities import OfDensity
from fastrates.proof.printer import AsWritten, tex, width
from fastrates.proof.syntax import COMPARISON, tokens
from fastrates.proof.text import parse
from fastrates.proof.verbatim import build, free_symbols, walk
from fastrates.proof.writing import arranged, chained, level

# Past this many visible characters, a relation does not fit the page on one line.
LINE = 72
# A left side this short is not worth a line of its own.
_SHORT = 8


# A ``checker.Verdict``, which displays itself through this module.
Verdict = Any


def claim_tex(claim: sp.Basic, printer: AsWritten | None = None) -> str:
    """Typeset a claim, with one line for each part of a conjunction, and long lines broken."""
    parts = claim.args if isinstance(claim, sp.And) and not chained(claim) else [claim]
    printer = printer or AsWritten()
    lines = [line for part in parts for line in _lines(part, printer, alone=len(parts) == 1)]
    if len(lines) == 1:
        return lines[0]
    return r"\begin{gathered}" + r" \\[4pt] ".join(lines) + r"\end{gathered}"


def _lines(claim: sp.Basic, printer: AsWritten, alone: bool) -> list[str]:
    if isinstance(claim, sp.Implies) and alone and width(tex(claim)) > LINE:
        premise, conclusion = (printer.bracketed(p, level(claim) + 1) for p in claim.args)
        return [premise, rf"\implies {conclusion}"]
    if level(claim) != COMPARISON:
        return [printer.doprint(claim)]
    lines = [""]
    for terms in printer.links(claim):
        side = " ".join(terms)
        # Break before a side if it then fits, and otherwise between its terms as well.
        for piece, rest in [(terms[0], side), *zip(terms[1:], terms[1:], strict=True)]:
            if width(lines[-1]) > _SHORT and width(lines[-1] + rest) > LINE:
                lines.append("{}")
            lines[-1] += f" {piece}"
    return [line.strip() for line in lines]


def hypotheses(where: Iterable[sp.Basic], printer: AsWritten | None = None) -> str:
    """List the hypotheses, joining a lower and an upper bound on one symbol into a chain."""
    show = (printer or AsWritten()).doprint
    lower: dict[sp.Basic, str] = {}
    upper: dict[sp.Basic, str] = {}
    others = []
    for relation in where:
        if isinstance(relation, sp.Ge | sp.Gt | sp.Le | sp.Lt):
            sign = "<" if isinstance(relation, sp.Gt | sp.Lt) else r"\leq"
            subject, bound = relation.lhs, show(relation.rhs)
            is_lower = relation.gts == subject
            side = lower if is_lower else upper
            if subject.is_Symbol and subject not in side:
                side[subject] = f"{bound} {sign} " if is_lower else f" {sign} {bound}"
                others.append((subject, show(relation)))
                continue
        others.append((None, show(relation)))
    chains = (
        lower[subject] + show(subject) + upper[subject]
        if subject in lower and subject in upper
        else relation
        for subject, relation in others
    )
    return ", ".join(f"${chain}$" for chain in dict.fromkeys(chains))


def assignments(witness: Mapping[Any, sp.Basic], show: Callable[[sp.Basic], str]) -> list[str]:
    """List a witness's values in the order of their names, as TeX or as text."""
    pairs = [
        (build(key, *value.variables), value.expr) if isinstance(value, sp.Lambda) else (key, value)
        for key, value in sorted(witness.items(), key=lambda pair: str(pair[0]))
    ]
    return [f"{show(name)} = {show(arranged(value))}" for name, value in pairs]


def shown(verdict: Verdict) -> list[sp.Basic]:
    """Return the claim and its hypotheses in the order in which to show their parts."""
    trees = [verdict.claim, *verdict.where]
    return trees if verdict.source else [arranged(tree) for tree in trees]


def _printer(verdict: Verdict) -> AsWritten:
    texts = [verdict.source["claim"], *verdict.source["where"]] if verdict.source else []
    numbers = [token.text for text in texts for token in tokens(text) if token.kind == "number"]
    return AsWritten({parse(n): n.replace("_", "") for n in numbers if not n.isdigit()})


def verdict_tex(verdict: Verdict) -> str:
    """Typeset the claim that a verdict is on."""
    return claim_tex(shown(verdict)[0], _printer(verdict))


def evidence_text(verdict: Verdict) -> str:
    """Say in a line or two on what domain the claim was examined, and what came of it."""
    label = "Reason" if verdict.status == "undecided" else "Method"
    return f"{values_text(verdict)}{label}: {plain(verdict.method)}."


def values_text(verdict: Verdict) -> str:
    """State the hypotheses and the witness, as words around ``$TeX$``."""
    claim, *where = shown(verdict)
    whole = sorted(tex(s) for s in free_symbols(claim, *where) if s.is_integer)
    calls = [part for part in walk([claim, *where]) if isinstance(part, OfDensity)]
    densities: set[Any] = {getattr(call, "integrand", call.func) for call in calls}
    given = [
        *sorted(
            f"any density ${tex(sp.Symbol(f.__name__))}$ of mean ${tex(f.mean)}$" for f in densities
        ),
        rf"${', '.join(whole)} \in \mathbb{{Z}}$" if whole else "",
        hypotheses(where, _printer(verdict)),
    ]
    domain = f"For {', '.join(filter(None, given))}. " if any(given) else ""
    values = ", ".join(f"${pair}$" for pair in assignments(verdict.witness or {}, tex))
    return domain + (values and f"False at {values}. ")


def plain(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_{}\[\]<>$&|])", r"\\\1", text)


def verdict_markdown(verdict: Verdict) -> str:
    """Display the answer of `check` in a notebook."""
    return f"$$\n{verdict_tex(verdict)}\n$$\n\n**{verdict.status}.** {evidence_text(verdict)}"
