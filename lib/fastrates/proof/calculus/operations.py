"""Read a claim with its derivatives, integrals, limits, sums and products carried out.

Each bound variable becomes a fresh symbol as it is read, so no name can clash with another.
"""

from collections.abc import Iterable
from typing import Any

import sympy as sp

from fastrates.proof.calculus.cases import by_cases, holds, limit, require
from fastrates.proof.calculus.derivatives import NOT_SMOOTH, differentiate, interior, nearby
from fastrates.proof.calculus.integrals import Integration, inside
from fastrates.proof.calculus.sums import Summation, among
from fastrates.proof.core.induction import MAX_WRITTEN_TERMS
from fastrates.proof.core.language import (
    INFINITE,
    Above,
    All,
    AtLeast,
    If,
    Known,
    OfDensity,
    Power,
    Undecided,
    Vanishes,
    bare,
    conjuncts,
    fresh,
    parts,
    whole,
)
from fastrates.proof.core.limits import Approach
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.reading import Names, Reader
from fastrates.proof.densities import antiderivatives
from fastrates.proof.search.plain import in_words
from fastrates.proof.verbatim import build

_RANGE_FACTS = ("real", "integer", "positive", "negative", "nonnegative", "nonpositive")


class Calculus:
    """Reads under hypotheses. It keeps the names of the rules that it used, and in `closed` the
    value of each outermost operation, for the judge of a witness.
    """

    def __init__(self, prover: Prover) -> None:
        self.prover = prover
        self.rules: list[str] = []
        self.closed: dict[sp.Basic, sp.Expr] = {}
        self._forms: dict[sp.Basic, list[tuple[Known, sp.Expr]]] = {}

    def read(
        self, expr: sp.Basic, known: Known, bound: Names | None = None
    ) -> tuple[sp.Expr, list]:
        """Return an equal expression in the prover's language, and what it needs to be defined."""

        def operate(operation: sp.Basic, guards: Known) -> sp.Expr:
            value = self._operate(operation, conjuncts(*known, *guards), bound or {})
            if not bound:
                self._record(operation, guards, value)
            return value

        reader = Reader(bound, operate)
        return reader.read(expr), reader.needs

    def defined(self, expr: sp.Basic, known: Known, bound: Names | None = None) -> sp.Expr:
        """Read an expression, and show that it is defined wherever `known` holds."""
        value, needs = self.read(expr, known, bound)
        self.require_defined(needs, known)
        return value

    def require_defined(self, needs: Iterable[sp.Expr], known: Known) -> None:
        """Prove the needs in their order, or name the one that is lacking."""
        for need in dict.fromkeys(needs):
            if not holds(self.prover, [need], known):
                lack = in_words(need)
                raise Undecided(f"it may be undefined, as the hypotheses do not show that {lack}")

    def _record(self, operation: sp.Basic, guards: Known, value: sp.Expr) -> None:
        """The earliest form comes first: a later one may assume the hypothesis that holds it."""
        self._forms.setdefault(operation, []).append((guards, value))
        form = sp.nan
        for guards, value in reversed(self._forms[operation]):
            form = If(All(*guards), value, form) if guards else value
        self.closed[operation] = form

    def _operate(self, expr: sp.Basic, known: Known, bound: Names) -> sp.Expr:
        body, symbol, ends = _taken_apart(expr)
        if any(call.mean.has(symbol) for call in parts(expr, OfDensity)):
            raise Undecided("the mean of an arbitrary density must stay fixed")
        if isinstance(expr, sp.Derivative):
            return self._derivative(body, symbol, ends[0], known, bound)
        ends = [end if end in INFINITE else self.defined(end, known, bound) for end in ends]
        self._require_assumptions(expr, symbol, ends, known)
        counts = isinstance(expr, sp.Sum | sp.Product)
        t = fresh(symbol.name, integer=counts or bool(symbol.is_integer))
        inner = {**bound, symbol: t}
        if counts:
            return self._total(expr, body, symbol, ends, known, inner)
        if t.is_integer and not (ends == [sp.oo] or isinstance(expr, sp.Subs)):
            raise Undecided(f"{symbol} must be a real variable here")
        if isinstance(expr, sp.Integral):
            return self._integral(body, t, ends, known, inner)
        if isinstance(expr, sp.Limit):
            return self._limit(body, t, ends[0], str(expr.args[3]), known, inner)
        if ends[0] in INFINITE or (t.is_integer and not whole(ends[0])):
            raise Undecided(f"{symbol} cannot take the value that is put in its place")
        return self.defined(body, (*known, Vanishes(t - ends[0])), inner).xreplace({t: ends[0]})

    def _require_assumptions(
        self, expr: sp.Basic, symbol: sp.Symbol, ends: list[sp.Expr], known: Known
    ) -> None:
        """Keep a bound variable within its assumptions, as SymPy has already simplified by them."""
        failure = f"{symbol} may range outside the assumptions that it was created with"
        plain = {fact: True for fact in _RANGE_FACTS if symbol.assumptions0.get(fact)}
        if sp.Dummy(**plain).assumptions0 != symbol.assumptions0:
            raise Undecided(failure)
        for side in (s for s, fact in ((1, "nonnegative"), (-1, "nonpositive")) if fact in plain):
            # An integral, or a limit from the right side, never uses the value at its end.
            if isinstance(expr, sp.Limit):
                strict = ("-" if side > 0 else "+") in str(expr.args[3])
            else:
                strict = symbol.is_nonzero and not isinstance(expr, sp.Integral)
            for end in [ends[side < 0]] if isinstance(expr, sp.Sum | sp.Product) else ends:
                reach = side * (_side(end) if end in INFINITE else end)
                require(self.prover, [(Above if strict else AtLeast)(reach)], known, failure)

    def _body(
        self, body: sp.Expr, t: sp.Symbol, known: Known, within: Known, bound: Names
    ) -> sp.Expr:
        """Read what must be defined over a range; its parameters, even if that is empty."""
        f, needs = self.read(body, (*known, *within), bound)
        for need in needs:
            self.require_defined([need], (*known, *within) if need.has(t) else known)
        return f

    def _derivative(
        self, body: sp.Expr, symbol: sp.Symbol, count: sp.Expr, known: Known, bound: Names
    ) -> sp.Expr:
        prover, x = self.prover, bound.get(symbol, bare(symbol))
        if not x.is_Symbol or x.is_integer or not (count.is_Integer and count > 0):
            raise Undecided("a derivative needs a real variable and a fixed order")
        # The function, with any closed form inside it, must be right on both sides of x.
        around = nearby(prover, x, known)
        f, needs = self.read(body, around, {**bound, symbol: x})
        for need in needs:
            if not holds(prover, [need], around):
                self.require_defined([need], known)
                require(prover, [interior(need, x)], known, NOT_SMOOTH)
        if any(call.has(x) for call in parts(f, OfDensity)):
            opened = tuple(s.replace(AtLeast, Above) if s.has(x) else s for s in known)
            if any(s.has(x) and s.has(Vanishes) for s in known) or prover.solver.impossible(opened):
                raise Undecided("a density gives a derivative almost everywhere, not at one point")
            self.rules.append("differentiation (valid almost everywhere)")
        else:
            self.rules.append("differentiation")
        return differentiate(prover, f, x, int(count), known)

    def _limit(
        self, body: sp.Expr, t: sp.Symbol, end: sp.Expr, way: str, known: Known, bound: Names
    ) -> sp.Expr:
        values = []
        for side in [-_side(end)] if end in INFINITE else [1 if s == "+" else -1 for s in way]:
            near = (*known, Above(-side * t - 1 if end in INFINITE else side * (t - end)))
            f, needs = self.read(body, near, bound)
            approach = Approach(self.prover, t, end, side, known)
            for need in needs:
                if not (self.prover.proves(need, near) or approach.eventually(need)):
                    raise Undecided("the function is undefined near the limit")
            values.append(limit(self.prover, f, (t, end, side), known))
        if values[0] != values[-1]:
            finite = not any(value in INFINITE for value in values)
            agree = Vanishes(values[0] - values[-1] if finite else sp.S.One)
            require(self.prover, [agree], known, "the one-sided limits may differ")
        self.rules.append("leading terms")
        return values[0]

    def _integral(
        self, body: sp.Expr, t: sp.Symbol, ends: list[sp.Expr], known: Known, bound: Names
    ) -> sp.Expr:
        low, high = ends
        if low == high and low in INFINITE:
            raise Undecided("both ends of an integral are the same infinity")
        varied = [symbol for symbol, meaning in bound.items() if meaning == t]
        if any(call.has(*varied) for call in parts(body, OfDensity)):
            return self._against_density(self.defined(body, known, bound), t, ends, known)

        def oriented(forward: bool, given: Known) -> sp.Expr:
            a, b = (low, high) if forward else (high, low)
            integration = Integration(self.prover, t)
            value = integration.of(self._body(body, t, given, inside(t, a, b), bound), a, b, given)
            self.rules += integration.rules
            return value if forward else -value

        if low in INFINITE or high in INFINITE:
            return oriented(low == -sp.oo or high == sp.oo, known)
        return by_cases(self.prover, AtLeast(high - low), known, oriented)

    def _against_density(self, f: sp.Expr, t: sp.Symbol, ends: list, known: Known) -> sp.Expr:
        def at(antiderivative: Any, end: sp.Expr) -> sp.Expr:
            value = antiderivative(end)
            return self.defined(value, known) if end in INFINITE else value

        try:
            terms = list(antiderivatives(f, t))
        except ValueError as refusal:
            raise Undecided(str(refusal)) from None
        self.rules.append("integration against a density")
        return sp.Add(*(weight * (at(F, ends[1]) - at(F, ends[0])) for weight, F in terms))

    def _total(
        self,
        expr: sp.Basic,
        body: sp.Expr,
        symbol: sp.Symbol,
        ends: list,
        known: Known,
        bound: Names,
    ) -> sp.Expr:
        (low, high), k, adds = ends, bound[symbol], isinstance(expr, sp.Sum)
        if not all(self._is_whole(end, known) for end in (ends if high != sp.oo else [low])):
            raise Undecided(
                'the limits of a sum must be integers: use integers="n", or integer=True'
            )
        if high != sp.oo:
            if (high - low).is_Integer and 0 <= high - low < MAX_WRITTEN_TERMS:
                self.rules.append("adding the terms")
                indices = (low + step for step in range(high - low + 1))
                terms = [self.defined(body, known, {**bound, symbol: i}) for i in indices]
                return (sp.Add if adds else sp.Mul)(*terms)
            require(self.prover, [AtLeast(high - low + 1)], known, "the sum may run backwards")
        f = self._body(body, k, known, among(k, low, high), bound)
        summation = Summation(self.prover, k, low, high, known)
        value = summation.sum(f) if adds else summation.product(f)
        self.rules += summation.rules
        return value

    def _is_whole(self, end: sp.Expr, known: Known) -> bool:
        """Return whether a limit is an integer, as 2**n is for n >= 0."""
        powers = {
            power: fresh("n", integer=True)
            for power in parts(end, Power)
            if all(map(whole, power.args)) and self.prover.proves(AtLeast(power.args[1]), known)
        }
        return whole(end.xreplace(powers))


def _side(infinity: sp.Expr) -> sp.Integer:
    return sp.Integer(1 if infinity == sp.oo else -1)


def _taken_apart(expr: sp.Basic) -> tuple[sp.Expr, sp.Symbol, list[sp.Expr]]:
    """Return the body, the outermost variable, and its limits (or the order of a derivative)."""
    body, *rest = expr.args
    if isinstance(expr, sp.Limit):
        symbol, *ends = rest[:2]
    elif isinstance(expr, sp.Subs):
        if len(rest[0]) != 1:
            raise Undecided("a substitution needs one variable")
        (symbol,), ends = rest[0], list(rest[1])
    else:
        symbol, *ends = rest[-1]
        body = build(expr.func, body, *rest[:-1]) if rest[1:] else body
        if len(ends) != (1 if isinstance(expr, sp.Derivative) else 2):
            raise Undecided("an integral or a sum needs both its limits")
    if not symbol.is_Symbol:
        raise Undecided(f"{symbol} is not a variable")
    return body, symbol, ends
