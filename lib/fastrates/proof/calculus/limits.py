"""Limits by leading terms, with every sign that matters proved for all values of the parameters.

The variable is rewritten in terms of s, which tends to infinity. A leading term (c, (k, e, l))
says that an expression equals (c + o(1)) * exp(k*s) * s**e * log(s)**l. It may have c = 0.
"""

import sympy as sp

from fastrates.proof.core.algebra import cancel
from fastrates.proof.core.language import (
    RELATIONS,
    UNKNOWN,
    Above,
    All,
    AtLeast,
    If,
    Known,
    Log,
    Power,
    Vanishes,
    fresh,
    negate,
    nonzero,
    parts,
    translate,
)
from fastrates.proof.core.points import Undecided
from fastrates.proof.core.prover import Prover

Term = tuple[sp.Expr, sp.Matrix]
_BOUNDED = sp.ImmutableMatrix([0, 0, 0])
_FAILURE = "a limit was not shown to be finite for all values of the parameters"


class Approach:
    """The variable t as it tends to `end`, from above (`side` 1) or below (-1)."""

    def __init__(self, prover: Prover, t: sp.Symbol, end: sp.Expr, side: int, known: Known) -> None:
        self.prover, self.known = prover, known
        self.s = fresh(sp.Symbol(t.name, real=True), t, end, *known)
        self.path = {t: -side * self.s if end.is_infinite else end + side / self.s}
        self.derivatives = 8

    def limit(self, expr: sp.Expr) -> sp.Expr:
        """Return the finite limit of an expression that is eventually defined."""
        return self._finite(self._lead(self._settle(expr.xreplace(self.path))))

    def eventually(self, statement: sp.Expr) -> bool:
        """Return whether the statement holds, or else fails, all the way in from some point."""
        statement = statement.xreplace(self.path)
        if not statement.has(self.s):
            if self.prover.proves(statement, self.known):
                return True
            return not self._prove(negate(statement))
        if not isinstance(statement, RELATIONS):
            if isinstance(statement, All):
                return all(map(self.eventually, statement.args))
            return any(self._surely(part) for part in statement.args) or any(
                map(self.eventually, statement.args)
            )
        sign = self._sign(self._lead(self._settle(statement.args[0]))[0])
        return sign > 0 and not isinstance(statement, Vanishes)

    def _surely(self, statement: sp.Expr) -> bool:
        try:
            return self.eventually(statement)
        except Undecided:
            return False

    def _settle(self, expr: sp.Expr) -> sp.Expr:
        for choice in parts(expr, If):
            if choice.has(self.s):
                branch = choice.args[1 if self.eventually(choice.args[0]) else 2]
                return self._settle(expr.xreplace({choice: branch}))
        return expr

    def _prove(self, statement: sp.Expr) -> bool:
        if not self.prover.proves(statement, self.known):
            raise Undecided(_FAILURE)
        return True

    def _sign(self, expr: sp.Expr) -> int:
        return 1 if self.prover.proves(Above(expr), self.known) else -self._prove(Above(-expr))

    def _is_zero(self, expr: sp.Expr) -> bool:
        return expr == 0 if expr.is_Rational else self.prover.proves(Vanishes(expr), self.known)

    def _growth(self, order: sp.Matrix) -> int:
        return next((self._sign(rate) for rate in order if not self._is_zero(rate)), 0)

    def _finite(self, term: Term) -> sp.Expr:
        if (growth := self._growth(term[1])) > 0:
            raise Undecided(_FAILURE)
        return sp.S.Zero if growth else term[0]

    def _lead(self, expr: sp.Expr) -> Term:
        if not expr.has(self.s):
            return expr, _BOUNDED
        if expr == self.s:
            return sp.S.One, sp.ImmutableMatrix([0, 1, 0])
        if expr.is_Add:
            return self._lead_of_sum(expr)
        if isinstance(expr, Power) and expr.args[1].has(self.s):
            self._prove(Above(1 if expr.args[0] == sp.E else self._lead(expr.args[0])[0]))
            return self._lead_of_exp(expr.args[1] * Log(expr.args[0]))
        terms = [self._lead(arg) for arg in expr.args]
        size, order = terms[0]
        if expr.is_Mul:
            return sp.Mul(*(c for c, _ in terms)), sum((o for _, o in terms), _BOUNDED)
        if expr.is_Pow:
            self._prove(AtLeast(1) if expr.exp > 0 else nonzero(size))
            return size**expr.exp, order * expr.exp
        if isinstance(expr, Power) and self._prove(Above(size)):
            return Power(size, expr.args[1]), order * expr.args[1]
        if isinstance(expr, Log) and self._prove(Above(size)):
            for rate, scale in zip(order[:2], ([0, 1, 0], [0, 0, 1]), strict=True):
                if not self._is_zero(rate):
                    return rate, sp.ImmutableMatrix(scale)
            self._prove(Vanishes(order[2]))
            return self._refine(expr, Log(size))
        if isinstance(expr, sp.sin | sp.cos | sp.atan) or getattr(expr, "is_continuous", False):
            if self._growth(order) <= 0:
                return self._refine(expr, expr.func(self._finite(terms[0])))
            if isinstance(expr, sp.sin | sp.cos):
                return sp.S.Zero, sp.ImmutableMatrix([0, 0, 1])
            return translate(expr.func(self._sign(size) * sp.oo)), _BOUNDED
        raise Undecided(_FAILURE)

    def _lead_of_sum(self, expr: sp.Expr) -> Term:
        if not parts(expr, sp.Function) and cancel(expr) != expr:
            return self._lead(cancel(expr))
        (size, order), *rest = map(self._lead, expr.args)
        for other_size, other in rest:
            growth = self._growth(other - order)
            if growth >= 0:
                size, order = other_size + (0 if growth else size), other
        return self._refine(expr, size) if order == _BOUNDED else (size, order)

    def _refine(self, expr: sp.Expr, limit: sp.Expr) -> Term:
        """Given the limit, find how fast a vanishing expression vanishes, by l'Hopital's rule."""
        if self.derivatives > 0 and not parts(expr, *UNKNOWN) and self._is_zero(limit):
            self.derivatives -= 1
            try:
                size, (k, e, l) = self._lead(expr.diff(self.s))
                if k == l == 0 and self._prove(Above(-1 - e)):
                    return size / (e + 1), sp.ImmutableMatrix([0, e + 1, 0])
            except Undecided:
                pass
        return limit, _BOUNDED

    def _lead_of_exp(self, exponent: sp.Expr) -> Term:
        if not any(f.has(self.s) for f in parts(exponent, sp.Function)):
            rate = cancel(exponent.diff(self.s))
            if not rate.has(self.s):
                start = cancel(exponent - rate * self.s)
                return Power(sp.E, start), sp.ImmutableMatrix([rate, 0, 0])
        size, order = self._lead(exponent)
        if self._growth(order) <= 0:
            return Power(sp.E, self._finite((size, order))), _BOUNDED
        self._prove(Above(-size))
        faster = self._growth(order - sp.ImmutableMatrix([0, 1, 0])) > 0
        return sp.S.Zero, sp.ImmutableMatrix([-1 if faster else 0, 0, 0])
