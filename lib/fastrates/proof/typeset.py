"""Claims, hypotheses and witnesses as TeX inside Markdown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter

from fastrates.proof.densities import OfDensity
from fastrates.proof.syntax import ATOM, COMPARISON, POWER, PRODUCT
from fastrates.proof.verbatim import build, free_symbols
from fastrates.proof.writing import chained, divisor, indicated, level, without_minus, write

if TYPE_CHECKING:
    from fastrates.proof.checker import Verdict

# Past this many visible characters, a relation does not fit the page on one line.
LINE = 72
_SIGNS = {"==": "=", "!=": r"\neq", "<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq"}
_WORDS = {sp.And: r" \ \text{and}\ ", sp.Or: r" \ \text{or}\ ", sp.Implies: r" \implies "}
_FENCES = {
    sp.Abs: r"\left|{}\right|",
    sp.floor: r"\left\lfloor {} \right\rfloor",
    sp.ceiling: r"\left\lceil {} \right\rceil",
}
_OPERATORS = {sp.Sum: r"\sum", sp.Product: r"\prod"}
# These reach as far to the right as they can, so a factor after one needs brackets around it.
_OPEN_ENDED = (sp.Sum, sp.Product, sp.Limit, sp.Derivative)
_NAMED = ("log", "exp", "min", "max", "sin", "cos", "tan", "sinh", "cosh", "tanh")


class _AsWritten(LatexPrinter):
    """SymPy's printer sorts terms and cancels factors. This one shows the tree as it stands."""

    def _print(self, expr: Any, **options: Any) -> str:
        if expr is sp.E:
            return r"\mathrm{e}"
        if not isinstance(expr, sp.Basic) or not expr.args or hasattr(expr, "_latex"):
            return super()._print(expr, **options)
        if isinstance(expr, sp.UnevaluatedExpr):
            return self._print(expr.args[0])
        if isinstance(expr, sp.Rel) or chained(expr):
            return " ".join(self.links(expr))
        if expr.func in _WORDS:
            return _WORDS[expr.func].join(self.bracketed(p, level(expr) + 1) for p in expr.args)
        if isinstance(expr, sp.Not):
            return rf"\text{{not}}\ {self.bracketed(expr.args[0], ATOM)}"
        if expr.is_Add:
            return " ".join(self.terms(expr))
        if expr.is_Mul or divisor(expr) is not None:
            return self.product(expr)
        if expr.is_Pow:
            return self.power(expr)
        if isinstance(expr, (sp.Integral, sp.Subs, *_OPEN_ENDED)):
            return self.calculus(expr)
        if isinstance(expr, sp.Piecewise):
            return self.cases(expr)
        if isinstance(expr, sp.Function | sp.Min | sp.Max):
            return self.call(expr)
        return super()._print(expr, **options)

    def bracketed(self, expr: sp.Basic, loosest: int) -> str:
        return self._print(expr) if level(expr) >= loosest else _round(self._print(expr))

    def links(self, expr: sp.Basic) -> list[str]:
        """Return the first side of a chain, and then each sign with the side after it."""
        chain = expr.args if isinstance(expr, sp.And) else [expr]
        rest = [f"{_SIGNS[link.rel_op]} {self._print(link.rhs)}" for link in chain]
        return [self._print(chain[0].lhs), *rest]

    def terms(self, expr: sp.Expr) -> list[str]:
        shown: list[str] = []
        for term in expr.args if expr.is_Add else [expr]:
            size = without_minus(term)
            sign = "- " if size is not None else "+ " if shown else ""
            shown.append(sign + self.bracketed(term if size is None else size, PRODUCT))
        return shown

    def product(self, expr: sp.Expr) -> str:
        if without_minus(expr) is not None:
            return self.terms(expr)[0]
        # Each divisor goes under the factors that were written since the one before it.
        groups: list[tuple[list[sp.Expr], list[sp.Expr]]] = [([], [])]
        for factor in expr.args if expr.is_Mul else [expr]:
            if (bottom := divisor(factor)) is not None:
                groups[-1][1].append(bottom)
            elif groups[-1][1]:
                groups.append(([factor], []))
            else:
                groups[-1][0].append(factor)
        return _juxtaposed(
            rf"\frac{{{self.alone(top)}}}{{{self.alone(bottom)}}}" if bottom else self.factors(top)
            for top, bottom in groups
        )

    def alone(self, factors: list[sp.Expr]) -> str:
        return self._print(factors[0]) if len(factors) == 1 else self.factors(factors) or "1"

    def factors(self, factors: list[sp.Expr]) -> str:
        return _juxtaposed(
            _round(self._print(factor))
            if place < len(factors) and _is_open_ended(factor)
            else self.bracketed(factor, PRODUCT)
            for place, factor in enumerate(factors, 1)
        )

    def power(self, expr: sp.Pow) -> str:
        if expr.exp == sp.S.Half:
            return rf"\sqrt{{{self._print(expr.base)}}}"
        return f"{self.base(expr.base)}^{{{self.exponent(expr.exp)}}}"

    def base(self, expr: sp.Expr) -> str:
        tex = self.bracketed(expr, ATOM)
        if isinstance(expr, (sp.exp, sp.factorial, sp.Integral, sp.Subs, *_OPEN_ENDED)):
            return _round(tex)
        return f"{{{tex}}}" if expr.is_Symbol and re.search("['^]", tex) else tex

    def exponent(self, expr: sp.Expr) -> str:
        """Use a slash for a single fraction, as a stacked one is too small to read up there."""
        if (size := without_minus(expr)) is not None and level(size) >= PRODUCT:
            return f"-{self.exponent(size)}"
        if expr.is_Rational:
            return write(expr)
        *top, last = expr.args if expr.is_Mul else [expr]
        if (bottom := divisor(last)) is None or any(level(factor) == PRODUCT for factor in top):
            return self._print(expr)
        return f"{self.factors(top) or 1}/{self.bracketed(bottom, POWER)}"

    def calculus(self, expr: sp.Expr) -> str:
        tex = self.bracketed(expr.args[0], PRODUCT)
        if isinstance(expr, sp.Limit | sp.Subs):
            names, points = (sp.flatten([part]) for part in expr.args[1:3])
            name, point = (", ".join(map(self._print, group)) for group in (names, points))
            if isinstance(expr, sp.Subs):
                return rf"\left. {tex} \right|_{{{name} = {point}}}"
            if str(expr.args[3]) != "+-" and points[0] not in (sp.oo, -sp.oo):
                point = f"{self.base(points[0])}^{expr.args[3]}"
            return rf"\lim_{{{name} \to {point}}} {tex}"
        for limits in expr.args[1:]:
            name, *ends = map(self._print, limits)
            if isinstance(expr, sp.Derivative):
                order = "" if ends == ["1"] else f"^{{{ends[0]}}}"
                tex = rf"\frac{{\partial{order}}}{{\partial {name}{order}}} {tex}"
            elif isinstance(expr, sp.Integral):
                span = "".join(f"{at}{{{end}}}" for at, end in zip("_^", ends, strict=False))
                tex = rf"\int{span} {tex} \, d{name}"
            else:
                tex = f"{_OPERATORS[expr.func]}_{{{name}={ends[0]}}}^{{{ends[1]}}} {tex}"
        return tex

    def cases(self, expr: sp.Piecewise) -> str:
        if (condition := indicated(expr)) is not None:
            return rf"\mathbf{{1}}\left\{{{self._print(condition)}\right\}}"
        rows = [
            f"{self._print(value)} & "
            + (r"\text{otherwise}" if test is sp.true else rf"\text{{if }} {self._print(test)}")
            for value, test in expr.args
        ]
        return r"\left\{\begin{array}{ll}" + r" \\ ".join(rows) + r"\end{array}\right."

    def call(self, expr: sp.Expr) -> str:
        name, first = expr.func.__name__, expr.args[0]
        if isinstance(expr, sp.factorial):
            return f"{self.base(first)}!"
        if isinstance(expr, sp.exp) and _width(short := self.exponent(first)) <= 12:
            return rf"\mathrm{{e}}^{{{short}}}"
        args = [self._print(arg) for arg in expr.args]
        if expr.func in _FENCES:
            return _FENCES[expr.func].format(*args)
        if isinstance(expr, sp.binomial):
            return rf"\binom{{{args[0]}}}{{{args[1]}}}"
        if isinstance(expr, sp.log) and args[1:]:
            head = rf"\log_{{{args.pop()}}}"
        elif isinstance(expr, AppliedUndef | OfDensity):
            head = self._print(sp.Symbol(name))
        elif name.lower() in _NAMED:
            head = "\\" + name.lower()
        else:
            head = r"\Gamma" if isinstance(expr, sp.gamma) else rf"\operatorname{{{name}}}"
        return f"{head}{{{_round(', '.join(args))}}}"

    def _print_Rational(self, expr: sp.Rational) -> str:
        top, _, bottom = write(abs(expr)).partition("/")
        return "- " * (expr.p < 0) + (rf"\frac{{{top}}}{{{bottom}}}" if bottom else top)

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        stem = expr.name.rstrip("'")
        tex = super()._print_Symbol(sp.Symbol(stem), style)
        # SymPy would set a word as a product of its letters.
        return re.sub(r"^[A-Za-z]{2,}", r"\\mathit{\g<0>}", tex) + expr.name[len(stem) :]


def _is_open_ended(expr: sp.Expr) -> bool:
    return isinstance(expr, _OPEN_ENDED) or (expr.is_Mul and _is_open_ended(expr.args[-1]))


def _round(tex: str) -> str:
    return rf"\left({tex}\right)"


def _juxtaposed(factors: Iterable[str]) -> str:
    """Join factors, with a dot where two numbers would otherwise read as one."""
    tex = ""
    for factor in factors:
        dotted = factor[0].isdigit() or (factor.startswith(r"\frac") and tex[-1:].isdigit())
        tex += (r" \cdot " if dotted else " ") * bool(tex) + factor
    return tex


def tex(expr: sp.Basic) -> str:
    """Typeset a statement or an expression in its own order, with nothing evaluated."""
    return _AsWritten()._print(expr)


def arranged(expr: sp.Basic) -> sp.Basic:
    """Give a tree that SymPy evaluated, and whose order is lost, the order that SymPy prints."""
    if not expr.args or isinstance(expr, sp.CRootOf):
        return expr
    if expr.is_Pow and expr.exp.is_Rational and expr.exp < 0 and expr.exp != -1:
        return build(sp.Pow, build(sp.Pow, arranged(expr.base), -expr.exp), sp.S.NegativeOne)
    args = [arranged(arg) for arg in expr.args]
    if expr.is_Add:
        args.sort(key=lambda term: (without_minus(term) is not None, term.is_Rational))
    if expr.is_Mul:
        if args[0].is_Rational and not args[0].is_Integer:
            top, bottom = map(sp.Integer, (args[0].p, args[0].q))
            args[:1] = [top] * (top != 1) + [build(sp.Pow, bottom, sp.S.NegativeOne)]
        args.sort(key=lambda factor: divisor(factor) is not None)
    return build(expr.func, *args)


def claim_tex(claim: sp.Basic) -> str:
    """Typeset a claim, with one line for each part of a conjunction, and long lines broken."""
    parts = claim.args if isinstance(claim, sp.And) and not chained(claim) else [claim]
    lines = [line for part in parts for line in _lines(part)]
    if len(lines) == 1:
        return lines[0]
    return r"\begin{gathered}" + r" \\[4pt] ".join(lines) + r"\end{gathered}"


def _lines(claim: sp.Basic) -> list[str]:
    if isinstance(claim, sp.Implies) and _width(tex(claim)) > LINE:
        premise, conclusion = (_AsWritten().bracketed(p, level(claim) + 1) for p in claim.args)
        return [premise, rf"\implies {conclusion}"]
    if level(claim) != COMPARISON:
        return [tex(claim)]
    first, *links = _AsWritten().links(claim)
    lines = [first]
    for link in links:
        if _width(lines[-1]) > 8 and _width(lines[-1] + link) > LINE:
            lines.append("{}")
        lines[-1] += f" {link}"
    return lines


def _width(tex: str) -> int:
    visible = re.sub(r"\\(left|right|frac|limits|operatorname|math..|text)|[{}^_ ]", "", tex)
    return len(re.sub(r"\\[a-zA-Z]+", "x", visible))


def hypotheses(where: Iterable[sp.Basic]) -> str:
    """List the hypotheses, joining a lower and an upper bound on one symbol into a chain."""
    lower: dict[sp.Basic, str] = {}
    upper: dict[sp.Basic, str] = {}
    others = []
    for relation in where:
        if isinstance(relation, sp.Ge | sp.Gt | sp.Le | sp.Lt):
            sign = "<" if isinstance(relation, sp.Gt | sp.Lt) else r"\leq"
            subject, bound = relation.lhs, tex(relation.rhs)
            is_lower = relation.gts == subject
            side = lower if is_lower else upper
            if subject.is_Symbol and subject not in side:
                side[subject] = f"{bound} {sign} " if is_lower else f" {sign} {bound}"
                others.append((subject, tex(relation)))
                continue
        others.append((None, tex(relation)))
    chains = (
        lower[subject] + tex(subject) + upper[subject]
        if subject in lower and subject in upper
        else shown
        for subject, shown in others
    )
    return ", ".join(f"${shown}$" for shown in dict.fromkeys(chains))


def assignments(witness: Mapping[Any, sp.Basic], show: Callable[[sp.Basic], str]) -> list[str]:
    """List a witness's values in the order of their names, as TeX or as text."""
    pairs = [
        (build(key, *value.variables), value.expr) if isinstance(value, sp.Lambda) else (key, value)
        for key, value in sorted(witness.items(), key=lambda pair: str(pair[0]))
    ]
    return [f"{show(name)} = {show(arranged(value))}" for name, value in pairs]


def _shown(verdict: Verdict) -> list[sp.Basic]:
    trees = [verdict.claim, *verdict.where]
    return trees if verdict.source else [arranged(tree) for tree in trees]


def verdict_tex(verdict: Verdict) -> str:
    """Typeset the claim that a verdict is on."""
    return claim_tex(_shown(verdict)[0])


def evidence_text(verdict: Verdict) -> str:
    """Say in a line or two on what domain the claim was examined, and what came of it."""
    claim, *where = _shown(verdict)
    whole = sorted(tex(s) for s in free_symbols(claim, *where) if s.is_integer)
    calls = sp.Tuple(claim, *where).atoms(OfDensity)
    densities = {getattr(call, "integrand", call.func) for call in calls}
    given = [
        *sorted(
            f"any density ${tex(sp.Symbol(f.__name__))}$ of mean ${tex(f.mean)}$" for f in densities
        ),
        rf"${', '.join(whole)} \in \mathbb{{Z}}$" if whole else "",
        hypotheses(where),
    ]
    domain = f"For {', '.join(filter(None, given))}. " if any(given) else ""
    values = ", ".join(f"${pair}$" for pair in assignments(verdict.witness or {}, tex))
    label = "Reason" if verdict.status == "undecided" else "Method"
    return f"{domain}{values and f'False at {values}. '}{label}: {plain(verdict.method)}."


def plain(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_{}\[\]<>$&|])", r"\\\1", text)


def verdict_markdown(verdict: Verdict) -> str:
    """Display the answer of `check` in a notebook."""
    return f"$$\n{verdict_tex(verdict)}\n$$\n\n**{verdict.status}.** {evidence_text(verdict)}"
