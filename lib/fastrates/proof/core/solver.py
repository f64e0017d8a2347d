"""Ask z3 whether statements can hold together.

z3 decides polynomial arithmetic. Each power, logarithm or other function becomes a fresh
unknown, tied down by true facts about it, so "impossible" is final and a model is only a lead.
"""

import time
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import sympy as sp
import z3

from fastrates.proof.core.budget import Budget
from fastrates.proof.core.language import (
    MAX_DEGREE,
    Above,
    All,
    AtLeast,
    Floor,
    Gamma,
    If,
    Known,
    Log,
    Power,
    Some,
    Vanishes,
    untranslate,
)
from fastrates.proof.core.points import Point, Undecided, enclosure
from fastrates.proof.densities import OfDensity

_OPERATORS = {
    sp.Add: "(+ {})",
    sp.Mul: "(* {})",
    Above: "(> {} 0.0)",
    AtLeast: "(>= {} 0.0)",
    Vanishes: "(= {} 0.0)",
    All: "(and true {})",
    Some: "(or false {})",
    If: "(ite {})",
}
_MAX_ROOT = 6
_EFFORT = 50_000
_SECONDS_PER_EFFORT = 0.5


class Encoding:
    """Statements in SMT-LIB, with generated names only."""

    def __init__(self, statements: Iterable[sp.Expr]) -> None:
        self.names: dict[sp.Expr, str] = {}
        self.facts: list[str] = []
        self.integers: list[str] = []
        # Pairs (u, y) with y = exp(u) whenever y > 0.
        self.graph: list[tuple[str, str]] = []
        # For each exponent e, pairs (x, y) with y = x**e.
        self.powers: dict[str, list[tuple[str, str]]] = {}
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
        if expr not in self.names:
            self.names[expr] = f"v{len(self.names)}"
            self.facts += self._describe(expr, self.names[expr])
        return self.names[expr]

    def _describe(self, expr: sp.Expr, y: str) -> list[str]:
        """Return facts about y, the unknown for expr; they say nothing where it is undefined."""
        if expr.is_Symbol:
            self.integers += [y] if expr.is_integer else []
            return []
        if not (expr.is_Function or expr == sp.pi or expr.is_Pow and expr.exp == -1):
            raise Undecided("a power is too large, or a value is not a real number")
        if isinstance(expr, Power) and expr.args[0] == sp.E:
            self.graph.append((self.term(expr.args[1]), y))
            return [f"(> {y} 0.0)", *self._enclose(expr, y)]
        x = self.term(expr.args[0]) if expr.args else ""
        if expr.is_Pow:
            return [f"(or (= {x} 0.0) (= (* {x} {y}) 1.0))"]
        if isinstance(expr, Floor):
            self.integers.append(y)
            return [f"(<= {y} {x})", f"(< {x} (+ {y} 1.0))"]
        if isinstance(expr, Power) and _is_root(expr):
            top, bottom = expr.args[1].p, expr.args[1].q
            left, right = f" {y}" * bottom + f" {x}" * -top, f" {x}" * top
            guard = f"({'>' if top <= 0 else '>='} {x} 0.0)"
            return [f"(>= {y} 0.0)", f"(=> {guard} (= (* 1.0{left}) (* 1.0 1.0{right})))"]
        facts = self._enclose(expr, y)
        if isinstance(expr, Log):
            self.graph.append((y, x))
        elif isinstance(expr, Power):
            base, exponent = expr.args
            self.graph.append((f"(* {self.term(exponent)} {self.term(Log(base))})", y))
            facts += [f"(>= {y} 0.0)", f"(= (> {x} 0.0) (> {y} 0.0))"]
            self.powers.setdefault(self.term(exponent), []).append((x, y))
        elif isinstance(expr, sp.sin | sp.cos):
            sine, cosine = (self.term(f(expr.args[0], evaluate=False)) for f in (sp.sin, sp.cos))
            facts += [f"(= (+ (* {sine} {sine}) (* {cosine} {cosine})) 1.0)"]
        elif isinstance(expr, Gamma):
            facts += [f"(> {y} 0.0)"]
        elif isinstance(expr, sp.atan):
            facts += [f"(< (- {self.term(sp.pi)}) (* 2.0 {y}) {self.term(sp.pi)})"]
        elif isinstance(expr, OfDensity):
            bounds = zip(("<=", ">="), expr.bounds, strict=True)
            facts += [f"({side} {end}.0 {y})" for side, end in bounds if end is not None]
        return facts

    def _enclose(self, expr: sp.Expr, y: str) -> list[str]:
        if expr.free_symbols:
            return []
        try:
            low, high = enclosure(untranslate(expr), 15, {})
        except Undecided:
            return []
        return [f"(< {self.term(low)} {y} {self.term(high)})"]

    def lemmas(self) -> list[list[str]]:
        """Return true facts, plainest first: powers and exp are monotone, and exp(u) >= 1 + u."""
        powers = [
            f"(=> (and (> {e} 0.0) (>= {x} 0.0) (>= {a} 0.0)) {_same_order(x, a, y, b)})"
            for e, pairs in self.powers.items()
            for (x, y), (a, b) in combinations([("1.0", "1.0"), *pairs], 2)
        ]
        order = [
            f"(=> (and (> {y} 0.0) (> {z} 0.0)) {_same_order(u, v, y, z)})"
            for (u, y), (v, z) in combinations([("0.0", "1.0"), *self.graph], 2)
        ]
        tangents = [
            f"(=> (and (> {y} 0.0) (not (= {u} 0.0)))"
            f" (and (> {y} (+ 1.0 {u})) (< (* {y} (- 1.0 {u})) 1.0)))"
            for u, y in self.graph
        ]
        return [powers + order, tangents, [f"(is_int {name})" for name in self.integers]]


def _same_order(a: str, b: str, c: str, d: str) -> str:
    return f"(and (= (< {a} {b}) (< {c} {d})) (= (> {a} {b}) (> {c} {d})))"


def _is_root(power: sp.Expr) -> bool:
    exponent = power.args[1]
    return bool(exponent.is_Rational and exponent.q <= _MAX_ROOT and abs(exponent.p) <= 12)


class Solver:
    """One z3 context. Effort is counted in z3's own steps, so that verdicts repeat."""

    def __init__(self, seconds: float) -> None:
        self.context = z3.Context()
        self.budget = Budget(seconds)
        self._answers: dict[tuple, bool] = {}

    def impossible(self, statements: Known, thorough: bool = False) -> bool:
        """Return True only if no point satisfies all the statements."""
        key = statements, thorough
        if key not in self._answers:
            self._answers[key] = self._solve(Encoding(statements), 50 if thorough else 1)[0]
        return self._answers[key]

    def example(self, statements: Known) -> Point:
        """Return values of the symbols that may satisfy the statements."""
        code = Encoding(statements)
        if (model := self._solve(code, 3)[1]) is None:
            return {}
        return {
            symbol: _exact(model.eval(z3.Real(name, self.context), model_completion=True))
            for symbol, name in code.names.items()
            if symbol.is_Symbol
        }

    def _solve(self, code: Encoding, effort: int) -> tuple[bool, Any]:
        """Return whether there is no model, and the last one. A lemma joins once it is broken."""
        unknowns = "".join(f"(declare-const {name} Real)" for name in code.names.values())

        def parse(facts: list[str]) -> list[Any]:
            text = unknowns + "".join(f"(assert {fact})" for fact in facts)
            return list(z3.parse_smt2_string(text, ctx=self.context)) if facts else []

        facts, model = parse([f"(and {' '.join(code.statements + code.facts)} true)"]), None
        tactics, lemmas = ["qfnra-nlsat", "smt"], None
        while True:
            result, solver = self._run(facts, tactics, effort)
            if result != z3.sat:
                return result == z3.unsat, model
            model, lemmas = solver.model(), lemmas or [parse(group) for group in code.lemmas()]
            for group in lemmas:
                if broken := [
                    f for f in group if z3.is_false(model.eval(f, model_completion=True))
                ]:
                    break
            else:
                return False, model
            facts += broken[:2]
            tactics = ["smt"] if group is lemmas[-1] else tactics

    def _run(self, facts: list[Any], tactics: list[str], effort: int) -> Any:
        for tactic in tactics:
            result, solver = self._check(facts, tactic, effort)
            if result != z3.unknown:
                break
        return result, solver

    def _check(self, facts: list[Any], tactic: str, effort: int) -> Any:
        """Run z3 until it answers, uses up its steps, or has had its share of CPU time.

        The step count misses some big-number work, and z3's only other limit is a wall clock. So
        a run that the clock cut short of its CPU time is repeated, with longer on the clock.
        """
        wall = allowed = min(self.budget.left() / 2, effort * _SECONDS_PER_EFFORT)
        while True:
            solver = z3.Tactic(tactic, self.context).solver()
            solver.set(rlimit=effort * _EFFORT, timeout=1 + int(1500 * wall), ctrl_c=False)
            solver.add(facts)
            cpu, clock = time.process_time(), time.monotonic()
            result = solver.check()
            cpu, clock = time.process_time() - cpu, time.monotonic() - clock
            if result != z3.unknown or clock < wall or cpu >= allowed:
                return result, solver
            wall = clock * min(allowed / max(cpu, 1e-3), 30)


def _exact(value: Any) -> sp.Expr:
    if z3.is_rational_value(value):
        return sp.Rational(value.numerator_as_long(), value.denominator_as_long())
    coefficients = [_exact(c) for c in reversed(value.poly())]
    return sp.Poly(coefficients, sp.Symbol("x")).real_roots()[value.index() - 1]
