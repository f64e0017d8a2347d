"""A normal form for powers and logarithms, under which most identities cancel to zero.

A logarithm is split over the positive factors of its argument, and b**e is read as
exp(e*log(b)). What is left is a rational function of symbols, logarithms and powers.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cmp_to_key, lru_cache
from typing import Any

import sympy as sp
from sympy.polys.fields import FracField

from fastrates.proof.core.language import (
    MAX_DEGREE,
    Above,
    AtLeast,
    Gamma,
    Known,
    Log,
    Power,
    Undecided,
    Vanishes,
    parts,
    symbols_of,
)


def leaves(expr: sp.Expr) -> set[sp.Expr]:
    """Return what the expression is a rational function of."""
    if expr.is_Add or expr.is_Mul or expr.is_Pow:
        return set().union(*map(leaves, expr.args))
    return set() if expr.is_Rational else {expr}


@cache
def _field(size: int) -> Any:
    return FracField(sp.symbols(f"x:{size}"), sp.ZZ)


@lru_cache(maxsize=2048)
def _fraction(expr: sp.Expr) -> tuple[Any, Any, list[sp.Expr]]:
    """Return the numerator and denominator in lowest terms, and their variables."""
    variables = sorted(leaves(expr), key=cmp_to_key(sp.Basic.compare)) or [sp.pi]
    field = _field(len(variables))

    def build(node: sp.Expr) -> Any:
        if node.is_Add or node.is_Mul:
            return (sum if node.is_Add else math.prod)(map(build, node.args))
        if node.is_Pow:
            if not node.exp.is_Integer or abs(node.exp) > 4 * MAX_DEGREE:
                raise Undecided("a power is too large")
            return build(node.base) ** int(node.exp)
        return field(node.p) / node.q if node.is_Rational else field.gens[variables.index(node)]

    value = build(expr)
    top, bottom = value.numer.cancel(value.denom)
    return top, bottom, variables


def cancel(expr: sp.Expr) -> sp.Expr:
    top, bottom, variables = _fraction(expr)
    return top.as_expr(*variables) / bottom.as_expr(*variables)


@lru_cache(maxsize=2048)
def factors(expr: sp.Expr) -> tuple[sp.Rational, list[tuple[sp.Expr, int]]]:
    """Return a constant, and irreducible factors with their powers, negative in the denominator."""
    top, bottom, variables = _fraction(expr)
    (above, upper), (below, lower) = top.factor_list(), bottom.factor_list()
    found = [*upper, *((factor, -power) for factor, power in lower)]
    return sp.Rational(above, below), [(f.as_expr(*variables), power) for f, power in found]


def collect(expr: sp.Expr, by: Callable[[sp.Expr], bool]) -> dict[sp.Expr, sp.Expr]:
    """Map each product of the chosen leaves in the numerator to its coefficient."""
    top, _, variables = _fraction(expr)
    groups: dict[sp.Expr, sp.Expr] = defaultdict(int)
    for powers, coefficient in top.terms():
        chosen, others = sp.sift(zip(variables, powers, strict=True), lambda p: by(p[0]), True)
        groups[_product(chosen)] += int(coefficient) * _product(others)
    return groups


def _product(powers: list[tuple[sp.Expr, int]]) -> sp.Expr:
    return sp.Mul(*(base**power for base, power in powers if power))


def denominator(expr: sp.Expr) -> sp.Expr:
    _, bottom, variables = _fraction(expr)
    return bottom.as_expr(*variables)


def leading(expr: sp.Expr, leaf: sp.Expr) -> sp.Expr:
    """Return the coefficient, in the numerator, of the highest power of a leaf."""
    groups = collect(expr, lambda other: other == leaf)
    return groups[max(groups, key=lambda power: 0 if power == 1 else power.as_base_exp()[1])]


def linear(expr: sp.Expr, leaf: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (slope, root) if the numerator is slope*(leaf - root), with no other use of leaf."""
    groups = collect(expr, lambda other: other.has(leaf))
    if groups.keys() - {sp.S.One} != {leaf}:
        return None
    return groups[leaf], cancel(-groups[sp.S.One] / groups[leaf])


def roots(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Solve expr = 0 for x if it is linear in x, in x**2 or in log(x)."""
    if line := linear(expr, x):
        return [line[1]]
    groups = collect(expr, lambda leaf: leaf.has(x))
    if groups.keys() == {sp.S.One, x**2}:
        size = Power(cancel(-groups[sp.S.One] / groups[x**2]), sp.S.Half)
        return [size, -size]
    line = linear(expr, Log(x))
    return [Power(sp.E, line[1])] if line and not line[1].has(x) else []


def evident(expr: sp.Expr, known: Known, strict: bool) -> bool:
    """Return whether its form, and one hypothesis for each part, make it positive or at least 0."""
    if expr.is_Rational:
        return expr.p > 0 or (expr.p == 0 and not strict)
    if expr is sp.pi or expr is sp.E or isinstance(expr, Gamma):
        return True
    constant, rest = expr.as_coeff_Add()
    for fact in known:
        if isinstance(fact, Above | AtLeast):
            offset, same = fact.args[0].as_coeff_Add()
            enough = not strict or isinstance(fact, Above)
            if same == rest and (constant > offset or (constant == offset and enough)):
                return True
    if isinstance(expr, Power):
        return not strict or evident(expr.args[0], known, strict)
    if expr.is_Pow:
        even = expr.exp % 2 == 0 and (not strict or expr.exp < 0)
        return even or evident(expr.base, known, strict and expr.exp > 0)
    if expr.is_Add:
        weakly = all(evident(term, known, False) for term in expr.args)
        return weakly and (not strict or any(evident(term, known, True) for term in expr.args))
    return bool(expr.is_Mul) and all(evident(factor, known, strict) for factor in expr.args)


class NormalForm:
    """Rewrites expressions that are defined, have no ``If``, and whose bases are positive.

    `sign` gives the strict sign of an expression on the domain, or 0 if it does not know.
    """

    def __init__(self, sign: Callable[[sp.Expr], int]) -> None:
        self.sign = sign

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        top, bottom, variables = _fraction(expr.xreplace({e: self._leaf(e) for e in leaves(expr)}))
        common = [min(column) for column in zip(*bottom.monoms(), strict=True)]
        return cancel(self._merge(top, variables, common) / self._merge(bottom, variables, common))

    def _leaf(self, leaf: sp.Expr) -> sp.Expr:
        if isinstance(leaf, Log):
            return self.log(self(leaf.args[0]))
        if isinstance(leaf, Power):
            return self.exp(self(leaf.args[1]) * self.log(self(leaf.args[0])))
        if isinstance(leaf, Gamma):
            return self.gamma(self(leaf.args[0]))
        return leaf.func(*map(self, leaf.args)) if leaf.args else leaf

    def gamma(self, x: sp.Expr) -> sp.Expr:
        """Use Gamma(x + 1) = x Gamma(x) to bring the constant part of x between 1 and 2."""
        constant = x.as_coeff_Add()[0]
        if -MAX_DEGREE < constant < 1:
            return self.gamma(x + 1) / x
        if 2 <= constant < MAX_DEGREE and self.sign(x - 1) == 1:
            return (x - 1) * self.gamma(x - 1)
        return Gamma(x)

    def _merge(self, polynomial: Any, variables: list[sp.Expr], common: list[int]) -> sp.Expr:
        """Divide each term by the common monomial, and multiply its powers together."""
        terms = []
        for exponents, coefficient in polynomial.terms():
            present = [(v, n - c) for v, n, c in zip(variables, exponents, common, strict=True)]
            powers, others = sp.sift(present, lambda pair: isinstance(pair[0], Power), True)
            exponent = sp.Add(*(n * power.args[1] * Log(power.args[0]) for power, n in powers))
            terms.append(int(coefficient) * _product(others) * self.exp(exponent))
        return sp.Add(*terms)

    def log(self, expr: sp.Expr) -> sp.Expr:
        """Return the logarithm of a positive expression in normal form."""
        constant, found = factors(expr)
        total, rest = sp.S.Zero, sp.Integer((constant.p > 0) - (constant.p < 0))
        for part, side in ((abs(constant.p), 1), (constant.q, -1)):
            primes = sp.factorint(part, limit=1000) if part < 10**100 else {part: 1}
            total += sum(side * power * Log(prime) for prime, power in primes.items())
        for factor, power in found:
            if isinstance(factor, Power):
                total += power * factor.args[1] * Log(factor.args[0])
            elif sign := self.sign(factor):
                total += power * Log(sign * factor)
                rest *= sign ** abs(power)
            else:
                rest *= factor**power
        return total + Log(rest)

    def exp(self, exponent: sp.Expr) -> sp.Expr:
        """Return the exponential of an expression in normal form, as a product of powers."""
        divisor = denominator(exponent)
        exponents: dict[sp.Expr, sp.Expr] = defaultdict(int)
        for logs, weight in collect(exponent, lambda leaf: isinstance(leaf, Log)).items():
            if isinstance(logs, Log) and not parts(divisor, Log):
                exponents[logs.args[0]] += weight / divisor
            else:
                exponents[sp.E] += logs * weight / divisor
        return sp.Mul(*(_power(base, total) for base, total in exponents.items()))


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Take out a whole power, the same for all exponents that differ by an integer."""
    top, bottom, _ = _fraction(exponent)
    rationals = top.ring.clone(domain=sp.QQ)
    whole = math.floor(top.set_ring(rationals).quo(bottom.set_ring(rationals)).coeff(1))
    if base == sp.E or abs(whole) > MAX_DEGREE:
        return Power(base, cancel(exponent))
    return base ** int(whole) * Power(base, cancel(exponent - int(whole)))


def spread(expr: sp.Expr) -> sp.Expr:
    """Write each b**(x + 2*y) as b**x * (b**y)**2, which lets common factors show."""
    products = {}
    for power in leaves(expr):
        if isinstance(power, Power):
            top, bottom = sp.fraction(power.args[1])
            terms = [(term / bottom).as_coeff_Mul() for term in sp.Add.make_args(top)]
            if len(terms) <= 4 and all(abs(weight.p) <= 4 for weight, _ in terms):
                base = power.args[0]
                products[power] = _product([(Power(base, x / w.q), w.p) for w, x in terms])
    return expr.xreplace(products)


def eliminate(known: Known, sign: Callable[[sp.Expr], int]) -> tuple[dict, Known]:
    """Solve one of the equations for a symbol, dividing only by something with a known sign.

    Return the solution, if there is one, and the other statements with the symbol replaced.
    """
    lines = [
        (symbol, *line)
        for equation in known
        if isinstance(equation, Vanishes)
        for symbol in symbols_of(equation)
        if (line := linear(equation.args[0], symbol))
    ]
    lines.sort(key=lambda line: (bool(line[0].is_integer), sp.count_ops(line[1:])))
    for symbol, slope, root in lines:
        if side := sign(slope):
            rest = [statement.xreplace({symbol: root}) for statement in known]
            rest += [] if slope.is_Rational else [Above(side * slope)]
            return {symbol: root}, tuple(s for s in rest if not _is_identity(s))
    return {}, known


def _is_identity(statement: sp.Expr) -> bool:
    return isinstance(statement, Vanishes) and cancel(statement.args[0]) == 0
