"""Ask z3 whether statements can hold together.

z3 decides polynomial arithmetic. Each power, logarithm or other function becomes a fresh
unknown, tied down by true facts about it, so "impossible" is final and a model is only a lead.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import sympy as sp
import z3

from fastrates.proof.language import (
    MAX_DEGREE,
    Above,
    All,
    AtLeast,
    Floor,
    If,
    Log,
    Power,
    Some,
    Zero,
)
from fastrates.proof.points import Undecided, enclosure

_OPERATORS = {
    sp.Add: "(+ {})",
    sp.Mul: "(* {})",
    Above: "(> {} 0.0)",
    AtLeast: "(>= {} 0.0)",
    Zero: "(= {} 0.0)",
    All: "(and true {})",
    Some: "(or false {})",
    If: "(ite {})",
}
_MAX_ROOT = 6


class Encoding:
    """Statements in SMT-LIB, with generated names only."""

    def __init__(self, statements: Iterable[sp.Expr]) -> None:
        self.names: dict[sp.Expr, str] = {}
        self.facts: list[str] = []
        self.integers: list[str] = []
        self.exact = True
        # Pairs (u, y) with y = exp(u) whenever y > 0.
        self.graph: list[tuple[str, str]] = []
        self.statements = [self.term(statement) for statement in statements]

    def term(self, expr: sp.Expr) -> str:
        if expr.is_Rational:
            size = f"(/ {abs(expr.p)}.0 {expr.q}.0)"
            return f"(- {size})" if expr.p < 0 else size
        if isinstance(expr, Above) and expr.args[0].is_integer:
            return self.term(AtLeast(expr.args[0] - 1))
        if expr.func in _OPERATORS:
            return _OPERATORS[expr.func].format(" ".join(map(self.term, expr.args)))
        if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= 4 * MAX_DEGREE:
            return f"(* 1.0 {' '.join([self.term(expr.base)] * int(expr.exp))})"
        if expr.is_Pow and expr.exp.is_Integer and -4 * MAX_DEGREE <= expr.exp < -1:
            inverse = self.term(sp.Pow(expr.base, -1, evaluate=False))
            return f"(* {' '.join([inverse] * int(-expr.exp))})"
        if expr == Log(sp.E):
            return "1.0"
        if expr not in self.names:
            self.names[expr] = f"v{len(self.names)}"
            self.facts += self._describe(expr, self.names[expr])
        return self.names[expr]

    def _describe(self, expr: sp.Expr, y: str) -> list[str]:
        """Return facts about y, the unknown for expr; they say nothing where it is undefined."""
        if expr.is_Symbol:
            self.integers += [y] if expr.is_integer else []
            return []
        if not (expr.is_Function or expr in (sp.E, sp.pi) or expr.is_Pow and expr.exp == -1):
            raise Undecided("a power is too large, or a value is not a real number")
        x = self.term(expr.args[0]) if expr.args else ""
        if expr.is_Pow:
            return [f"(or (= {x} 0.0) (= (* {x} {y}) 1.0))"]
        if isinstance(expr, Floor):
            self.integers.append(y)
            return [f"(<= {y} {x})", f"(< {x} (+ {y} 1.0))"]
        if isinstance(expr, Power) and _is_root(expr):
            top, bottom = expr.args[1].as_numer_denom()
            left, right = f" {y}" * bottom + f" {x}" * -top, f" {x}" * top
            guard = f"({'>' if top <= 0 else '>='} {x} 0.0)"
            return [f"(>= {y} 0.0)", f"(=> {guard} (= (* 1.0{left}) (* 1.0 1.0{right})))"]
        self.exact = False
        facts = self._enclose(expr, y)
        if expr == sp.E:
            self.graph.append(("1.0", y))
        elif isinstance(expr, Log):
            self.graph.append((y, x))
        elif isinstance(expr, Power):
            base, exponent = expr.args
            if base == sp.E:
                self.graph.append((self.term(exponent), y))
                return [*facts, f"(> {y} 0.0)"]
            self.graph.append((f"(* {self.term(exponent)} {self.term(Log(base))})", y))
            facts += [f"(>= {y} 0.0)", f"(= (> {x} 0.0) (> {y} 0.0))"]
        elif isinstance(expr, sp.sin | sp.cos):
            sine, cosine = (self.term(f(expr.args[0], evaluate=False)) for f in (sp.sin, sp.cos))
            facts += [f"(= (+ (* {sine} {sine}) (* {cosine} {cosine})) 1.0)"]
        elif isinstance(expr, sp.atan):
            facts += [f"(< (- {self.term(sp.pi)}) (* 2.0 {y}) {self.term(sp.pi)})"]
        elif hasattr(expr, "facts"):
            facts += [self.term(fact) for fact in expr.facts()]
        return facts

    def _enclose(self, expr: sp.Expr, y: str) -> list[str]:
        if expr.free_symbols:
            return []
        constant = expr.replace(Log, lambda x: sp.log(x, evaluate=False))
        constant = constant.replace(Power, lambda b, e: sp.Pow(b, e, evaluate=False))
        try:
            low, high = enclosure(constant, 40)
        except Undecided:
            return []
        return [f"(< {self.term(low)} {y} {self.term(high)})"]

    def order_facts(self) -> list[str]:
        """The exponential function is increasing."""
        return [
            f"(=> (and (> {y} 0.0) (> {z} 0.0)) (and (= (< {u} {v}) (< {y} {z}))"
            f" (= (> {u} {v}) (> {y} {z}))))"
            for (u, y), (v, z) in combinations([("0.0", "1.0"), *self.graph], 2)
        ]

    def tangent_facts(self) -> list[str]:
        """exp(u) >= 1 + u, and the same for -u."""
        return [
            f"(=> (and (> {y} 0.0) (not (= {u} 0.0)))"
            f" (and (> {y} (+ 1.0 {u})) (< (* {y} (- 1.0 {u})) 1.0)))"
            for u, y in self.graph
        ]


def _is_root(power: sp.Expr) -> bool:
    exponent = power.args[1]
    return bool(exponent.is_Rational and exponent.q <= _MAX_ROOT and abs(exponent.p) <= 12)


class Solver:
    """One z3 context. Effort is counted in z3's own steps, so that verdicts repeat."""

    def __init__(self) -> None:
        self.context = z3.Context()

    def impossible(self, statements: Sequence[sp.Expr], effort: int = 30_000) -> bool:
        code = Encoding(statements)
        facts = code.order_facts()
        if self._run(code, facts, effort)[0] == z3.unsat:
            return True
        if code.graph and self._run(code, facts + code.tangent_facts(), effort)[0] == z3.unsat:
            return True
        return bool(code.integers) and self._run(code, facts, effort, True)[0] == z3.unsat

    def example(self, statements: Sequence[sp.Expr], effort: int = 100_000) -> dict | None:
        """Return values of the symbols that may satisfy the statements."""
        code = Encoding(statements)
        result, solver = self._run(code, code.order_facts(), effort, bool(code.integers))
        if result != z3.sat:
            return None
        model = solver.model()
        return {
            symbol: _exact(model.eval(z3.Real(name, self.context), model_completion=True))
            for symbol, name in code.names.items()
            if symbol.is_Symbol
        }

    def _run(self, code: Encoding, facts: list[str], effort: int, whole: bool = False) -> Any:
        text = [f"(declare-const {name} Real)" for name in code.names.values()]
        if whole:
            text += [f"(declare-const i{v} Int) (assert (= {v} i{v}))" for v in code.integers]
        text += [f"(assert {fact})" for fact in (*code.statements, *code.facts, *facts)]
        solver = z3.Tactic("smt" if whole else "qfnra-nlsat", self.context).solver()
        solver.set(rlimit=effort, timeout=2000, ctrl_c=False)
        solver.from_string("\n".join(text))
        return solver.check(), solver


def _exact(value: Any) -> sp.Expr:
    if z3.is_rational_value(value):
        return sp.Rational(value.numerator_as_long(), value.denominator_as_long())
    coefficients = [_exact(c) for c in reversed(value.poly())]
    return sp.Poly(coefficients, sp.Symbol("x")).real_roots()[value.index() - 1]
