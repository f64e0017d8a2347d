"""Write statements as polynomial arithmetic, in the language that z3 reads.

Each power, logarithm or other function becomes a fresh unknown, tied down by true facts about it.
"""

from collections.abc import Iterable
from itertools import combinations, permutations

import sympy as sp

from fastrates.proof.core.language import (
    MAX_DEGREE,
    OPAQUE,
    Above,
    All,
    AtLeast,
    Gamma,
    If,
    Log,
    Power,
    Rising,
    Some,
    Undecided,
    Vanishes,
    facts,
    symbols_of,
    whole,
)
from fastrates.proof.core.points import enclosure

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
_DIGITS = 15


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
        # For each increasing function, and each other function, its arguments and values.
        self.rising: dict[type, list[tuple[str, str]]] = {}
        self.calls: dict[type, list[tuple[list[str], str]]] = {}
        self.statements = [self.term(statement) for statement in statements]

    def term(self, expr: sp.Expr) -> str:
        if expr.is_Rational:
            size = f"(/ {abs(expr.p)}.0 {expr.q}.0)"
            return f"(- {size})" if expr.p < 0 else size
        if isinstance(expr, Above) and whole(expr.args[0]):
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
        self.integers += [y] if whole(expr) and not isinstance(expr, Gamma) else []
        if expr.is_Symbol:
            return []
        if not (expr.is_Function or expr == sp.pi or expr.is_Pow and expr.exp == -1):
            raise Undecided("a power is too large, or a value is not a real number")
        if isinstance(expr, Power) and expr.args[0] == sp.E:
            self.graph.append((self.term(expr.args[1]), y))
            return [f"(> {y} 0.0)", *self._enclose(expr, y)]
        x = self.term(expr.args[0]) if expr.args else ""
        if expr.is_Pow:
            return [f"(or (= {x} 0.0) (= (* {x} {y}) 1.0))"]
        if isinstance(expr, Power) and _is_root(expr):
            top, bottom = expr.args[1].p, expr.args[1].q
            left, right = f" {y}" * bottom + f" {x}" * -top, f" {x}" * top
            guard = f"({'>' if top <= 0 else '>='} {x} 0.0)"
            return [f"(>= {y} 0.0)", f"(=> {guard} (= (* 1.0{left}) (* 1.0 1.0{right})))"]
        found = [*self._enclose(expr, y), *map(self.term, facts(expr))]
        if isinstance(expr, Log):
            self.graph.append((y, x))
        elif isinstance(expr, Power):
            base, exponent = expr.args
            self.graph.append((f"(* {self.term(exponent)} {self.term(Log(base))})", y))
            found += [f"(>= {y} 0.0)", f"(= (> {x} 0.0) (> {y} 0.0))"]
            self.powers.setdefault(self.term(exponent), []).append((x, y))
        elif isinstance(expr, Rising):
            self.rising.setdefault(expr.func, [("0.0", "0.0")]).extend(
                [(x, y), (f"(- {x})", f"(- {y})")]
            )
        elif isinstance(expr, OPAQUE):
            self.calls.setdefault(expr.func, []).append((list(map(self.term, expr.args)), y))
        return found

    def _enclose(self, expr: sp.Expr, y: str) -> list[str]:
        if symbols_of(expr):
            return []
        try:
            low, high = enclosure(expr, _DIGITS, {})
        except Undecided:
            return []
        return [f"(< {self.term(low)} {y} {self.term(high)})"]

    def lemmas(self, convexity: bool) -> list[list[str]]:
        """Return true facts in groups, plainest first: order, tangents of exp, and integers."""
        equal = [
            f"(=> (and {' '.join(map('(= {} {})'.format, xs, us))}) (= {y} {z}))"
            for calls in self.calls.values()
            for (xs, y), (us, z) in combinations(calls, 2)
            if len(xs) == len(us)
        ]
        powers = [
            f"(=> (and (> {e} 0.0) (>= {x} 0.0) (>= {a} 0.0)) {_same_order(x, a, y, b)})"
            for e, pairs in self.powers.items()
            for (x, y), (a, b) in combinations([("1.0", "1.0"), *pairs], 2)
        ]
        graph = [("0.0", "1.0"), *self.graph]
        order = [
            f"(=> (and (> {y} 0.0) (> {z} 0.0)) {_same_order(u, v, y, z)})"
            for (u, y), (v, z) in combinations(graph, 2)
        ]
        order += [
            _same_order(u, v, y, z)
            for pairs in self.rising.values()
            for (u, y), (v, z) in combinations(pairs, 2)
        ]
        tangents = [
            f"(=> (and (> {y} 0.0) (> {z} 0.0) (not (= {u} {v})))"
            f" (> {y} (* {z} (+ 1.0 (- {u} {v})))))"
            for (u, y), (v, z) in permutations(graph, 2)
            if convexity or "1.0" in (y, z)
        ]
        return [equal + powers + order, tangents, [f"(is_int {name})" for name in self.integers]]

    def tangent(self, u: str, y: str, c: sp.Rational) -> str:
        """Return what exp(d) >= 1 + d says about y = exp(u), for d = u - c and d = c - u."""
        digits = _DIGITS // 2 + max(0, int(-c))
        low, high = map(self.term, enclosure(Power(sp.E, c), digits, {}))
        step = f"(- {u} {self.term(c)})"
        above = f"(or (< {step} (- 1.0)) (>= {y} (* {low} (+ 1.0 {step}))))"
        return f"(=> (> {y} 0.0) (and {above} (<= (* {y} (- 1.0 {step})) {high})))"


def _same_order(a: str, b: str, c: str, d: str) -> str:
    return f"(and (= (< {a} {b}) (< {c} {d})) (= (> {a} {b}) (> {c} {d})))"


def _is_root(power: sp.Expr) -> bool:
    exponent = power.args[1]
    return bool(exponent.is_Rational and exponent.q <= _MAX_ROOT and abs(exponent.p) <= 12)
