"""Ask z3 whether statements can hold together.

z3 decides polynomial arithmetic, and knows other functions only by some true facts about them. So
"impossible" is final, and a model is only a lead.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import sympy as sp
import z3
from sympy.core.function import AppliedUndef

from fastrates.proof.core.budget import Budget
from fastrates.proof.core.encoding import Encoding
from fastrates.proof.core.language import Known
from fastrates.proof.core.points import Point

# One unit of effort is this many of z3's own steps, or this much CPU time if that ends first.
_EFFORT = 50_000
_SECONDS_PER_EFFORT = 0.4
_THOROUGH_EFFORT = 5
_MAX_TANGENTS = 12
_TACTICS = ["qfnra-nlsat", "smt"]


class Solver:
    """One z3 context, with the budget of one claim."""

    def __init__(self, seconds: float, crashes: int = 0) -> None:
        self.budget = Budget(seconds)
        # z3 crashes now and then. Another limit on its steps keeps a retry from being a replay.
        self._steps = _EFFORT + crashes * _EFFORT // 5
        self.failures = 0
        self._answers: dict[tuple, bool] = {}

    @cached_property
    def context(self) -> z3.Context:
        return z3.Context()

    def impossible(self, statements: Known, thorough: bool = False) -> bool:
        """Return True only if no point satisfies all the statements."""
        key = statements, thorough
        if key not in self._answers:
            self._answers[key] = self._solve(Encoding(statements), thorough)[0]
            self.failures += not self._answers[key]
        return self._answers[key]

    def example(self, statements: Known) -> Point:
        """Return values of the symbols and unknown functions that may satisfy the statements."""
        code = Encoding(statements)
        if (model := self._solve(code, thorough=False)[1]) is None:
            return {}
        return {
            unknown: _exact(model.eval(z3.Real(name, self.context), model_completion=True))
            for unknown, name in code.names.items()
            if isinstance(unknown, sp.Symbol | AppliedUndef)
        }

    def _solve(self, code: Encoding, thorough: bool) -> tuple[bool, Any]:
        """Return whether there is no model, and the last one. A lemma joins once it is broken."""
        unknowns = "".join(f"(declare-const {name} Real)" for name in code.names.values())

        def parse(facts: list[str]) -> list[Any]:
            text = unknowns + "".join(f"(assert {fact})" for fact in facts)
            return list(z3.parse_smt2_string(text, ctx=self.context)) if facts else []

        facts, model = parse([f"(and {' '.join(code.statements + code.facts)} true)"]), None
        tactics, lemmas, tangents = _TACTICS, None, _MAX_TANGENTS * thorough
        effort = _THOROUGH_EFFORT if thorough and not code.graph else 1
        while True:
            result, solver = self._run(facts, tactics, effort)
            if result != z3.sat:
                return result == z3.unsat, model
            model = solver.model()
            lemmas = lemmas or [parse(group) for group in code.lemmas(convexity=thorough)]
            for group in lemmas:
                if broken := [f for f in group if z3.is_false(model.eval(f, True))][:2]:
                    tactics = ["smt"] if group is lemmas[-1] else tactics
                    break
            if not broken and tangents:
                broken, tangents = parse(list(_tangents(code, model, parse))), tangents - 1
            if not broken:
                return False, model
            facts += broken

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
            solver.set(rlimit=effort * self._steps, timeout=1 + int(1500 * wall), ctrl_c=False)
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


def _tangents(code: Encoding, model: Any, parse: Callable) -> Iterator[str]:
    """Yield a tangent of exp that cuts off each point of the model that is off its graph."""
    for u, y in code.graph:
        sides = parse([f"(= {u} {y})"])[0].children()
        exponent, value = (_float(model.eval(side, True)) for side in sides)
        if value > 0 and (miss := abs(math.log(value) - exponent)) > 1e-6:
            middle = min(max((math.log(value) + exponent) / 2, -40), 40)
            grid = 2 ** max(0, math.ceil(math.log2(2 / min(miss, 1))))
            yield code.tangent(u, y, sp.Rational(round(middle * grid), grid))


def _float(value: Any) -> float:
    fraction = (value if z3.is_rational_value(value) else value.approx(20)).as_fraction()
    return float(max(min(fraction, 10**300), -(10**300)))
