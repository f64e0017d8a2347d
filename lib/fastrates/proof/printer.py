"""A SymPy tree as TeX, in the tree's own order and with nothing evaluated."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter

from fastrates.proof.densities import OfDensity
from fastrates.proof.syntax import ATOM, POWER, PRODUCT
from fastrates.proof.verbatim import walk
from fastrates.proof.writing import chained, divisor, indicated, level, without_minus, write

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
# An exponent with more names and numbers than this reads better inside exp(...).
_RAISED = 6
_NAMED = ("log", "exp", "min", "max", "sin", "cos", "tan", "sinh", "cosh", "tanh")


class AsWritten(LatexPrinter):
    """SymPy's printer sorts terms and cancels factors. This one shows the tree as it stands."""

    def __init__(self, decimals: Mapping[sp.Rational, str] | None = None) -> None:
        """Show the numbers in `decimals` as they were typed, and not as fractions."""
        super().__init__()
        self.decimals = decimals or {}

    def _print(self, expr: Any, **options: Any) -> str:
        if expr is sp.E:
            return r"\mathrm{e}"
        if not isinstance(expr, sp.Basic) or not expr.args or hasattr(expr, "_latex"):
            return super()._print(expr, **options)
        if isinstance(expr, sp.UnevaluatedExpr):
            return self._print(expr.args[0])
        if isinstance(expr, sp.Rel) or chained(expr):
            return " ".join(term for side in self.links(expr) for term in side)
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
        # A decimal may show as a product with a power of ten.
        binds = PRODUCT if expr in self.decimals else level(expr)
        return self._print(expr) if binds >= loosest else _round(self._print(expr))

    def links(self, expr: sp.Basic) -> list[list[str]]:
        """Return the terms of each side of a chain, with the sign that stands before the side."""
        chain = expr.args if isinstance(expr, sp.And) else [expr]
        sides = [self.side(chain[0].lhs)]
        for link in chain:
            first, *rest = self.side(link.rhs)
            sides.append([f"{_SIGNS[link.rel_op]} {first}", *rest])
        return sides

    def side(self, expr: sp.Expr) -> list[str]:
        return self.terms(expr) if expr.is_Add else [self._print(expr)]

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
        if expr.is_Rational and expr not in self.decimals:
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
        if isinstance(expr, sp.exp) and sum(not part.args for part in walk([first])) <= _RAISED:
            return rf"\mathrm{{e}}^{{{self.exponent(first)}}}"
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
        top, _, bottom = self.decimals.get(abs(expr), write(abs(expr))).partition("/")
        top = re.sub(r"[eE]\+?(.*)", r" \\cdot 10^{\1}", top).removeprefix(r"1 \cdot ")
        return "- " * (expr.p < 0) + (rf"\frac{{{top}}}{{{bottom}}}" if bottom else top)

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        stem = expr.name.rstrip("'")
        if stem.isidentifier() and "" in stem.split("_"):
            return r"\mathit{" + expr.name.replace("_", r"\_") + "}"
        tex = super()._print_Symbol(sp.Symbol(stem), style)
        # SymPy would set a word as a product of its letters.
        return re.sub(r"^[A-Za-z]{2,}", r"\\mathit{\g<0>}", tex) + expr.name[len(stem) :]


def _is_open_ended(expr: sp.Expr) -> bool:
    return isinstance(expr, (*_OPEN_ENDED, sp.Integral)) or (
        expr.is_Mul and _is_open_ended(expr.args[-1])
    )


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
    return AsWritten()._print(expr)


def width(tex: str) -> int:
    """Estimate the number of characters that show."""
    visible = re.sub(r"\\(left|right|frac|limits|operatorname|math..|text)|[{}^_ ]", "", tex)
    return len(re.sub(r"\\[a-zA-Z]+", "x", visible))
