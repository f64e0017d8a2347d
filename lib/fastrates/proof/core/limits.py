"""Limits by leading terms, with every sign that matters proved for all values of the parameters.

The variable is rewritten in terms of s, which tends to infinity. A leading term (c, scale) says
that an expression equals (c + o(1)) * exp(r1*m1 + r2*m2 + ...), where the scale maps each m, which
tends to infinity, to its rate r. So s**2 has the scale {log(s): 2}. A term may have c = 0.
"""

from contextlib import suppress

import sympy as sp

from fastrates.proof.core.algebra import cancel, denominator, leading, leaves
from fastrates.proof.core.language import (
    INFINITE,
    OPAQUE,
    Above,
    All,
    Alternating,
    Floor,
    Gamma,
    If,
    Known,
    Log,
    Power,
    Rising,
    Smooth,
    Some,
    Total,
    Undecided,
    Vanishes,
    derivative,
    domain,
    fresh,
    negate,
    parts,
    total,
)
from fastrates.proof.core.prover import Prover

Scale = dict[sp.Expr, sp.Expr]
Term = tuple[sp.Expr, Scale]

_FAILURE = "a limit was not shown to exist for all values of the parameters"
_MAX_DERIVATIVES = 40
_MAX_NESTING = 8
_MAX_PARTS = 300
_MAX_GROWING_TERMS = 5


class Unsettled(Undecided):
    """A limit turns on the sign of `expr`, which the hypotheses leave open."""

    def __init__(self, expr: sp.Expr) -> None:
        super().__init__(_FAILURE)
        self.expr = expr


class Approach:
    """The variable t as it tends to `end`, from above (`side` 1) or below (-1)."""

    def __init__(self, prover: Prover, t: sp.Symbol, end: sp.Expr, side: int, known: Known) -> None:
        self.prover, self.known = prover, known
        self.s = s = fresh(t.name)
        self.path = {t: -side * s if end in INFINITE else end + side / s}
        self.logs = [Log(s), Log(Log(s)), Log(Log(Log(s)))]
        self._leads: dict[sp.Expr, Term] = {}
        self._derivatives = self._nesting = 0

    def limit(self, expr: sp.Expr) -> sp.Expr:
        """Return the limit, which may be infinite, of an expression that is eventually defined."""
        size, scale = self._lead(self._settle(expr.xreplace(self.path)))
        if (growth := self._growth(scale)) > 0:
            return self._sign(size) * sp.oo
        return sp.S.Zero if growth else size

    def divergence(self, term: sp.Expr) -> int:
        """Return 0 if a series converges, and 1 or -1 if it tends to that infinity.

        It is compared with the series of 1/s, of 1/(s log s), and so on.
        """
        size, scale = self._lead(self._settle(term.xreplace(self.path)))
        for log in self.logs:
            scale = _combine(scale, {log: sp.S.One})
            if (m := self._dominant(scale)) is not None and self._compare(m, log) >= 0:
                return 0 if self._sign(scale[m]) < 0 else self._sign(size)
        raise Undecided(_FAILURE)

    def eventually(self, statement: sp.Expr) -> bool:
        """Return whether the statement holds, or else fails, all the way in from some point."""
        statement = statement.xreplace(self.path)
        if not statement.has(self.s):
            for outcome, claim in ((True, statement), (False, negate(statement))):
                if self.prover.proves(claim, self.known):
                    return outcome
            raise (
                Undecided(_FAILURE)
                if isinstance(statement, All | Some)
                else Unsettled(*statement.args)
            )
        if isinstance(statement, All):
            return all(map(self.eventually, statement.args))
        if isinstance(statement, Some):
            for part in statement.args:
                with suppress(Undecided):
                    if self.eventually(part):
                        return True
            return any(map(self.eventually, statement.args))
        sign = self._sign(self._lead(self._settle(statement.args[0]))[0])
        return sign > 0 and not isinstance(statement, Vanishes)

    def _settle(self, expr: sp.Expr) -> sp.Expr:
        """Choose each If's last branch, and split each logarithm into a scale and the rest."""
        if not expr.has(self.s) or self._height(expr):
            return expr
        if isinstance(expr, If):
            return self._settle(expr.args[1 if self.eventually(expr.args[0]) else 2])
        expr = expr.func(*map(self._settle, expr.args))
        if isinstance(expr, Power) and expr.args[0] != sp.E and expr.args[1].has(self.s):
            if not expr.args[0].has(self.s) and self._is_zero(expr.args[0]):
                return sp.S.Zero
            self._require_positive(self._lead(expr.args[0])[0])
            return Power(sp.E, expr.args[1] * self._settle(Log(expr.args[0])))
        if isinstance(expr, Log) and (scale := self._lead(expr.args[0])[1]):
            growing = sp.Add(*(rate * m for m, rate in scale.items()))
            return growing + Log(cancel(expr.args[0] / _written(scale)))
        return expr

    def _sign(self, expr: sp.Expr) -> int:
        for side in (1, -1):
            if self.prover.proves(Above(side * expr), self.known):
                return side
        raise Unsettled(expr)

    def _require_positive(self, expr: sp.Expr) -> None:
        if self._sign(expr) < 0:
            raise Undecided(_FAILURE)

    def _is_zero(self, expr: sp.Expr) -> bool:
        return expr == 0 if expr.is_Rational else self.prover.proves(Vanishes(expr), self.known)

    def _height(self, m: sp.Expr) -> int:
        """Return 1 for s, 2 for log(s), 3 for log(log(s)) and so on, and 0 for all else."""
        if isinstance(m, Log) and (below := self._height(m.args[0])):
            return below + 1
        return int(m == self.s)

    def _compare(self, m: sp.Expr, other: sp.Expr) -> int:
        """Return 1 if m/other tends to infinity, -1 if it tends to 0, and 0 if they are one."""
        if m == other:
            return 0
        if self._height(m) and self._height(other):
            return 1 if self._height(m) < self._height(other) else -1
        if growth := self._growth(_combine(self._lead(m)[1], self._lead(other)[1], -1)):
            return growth
        raise Undecided(_FAILURE)

    def _dominant(self, scale: Scale) -> sp.Expr | None:
        best = None
        for m in (m for m, rate in scale.items() if not self._is_zero(rate)):
            best = m if best is None or self._compare(m, best) > 0 else best
        return best

    def _growth(self, scale: Scale) -> int:
        """Return 1 if the scale tends to infinity, -1 if it tends to 0, and 0 if it is 1."""
        return 0 if (m := self._dominant(scale)) is None else self._sign(scale[m])

    def _lead(self, expr: sp.Expr) -> Term:
        if not expr.has(self.s):
            return expr, {}
        if expr not in self._leads:
            self._leads[expr] = self._find_lead(expr)
        return self._leads[expr]

    def _find_lead(self, expr: sp.Expr) -> Term:
        if self._height(expr):
            return sp.S.One, {Log(expr): sp.S.One}
        if expr.is_Add:
            return self._lead_of_sum(expr)
        if expr.is_Mul:
            scale: Scale = {}
            size = sp.S.One
            for factor, other in map(self._lead, expr.args):
                size, scale = size * factor, _combine(scale, other)
            return size, scale
        if isinstance(expr, Power) and expr.args[0] == sp.E:
            return self._lead_of_exp(expr.args[1])
        if isinstance(expr, Total):
            return self._lead_of_total(expr)
        if isinstance(expr, If) or any(arg.has(self.s) for arg in expr.args[1:]):
            raise Undecided(_FAILURE)
        size, scale = self._lead(expr.args[0])
        if expr.is_Pow:
            if expr.exp < 0 and not self.prover.proves(Above(size**2), self.known):
                raise Unsettled(size)
            return size**expr.exp, _combine({}, scale, expr.exp)
        if isinstance(expr, Power):
            self._require_positive(size)
            return Power(size, expr.args[1]), _combine({}, scale, expr.args[1])
        if isinstance(expr, Log):
            self._require_positive(size)
            if (m := self._dominant(scale)) is None:
                return self._refine(expr, Log(size), {})
            return scale[m], self._lead(m)[1]
        if (growth := self._growth(scale)) > 0:
            return self._lead_far_out(expr, size, scale)
        if isinstance(expr, Gamma):
            self._require_positive(sp.S.Zero if growth else size)
        elif not (isinstance(expr, Smooth) or getattr(expr, "is_continuous", False)):
            raise Undecided(_FAILURE)
        return self._refine(expr, expr.func(sp.S.Zero if growth else size), {})

    def _lead_far_out(self, expr: sp.Expr, size: sp.Expr, scale: Scale) -> Term:
        """Return the leading term of a function whose argument has this growing leading term."""
        x = expr.args[0]
        if isinstance(expr, Floor):
            return size, scale
        if isinstance(expr, Rising):
            return self._sign(size) * expr.ceiling, {}
        if isinstance(expr, Smooth | Alternating):
            return sp.S.Zero, {self.logs[-1]: sp.S.One}
        if isinstance(expr, Gamma):
            self._require_positive(size)
            stirling = Power(2 * sp.pi, sp.S.Half) * Power(sp.E, (x - sp.S.Half) * Log(x) - x)
            return self._lead(self._settle(stirling))
        raise Undecided(_FAILURE)

    def _lead_of_total(self, partial: Total) -> Term:
        """A sum up to s tends to the whole series, or else grows as the integral of its terms."""
        (low, high), term = partial.ends, partial.term(self.s)
        fixed = not sp.Tuple(low, *partial.parameters).has(self.s)
        if (
            partial.operation is not sp.Add
            or high != self.s
            or not fixed
            or partial.body.has(Alternating, Floor)
        ):
            raise Undecided(_FAILURE)
        if not all(map(self.eventually, domain(term))):
            raise Undecided(_FAILURE)
        if not self.divergence(term):
            k = fresh("k", integer=True)
            return total(sp.Add, partial.term(k), k, low, sp.oo), {}
        size, scale = self._lead(self._settle(term))
        for log in self.logs:
            scale = _combine(scale, {log: sp.S.One})
            if (m := self._dominant(scale)) == log:
                return size / scale[m], scale
            if m is not None and self._compare(m, log) > 0:
                break
        raise Undecided(_FAILURE)

    def _lead_of_sum(self, expr: sp.Expr) -> Term:
        if not parts(expr, sp.Function) and cancel(expr) != expr:
            return self._lead(cancel(expr))
        (size, scale), *rest = map(self._lead, expr.args)
        for other_size, other in rest:
            growth = self._growth(_combine(other, scale, -1))
            if growth >= 0:
                size, scale = other_size + (0 if growth else size), other
        return self._refine(expr, size, scale)

    def _refine(self, expr: sp.Expr, size: sp.Expr, scale: Scale) -> Term:
        """Where the leading term has cancelled, find the next by l'Hopital's rule."""
        rough = any(part.has(self.s) for part in parts(expr, *OPAQUE))
        tired = self._derivatives >= _MAX_DERIVATIVES or self._nesting >= _MAX_NESTING
        if rough or tired or not self._is_zero(size):
            return size, scale
        self._derivatives += 1
        self._nesting += 1
        try:
            divisor = self._divisor(expr, scale)
            slope = self.prover.merged(derivative(expr / divisor, self.s), self.s, self.known)
            if len(parts(slope, sp.Expr)) > _MAX_PARTS:
                return sp.S.Zero, scale
            size, rest = self._integral(slope)
            factor, outer = self._lead(divisor)
            return factor * size, _combine(outer, rest)
        except Undecided:
            return sp.S.Zero, scale
        finally:
            self._nesting -= 1

    def _divisor(self, expr: sp.Expr, scale: Scale) -> sp.Expr:
        """Return something at least as large as the scale; if possible, a logarithm's weight."""
        for leaf in parts(expr, Log, Rising):
            if leaf in leaves(expr) and leaf.has(self.s) and not self._height(leaf):
                weight = leading(expr, leaf) / denominator(expr)
                with suppress(Undecided):
                    size, own = self._lead(weight)
                    if self._sign(size) and self._growth(_combine(scale, own, -1)) <= 0:
                        return weight
        is_series = scale.keys() <= {self.logs[0]} and self._growth(scale) <= 0
        has_roots = any(power.args[0].has(self.s) for power in parts(expr, Power))
        return sp.S.One if is_series and not has_roots else _written(scale)

    def _integral(self, slope: sp.Expr) -> Term:
        """Return the leading term of a function that tends to 0, from its derivative."""
        if slope == 0:
            return slope, {self.s: sp.S.NegativeOne}
        size, scale = self._lead(self._settle(slope))
        times_s = _combine(scale, {self.logs[0]: sp.S.One})
        m = self._dominant(times_s)
        if m is None or self._compare(m, self.logs[0]) < 0 or self._sign(times_s[m]) > 0:
            raise Undecided(_FAILURE)
        rate, steepness = self._lead(times_s[m] * derivative(m, self.s))
        self._sign(rate)
        return size / rate, _combine(scale, steepness, -1)

    def _lead_of_exp(self, exponent: sp.Expr) -> Term:
        """Move the exponent's growing terms into the scale, one by one, until it has a limit."""
        scale: Scale = {}
        first, speed = self._lead(exponent)
        with suppress(Undecided):
            for _ in range(_MAX_GROWING_TERMS):
                size, order = self._lead(exponent)
                if (growth := self._growth(order)) <= 0:
                    return Power(sp.E, 0 if growth else size), scale
                m = _written(order)
                scale, exponent = _combine(scale, {m: size}), cancel(exponent - size * m)
        if self._growth(speed) <= 0 or self._sign(first) > 0:
            raise Undecided(_FAILURE)
        return sp.S.Zero, {_written(speed): first / 2}


def _combine(scale: Scale, other: Scale, weight: sp.Expr | int = 1) -> Scale:
    """Return the scale of a product, with the second factor raised to the weight."""
    rates = {m: cancel(sp.S(scale.get(m, 0) + weight * other.get(m, 0))) for m in scale | other}
    return {m: rate for m, rate in rates.items() if rate != 0}


def _written(scale: Scale) -> sp.Expr:
    """Return the expression that a scale stands for."""
    factors = []
    for m, rate in scale.items():
        if isinstance(m, Log):
            factors.append(m.args[0] ** rate if rate.is_Integer else Power(m.args[0], rate))
        else:
            factors.append(Power(sp.E, rate * m))
    return sp.Mul(*factors)
