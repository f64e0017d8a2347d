"""Evaluate the prover's language in floating point, at many points at once."""

import math
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from fastrates.proof.core import language
from fastrates.proof.core.language import (
    RELATIONS,
    Above,
    All,
    If,
    Log,
    Power,
    Some,
    Total,
    Vanishes,
)

# A total is added term by term this far, and the rest of a smooth one is taken as an integral.
_TERMS = 24
_RULES = [np.polynomial.legendre.leggauss(size) for size in (32, 48)]
# What the integral may miss, as a share of the last term that was added.
_TAIL_ERROR = 1e-4
# Margins are relative to the size of the numbers involved, so below this they are round-off.
ROUND_OFF = 1e-14
_FAR = 1e40
# Below this a power may have underflowed, and it is treated as unknown.
_TINY = 1e-100
_SMALLEST = 1e-290


def _gamma(x: float) -> float:
    return math.gamma(x) if _TINY < x < 170 else math.nan


_FUNCTIONS: dict[Any, Any] = {
    language.Floor: np.floor,
    language.Alternating: lambda n: 1 - 2 * (n % 2),
    language.Sin: np.sin,
    language.Cos: np.cos,
    language.Atan: np.arctan,
    language.Erf: np.vectorize(math.erf, otypes=[float]),
    language.Gamma: np.vectorize(_gamma, otypes=[float]),
}


class Values(NamedTuple):
    """Values, and for each a scale of which its round-off is a tiny fraction."""

    value: Any
    noise: Any


def exact(value: Any) -> Values:
    return Values(value, abs(value))


class Floats:
    """Evaluates at given values of the symbols. What is unknown or undefined is NaN.

    An unknown function has the values in its table, and is 1 elsewhere. A density has a formula.
    """

    def __init__(self, values: dict[sp.Expr, Values], formulas: dict, tables: dict) -> None:
        self.values, self.formulas, self.tables = values, formulas, tables

    def margin(self, statement: sp.Expr) -> Any:
        """Return by how much, in units of its noise, the statement holds; negative if it fails."""
        if isinstance(statement, RELATIONS):
            gap, noise = self.of(statement.args[0])
            margin = gap / (noise + _SMALLEST)
            return {Vanishes: -abs(margin), Above: margin - 1e-300}.get(statement.func, margin)
        combine, margin = (np.minimum, np.inf) if isinstance(statement, All) else (np.fmax, -np.inf)
        unknown = False
        for part in map(self.margin, statement.args):
            margin, unknown = combine(margin, part), unknown | np.isnan(part)
        return np.where(isinstance(statement, Some) & unknown & (margin < 0), np.nan, margin)

    def of(self, expr: sp.Expr) -> Values:
        if expr not in self.values:
            self.values[expr] = self._compute(expr)
        return self.values[expr]

    def tabulate(self, call: AppliedUndef, value: Any) -> None:
        """Give an unknown function this value at the call's arguments, unless it has one there."""
        row = [self.of(arg).value for arg in call.args], value
        self.tables.setdefault(call.func, []).append(row)

    def _compute(self, expr: sp.Expr) -> Values:
        if expr.is_Rational or expr is sp.pi or expr is sp.E:
            return exact(np.float64(expr))
        if isinstance(expr, If):
            test = self.margin(expr.args[0])
            pairs = zip(*map(self.of, expr.args[1:]), strict=True)
            return Values(
                *(np.where(test >= 0, a, np.where(test < 0, b, np.nan)) for a, b in pairs)
            )
        if isinstance(expr, Total):
            return self._total(expr)
        args = [self.of(arg) for arg in expr.args]
        if expr.is_Add:
            return Values(*(sum(column) for column in zip(*args, strict=True)))
        if expr.is_Mul:
            x, noise = args[0]
            for y, other in args[1:]:
                x, noise = x * y, noise * abs(y) + other * abs(x)
            return Values(x, noise)
        if isinstance(expr, sp.Pow | Power):
            return _power(*args)
        if isinstance(expr, Log):
            log = np.log(args[0].value)
            return Values(log, abs(log) + args[0].noise / args[0].value)
        if expr.func in _FUNCTIONS:
            value = _FUNCTIONS[expr.func](args[0].value)
            return Values(value, abs(value) + args[0].noise)
        if expr.func in self.formulas:
            variable, body = self.formulas[expr.func]
            return self.of(body.xreplace({variable: expr.args[0]}))
        if isinstance(expr, AppliedUndef):
            return self._look_up(expr, args)
        return exact(np.float64(np.nan))

    def _look_up(self, call: AppliedUndef, args: list[Values]) -> Values:
        value = np.where(np.isnan(sum(arg.value for arg in args)), np.nan, 1.0)
        for places, entry in reversed(self.tables.get(call.func, [])):
            misses = sum(abs(arg.value - place) for arg, place in zip(args, places, strict=False))
            value = np.where(misses == 0, entry, value)
        return exact(value)

    def _total(self, total: Total) -> Values:
        low = self.of(total.ends[0]).value
        high = _FAR if total.endless else self.of(total.ends[1]).value
        parameters = list(map(self.of, total.parameters))
        # Indices run along a new first axis, so that totals can nest.
        axes = max(1, *(np.ndim(x) for x in (low, high, *(p.value for p in parameters))))

        def terms(indices: Any) -> Values:
            values = dict(zip(total.slots, [exact(indices), *parameters], strict=True))
            return Floats(self._symbols() | values, self.formulas, self.tables).of(total.body)

        indices = low + np.arange(_TERMS).reshape(-1, *[1] * axes)
        identity = float(total.operation.identity)
        value, noise = (np.where(indices <= high, x, identity) for x in terms(indices))
        short = high - low < _TERMS
        if total.operation is sp.Mul:
            return exact(np.where(short, value.prod(axis=0), np.nan))
        tail: Any = np.nan
        error: Any = np.nan
        if not np.all(short) and not language.parts(total.body, If, *language.OPAQUE):
            rough, tail = (
                _tail(lambda x: terms(x).value, low + _TERMS, high, rule, axes) for rule in _RULES
            )
            error = abs(tail - rough) + _TAIL_ERROR * abs(value[-1])
            error += ROUND_OFF * _tail(
                lambda x: terms(x).noise, low + _TERMS, high, _RULES[0], axes
            )
        tail, error = np.where(short, 0, tail), np.where(short, 0, error)
        return Values(value.sum(axis=0) + tail, noise.sum(axis=0) + error / ROUND_OFF)

    def _symbols(self) -> dict[sp.Expr, Values]:
        return {expr: values for expr, values in self.values.items() if expr.is_Symbol}


def _power(base: Values, exponent: Values) -> Values:
    (x, noise), (y, other) = base, exponent
    growth = np.where(x == 0, 0, abs(y * noise / x) + abs(other * np.log(abs(x))))
    power = np.where((abs(x**y) < _TINY) & (x != 0), np.nan, x**y)
    return Values(power, abs(power) * (1 + growth))


def _tail(f: Any, first: Any, last: Any, rule: Any, axes: int) -> Any:
    """Estimate f(first) + ... + f(last) by the midpoint rule of Euler and Maclaurin."""
    nodes, weights = (x.reshape(-1, *[1] * axes) for x in ((rule[0] + 1) / 2, rule[1] / 2))
    span = np.log1p((last - first + 1) / _TERMS)
    growth = np.exp(span * nodes**2)
    values = np.nan_to_num(f(first - 0.5 + _TERMS * (growth - 1)))
    integral = (weights * values * _TERMS * growth * 2 * span * nodes).sum(axis=0)
    flat = np.zeros([1] * (axes + 1))
    a, b, c, d = (np.nan_to_num(f(x + flat) + flat)[0] for x in (first - 1, first, last, last + 1))
    return integral + ((b - a) - (d - c)) / 24
