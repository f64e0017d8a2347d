"""Replace derivatives, integrals, limits and sums by closed forms, where that can be justified.

SymPy may suggest an antiderivative or a sum. The prover must then confirm it, on the whole range
and for all values of the parameters.
"""

from collections.abc import Callable, Iterable

import sympy as sp
from sympy.concrete.gosper import gosper_term

from fastrates.proof.calculus.limits import Approach
from fastrates.proof.core.algebra import cancel
from fastrates.proof.core.language import (
    CALCULUS,
    RELATIONS,
    UNKNOWN,
    Above,
    AtLeast,
    Floor,
    If,
    Known,
    Log,
    Power,
    Some,
    Vanishes,
    bare,
    conjuncts,
    fresh,
    negate,
    parts,
    regularity,
    requirements,
    translate,
    untranslate,
)
from fastrates.proof.core.points import Undecided, rebuild
from fastrates.proof.core.prover import Prover
from fastrates.proof.densities import OfDensity, integrate_densities

INFINITE = (sp.oo, -sp.oo)
_RANGE_FACTS = ("real", "integer", "positive", "negative", "nonnegative", "nonpositive")


class Calculus:
    """Evaluates under hypotheses, and keeps the names of the operations that it carried out."""

    def __init__(self, prover: Prover) -> None:
        self.prover = prover
        self.rules: list[str] = []

    def evaluate(self, expr: sp.Basic, known: Known) -> sp.Basic:
        """Return an expression that is free of calculus, and equal wherever `known` holds."""
        if not expr.has(*CALCULUS):
            return expr
        if isinstance(expr, CALCULUS):
            varied = expr.args[1:2] if isinstance(expr, sp.Limit) else expr.variables
            if any(call.mean.has(*varied) for call in parts(expr, OfDensity)):
                raise Undecided("the mean of an arbitrary density must stay fixed")
        if isinstance(expr, sp.Derivative):
            return untranslate(self._derivative(expr, conjuncts(*known)))
        if isinstance(expr, CALCULUS):
            return untranslate(self._bound(expr, conjuncts(*known)))
        args = [self.evaluate(arg, known) for arg in expr.args]
        # SymPy would evaluate floors, signs and comparisons of numbers in floating point.
        if expr.is_Relational or expr.is_Function:
            return rebuild(expr, args, evaluate=False)
        return rebuild(expr, args)

    def defined(self, expr: sp.Basic, known: Known) -> sp.Expr:
        """Translate an expression, once it is shown to be defined wherever `known` holds."""
        self.require_defined(requirements(expr), known)
        return translate(self.evaluate(expr, known))

    def require_defined(self, needs: Iterable[sp.Basic], known: Known) -> None:
        """Prove an expression's requirements in their order, or name the one that is lacking."""
        for need in dict.fromkeys(needs):
            if not self.prover.proves(translate(self.evaluate(need, known)), known, 1):
                while isinstance(need, sp.Implies):
                    need = need.args[1] if need.args[1] != sp.false else sp.Not(need.args[0])
                lack = (
                    f"{need.lhs} is not zero" if isinstance(need, sp.Ne) and need.rhs == 0 else need
                )
                raise Undecided(f"it may be undefined, as the hypotheses do not show that {lack}")

    def _require(self, needs: list[sp.Expr], known: Known, failure: str) -> None:
        if not all(self.prover.proves(need, known, 1) for need in needs):
            raise Undecided(failure)

    def _cases(
        self, test: sp.Expr, known: Known, then: Callable[[bool, Known], sp.Expr]
    ) -> sp.Expr:
        if (holds := self._truth(test, known)) is not None:
            return then(holds, known)
        first, second = then(True, (*known, test)), then(False, (*known, negate(test)))
        return first if first == second else If(test, first, second)

    def _derivative(self, expr: sp.Derivative, known: Known) -> sp.Expr:
        symbol, count = expr.variable_count[-1]
        if not symbol.is_Symbol or symbol.is_integer or not count.is_Integer:
            raise Undecided("a derivative needs a real variable and a fixed order")
        x, inner = bare(symbol), expr.expr
        if len(expr.variable_count) > 1:
            inner = sp.Derivative(inner, *expr.variable_count[:-1])
        # An inner closed form must hold on both sides of x, so only open conditions on x are kept.
        signs = [Above(s * x) for s in (1, -1) if self.prover.proves(Above(s * x), known)]
        nearby = tuple(
            fact
            for fact in (*known, *signs)
            if not fact.has(x) or (isinstance(fact, Above) and not parts(fact.args[0], sp.Function))
        )
        self.defined(inner, known)
        for node in parts(inner, sp.Piecewise):
            if node.args[-1].cond != sp.true and node.has(symbol):
                raise Undecided("a Piecewise needs a default branch to be differentiated")
        f = translate(self.evaluate(inner, nearby))
        if any(node.has(x) for node in parts(f, OfDensity)):
            interior = tuple(s.replace(AtLeast, Above) if s.has(x) else s for s in known)
            pinned = any(s.has(x) and s.has(Vanishes) for s in known)
            if pinned or self.prover.solver.impossible(interior):
                raise Undecided("a density gives a derivative almost everywhere, not at one point")
            self.rules.append("differentiation (valid almost everywhere)")
        else:
            self.rules.append("differentiation")
        return self._differentiate(f, x, int(count), known)

    def _differentiate(self, f: sp.Expr, x: sp.Symbol, count: int, known: Known) -> sp.Expr:
        failure = "the function may not be differentiable everywhere on the domain"
        if choices := parts(f, If):
            test, *values = choices[0].args
            first, second = (f.xreplace({choices[0]: value}) for value in values)
            gaps = [relation.args[0] for relation in parts(test, *RELATIONS) if relation.has(x)]
            # Where the branches may change, they must agree in value and in slope.
            join = (
                *known,
                Some(*(Vanishes(self._differentiate(gap, x, 0, known)) for gap in gaps)),
            )
            if gaps and not self.prover.proves(Some(), join):
                slopes = [self._differentiate(g, x, min(count, 1), join) for g in (first, second)]
                agree = [Vanishes(first - second), Vanishes(slopes[0] - slopes[1])]
                self._require(agree if count < 2 else [Some()], join, failure)
            return self._cases(
                test,
                known,
                lambda holds, given: self._differentiate(
                    first if holds else second, x, count, given
                ),
            )
        self._require(regularity(f, x, smooth=True), known, failure)
        return (
            self._differentiate(f.diff(x), x, count - 1, known) if count > 1 else f.diff(x, count)
        )

    def _bound(self, expr: sp.Basic, known: Known) -> sp.Expr:
        """Evaluate an operation that binds a variable, first renaming any free use of it."""
        if isinstance(expr, sp.Integral | sp.Sum):
            symbol, *ends = expr.limits[-1]
            body = expr.func(expr.function, *expr.limits[:-1]) if expr.limits[1:] else expr.function
            if len(ends) != 2:
                raise Undecided("an integral or a sum needs both its limits")
        elif isinstance(expr, sp.Limit):
            body, symbol, *ends = expr.args[:3]
        elif len(expr.variables) == 1 and expr.point[0] not in INFINITE:
            body, (symbol,), ends = expr.expr, expr.variables, list(expr.point)
        else:
            raise Undecided("a substitution needs one variable and a finite value")
        if not symbol.is_Symbol or (
            symbol.is_integer and not (isinstance(expr, sp.Sum) or (ends == [sp.oo]))
        ):
            raise Undecided(f"{symbol} must be a real variable here")
        whole = all(end.is_integer for end in ends[:1] + [e for e in ends[1:] if e != sp.oo])
        ends = [end if end in INFINITE else self.defined(end, known) for end in ends]
        self._require_assumptions(expr, symbol, ends, known)
        # Over an empty range, nothing else would notice a parameter that has no value.
        self.require_defined((n for n in requirements(body) if not n.has(symbol)), known)
        t = bare(symbol)
        outer = fresh(t, *known, *ends, body)
        known = tuple(fact.xreplace({t: outer}) for fact in known)
        ends = [end.xreplace({t: outer}) for end in ends]
        if isinstance(expr, sp.Integral):
            result = self._integral(body, symbol, ends[0], ends[1], known)
        elif isinstance(expr, sp.Sum):
            if not whole:
                raise Undecided("the limits of a sum must be integers: use integer=True")
            result = self._sum(body, t, ends[0], ends[1], known)
        elif isinstance(expr, sp.Limit):
            result = self._limit(body, t, ends[0], str(expr.args[3]), known)
        else:
            result = self.defined(body, (*known, Vanishes(t - ends[0]))).xreplace({t: ends[0]})
        return result.xreplace({outer: t})

    def _require_assumptions(
        self, expr: sp.Basic, symbol: sp.Symbol, ends: list[sp.Expr], known: Known
    ) -> None:
        """Keep a bound variable within its assumptions, as SymPy has already simplified by them."""
        failure = f"{symbol} may range outside the assumptions that it was created with"
        plain = {fact: True for fact in _RANGE_FACTS if symbol.assumptions0.get(fact)}
        if sp.Dummy(**plain).assumptions0 != symbol.assumptions0:
            raise Undecided(failure)
        for side in (s for s in (1, -1) if (s * symbol).is_nonnegative):
            # An integral, or a limit from the right side, never uses the value at its end.
            if isinstance(expr, sp.Limit):
                strict = ("-" if side > 0 else "+") in str(expr.args[3])
            else:
                strict = symbol.is_nonzero and not isinstance(expr, sp.Integral)
            for end in [ends[side < 0]] if isinstance(expr, sp.Sum) else ends:
                reach = side * (sp.sign(end) if end in INFINITE else end)
                self._require([Above(reach) if strict else AtLeast(reach)], known, failure)

    def _limit(self, body: sp.Expr, t: sp.Symbol, end: sp.Expr, way: str, known: Known) -> sp.Expr:
        values = []
        sides = [-sp.sign(end)] if end in INFINITE else [1 if s == "+" else -1 for s in way]
        for side in sides:
            near = (*known, Above(-side * t - 1 if end in INFINITE else side * (t - end)))
            approach = Approach(self.prover, t, end, side, known)
            for need in requirements(body):
                if not approach.eventually(translate(self.evaluate(need, near))):
                    raise Undecided("the function is undefined near the limit")
            values.append(approach.limit(translate(self.evaluate(body, near))))
        self._require([Vanishes(values[0] - values[-1])], known, "the one-sided limits may differ")
        self.rules.append("leading terms")
        return values[0]

    def _integral(
        self, body: sp.Expr, symbol: sp.Symbol, low: sp.Expr, high: sp.Expr, known: Known
    ) -> sp.Expr:
        t = bare(symbol)
        if any(node.has(symbol) for node in parts(body, OfDensity)):
            integral = sp.Integral(
                untranslate(self.defined(body, known)), (t, *map(untranslate, (low, high)))
            )
            try:
                result = integrate_densities(integral)
            except ValueError as refusal:
                raise Undecided(str(refusal)) from None
            self.rules.append("integration against a density")
            return self.defined(result, known)
        self.rules.append("a verified antiderivative")

        def oriented(forward: bool, given: Known) -> sp.Expr:
            a, b = (low, high) if forward else (high, low)
            f = self.defined(body, (*given, *_inside(t, a, b)))
            return (1 if forward else -1) * self._pieces(f, t, a, b, given)

        if low == high and low in INFINITE:
            raise Undecided("both ends of an integral are the same infinity")
        if low in INFINITE or high in INFINITE:
            return oriented(low == -sp.oo or high == sp.oo, known)
        return self._cases(AtLeast(high - low), known, oriented)

    def _pieces(
        self, f: sp.Expr, t: sp.Symbol, a: sp.Expr, b: sp.Expr, known: Known, cuts: int = 8
    ) -> sp.Expr:
        """Integrate from a up to b, cutting the range where the integrand changes branch."""
        inside = (*known, *_inside(t, a, b))
        f = self._settle(f, inside)
        for choice in parts(f, If)[:1]:
            for relation in reversed(parts(choice.args[0], *RELATIONS)):
                if not cuts or self._truth(relation, inside) is not None:
                    continue
                if not relation.has(t):
                    self._require(
                        regularity(relation, t, False), known, "a branch may be undefined"
                    )
                    return self._cases(
                        relation, known, lambda _, given: self._pieces(f, t, a, b, given, cuts - 1)
                    )
                gap = self._settle(relation.args[0], inside)
                if gap.has(If) or not (roots := self.prover.roots(gap, t, inside)):
                    break
                cut = roots[0]
                self._require(regularity(cut, t, False), known, "a join may be undefined")
                for test in _inside(cut, a, b):
                    if self._truth(test, known) is None:
                        return self._cases(
                            test, known, lambda _, given: self._pieces(f, t, a, b, given, cuts - 1)
                        )
                self._require(_inside(cut, a, b), known, "the integrand's joins are unclear")
                halves = ((a, cut), (cut, b))
                return sum(self._pieces(f, t, *half, known, cuts - 1) for half in halves)
            raise Undecided("the integrand's joins are unclear")
        primitive = sp.Add(*(self._guess(term, t, inside) for term in sp.Add.make_args(f)))
        needs = [*regularity(primitive, t, smooth=True), Vanishes(primitive.diff(t) - f)]
        self._require(needs, inside, "no antiderivative was confirmed on the whole range")
        continuous = regularity(primitive, t, smooth=False)
        proper = [
            end not in INFINITE
            and all(self.prover.proves(need.xreplace({t: end}), known) for need in continuous)
            for end in (a, b)
        ]

        def difference(given: Known) -> sp.Expr:
            start, stop = (
                primitive.xreplace({t: end})
                if plain
                else Approach(self.prover, t, end, side, given).limit(primitive)
                for end, side, plain in zip((a, b), (1, -1), proper, strict=True)
            )
            return stop - start

        if all(proper) or a in INFINITE or b in INFINITE:
            return difference(known)
        return self._cases(
            Above(b - a), known, lambda wide, given: difference(given) if wide else sp.S.Zero
        )

    def _truth(self, test: sp.Expr, known: Known) -> bool | None:
        if self.prover.proves(test, known):
            return True
        return False if self.prover.proves(negate(test), known) else None

    def _settle(self, f: sp.Expr, known: Known) -> sp.Expr:
        """Replace each If by its branch, where the hypotheses decide which that is."""
        for choice in parts(f, If):
            if (holds := self._truth(choice.args[0], known)) is not None:
                return self._settle(f.xreplace({choice: choice.args[1 if holds else 2]}), known)
        return f

    def _guess(self, term: sp.Expr, t: sp.Symbol, known: Known) -> sp.Expr:
        """Suggest an antiderivative: by substitution in one factor if possible, else by SymPy."""
        nested = any(power.args[0].has(Power) for power in parts(term, Power))
        term = self.prover.normal(term, known) if nested else term
        for factor in sp.Mul.make_args(term) if not term.is_polynomial(t) else ():
            base, exponent = (
                factor.args if factor.is_Pow or factor.func is Power else (factor, sp.S.One)
            )
            if factor.is_Pow and isinstance(base, Power):
                base, exponent = base.args[0], base.args[1] * exponent
            if not factor.has(t) or parts(factor, Floor, *UNKNOWN):
                continue
            guess: sp.Expr = factor
            slope = base.diff(t)
            if not base.has(t):
                slope = exponent.diff(t) * Log(base)
            elif self.prover.proves(Vanishes(exponent + 1), known):
                guess = Log((self.prover.sign(base, known) or 1) * base)
            else:
                raised = Power(base, exponent + 1) if factor.has(Power) else factor * base
                guess = raised / (exponent + 1)
            if slope != 0 and not (weight := cancel(term / factor / slope)).has(t):
                return weight * guess
        weight, rest = term.as_independent(t, as_Add=False)
        found = sp.integrate(_for_sympy(rest), t, conds="none", meijerg=False)
        if found.has(sp.Integral, sp.I):
            raise Undecided("no real antiderivative was found")
        return weight * translate(found)

    def _sum(
        self, body: sp.Expr, k: sp.Symbol, low: sp.Expr, high: sp.Expr, known: Known
    ) -> sp.Expr:
        if (high - low).is_Integer and 0 <= high - low < 100:
            self.rules.append("adding the terms")
            indices = [low + step for step in range(high - low + 1)]
            return sum(
                self.defined(body, (*known, Vanishes(k - i))).xreplace({k: i}) for i in indices
            )
        inside = (*known, AtLeast(k - low))
        if high != sp.oo:
            self._require([AtLeast(high - low + 1)], known, "the sum may run backwards")
            inside += (AtLeast(high - k),)
        f = self._settle(self.defined(body, inside), inside)
        total = sp.Add(*(self._guess_sum(term, k, inside) for term in sp.Add.make_args(f)))
        following = total.xreplace({k: k + 1})
        needs = [*regularity(total, k, False), *regularity(following, k, False)]
        self._require([*needs, Vanishes(following - total - f)], inside, "no formula fits the sum")
        start = [need.xreplace({k: low}) for need in regularity(total, k, False)]
        self._require(start, known, "no formula fits the sum")
        self.rules.append("telescoping")
        if high == sp.oo:
            return Approach(self.prover, k, high, -1, known).limit(total) - total.xreplace({k: low})
        return following.xreplace({k: high}) - total.xreplace({k: low})

    def _guess_sum(self, term: sp.Expr, k: sp.Symbol, known: Known) -> sp.Expr:
        """Suggest a function of k whose steps are the terms."""
        if not term.has(If) and term != 0:
            ratio = self.prover.normal(term.xreplace({k: k + 1}) / term, known)
            if not ratio.has(k):
                return (
                    k * term
                    if self.prover.proves(Vanishes(ratio - 1), known)
                    else term / (ratio - 1)
                )
            if (multiplier := gosper_term(_for_sympy(term), k)) is not None:
                return cancel(translate(multiplier) * term)
        raise Undecided("no formula was found for the sum")


def _for_sympy(expr: sp.Expr) -> sp.Expr:
    if (plain := untranslate(expr)).has(sp.UnevaluatedExpr):
        raise Undecided("a power is too large to write out")
    return plain


def _inside(t: sp.Expr, low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    return [Above(side * (t - end)) for end, side in ((low, 1), (high, -1)) if end not in INFINITE]
