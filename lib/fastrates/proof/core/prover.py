"""Prove a statement by reducing it, rule by rule, to polynomial arithmetic.

"Proved" here means that at no point the hypotheses hold while the goal is defined and false.
Every rule keeps that meaning, so each may assume that the goal is defined.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import sympy as sp

from fastrates.proof.core.algebra import (
    NormalForm,
    cancel,
    collect,
    eliminate,
    factors,
    leaves,
    linear,
    spread,
    substitute_into,
)
from fastrates.proof.core.language import (
    RELATIONS,
    Above,
    All,
    AtLeast,
    If,
    Known,
    Log,
    Power,
    Some,
    Vanishes,
    conjuncts,
    fresh,
    negate,
    nonzero,
    parts,
    regularity,
)
from fastrates.proof.core.points import Undecided
from fastrates.proof.core.solver import Solver
from fastrates.proof.densities import OfDensity
from fastrates.proof.search import Sample


class Prover:
    """Holds one check's solver, what it has learnt, and the names of the rules that worked."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.sample: Sample | None = None
        self.rules: list[str] = []
        self._results: dict[tuple, list[str] | None] = {}

    def proves(self, goal: sp.Expr, known: Known, depth: int = 0) -> bool:
        """Try to prove the goal, differentiating at most `depth` times."""
        key = (goal, conjuncts(*known), depth)
        if key not in self._results:
            self.solver.budget.left()
            self._results[key], outer, self.rules = None, self.rules, []
            try:
                self._results[key] = self.rules if self._prove(*key) else None
            except (Undecided, ZeroDivisionError):
                pass
            finally:
                self.rules = outer
        self.rules += self._results[key] or []
        return self._results[key] is not None

    def sign(self, expr: sp.Expr, known: Known) -> int:
        """Return the strict sign that real arithmetic alone can show, or 0."""
        if expr.is_Rational or expr == sp.E:
            return int(sp.sign(expr))
        if isinstance(expr, Power) and self.sign(expr.args[0], known) == 1:
            return 1
        if expr.is_Mul and all(signs := [self.sign(factor, known) for factor in expr.args]):
            return math.prod(signs)
        return next((s for s in (1, -1) if self._plain(Above(s * expr), known)), 0)

    def normal(self, expr: sp.Expr, known: Known) -> sp.Expr:
        """Return the normal form of an expression whose bases are positive."""
        return NormalForm(lambda factor: self.sign(factor, known))(expr)

    def _plain(self, goal: sp.Expr, known: Known) -> bool:
        if goal in known or self._hopeless(goal, known):
            return goal in known
        return self.solver.impossible((*known, negate(goal)))

    def _by(self, rule: str, *goals: tuple[sp.Expr, Known, int]) -> bool:
        """Prove all the goals, and credit the rule if that succeeds."""
        before = len(self.rules)
        if any(self._hopeless(goal, known) for goal, known, _ in goals):
            return False
        if all(self.proves(*goal) for goal in goals):
            self.rules.append(rule)
            return True
        del self.rules[before:]
        return False

    def _hopeless(self, goal: sp.Expr, known: Known) -> bool:
        return self.sample is not None and self.sample.contradicts(goal, known)

    def _prove(self, goal: sp.Expr, known: Known, depth: int) -> bool:
        if values := eliminate(known, lambda slope: self.sign(slope, known)):
            if self.proves(goal.xreplace(values), substitute_into(known, values), depth):
                return True
            if not any(symbol.is_integer for symbol in values):
                return False
        if isinstance(goal, All):
            return all(self.proves(part, known, depth) for part in goal.args)
        if self._hopeless(goal, known):
            return False
        if isinstance(goal, Vanishes | AtLeast) and cancel(goal.args[0]) == 0:
            return self._by("algebra")
        # z3 is slow to fail on powers, so there the laws of powers get the first try.
        if not _has_powers(goal) and self._plain(goal, known):
            return self._by("real arithmetic")
        relations = sp.Tuple(*(s for s in (goal, *known) if isinstance(s, RELATIONS)))
        if choices := parts(relations, If):
            test, first, second = choices[0].args
            cases = [(test, {choices[0]: first}), (negate(test), {choices[0]: second})]
            return self._cases(goal, known, depth, cases)
        if isinstance(goal, Some):
            return any(
                self.proves(part, (*known, *(negate(o) for o in goal.args if o != part)), depth)
                for part in goal.args
            )
        for power in reversed(parts(relations, Power)):
            if self.sign(base := power.args[0], known) != 1:
                cases = [(Above(base), {}), (Vanishes(base), {power: sp.S.Zero})]
                return self._cases(goal, known, depth, cases)
        if self._relation(goal, known, depth):
            return True
        if options := [statement for statement in known if isinstance(statement, Some)]:
            rest = [statement for statement in known if statement != options[0]]
            return self._by("cases", *((goal, (*rest, case), depth) for case in options[0].args))
        for gap in (s.args[0] for s in known if isinstance(s, AtLeast) and depth > 1):
            if gap.is_integer:  # the least value of an integer is often a case of its own
                cases = [(Vanishes(gap), {}), (AtLeast(gap - 1), {})]
                return self._cases(goal, known, depth - 1, cases)
        return False

    def _cases(self, goal: sp.Expr, known: Known, depth: int, cases: list) -> bool:
        goals = [
            (goal.xreplace(values), (*(s.xreplace(values) for s in known), test), depth)
            for test, values in cases
            if not self._plain(negate(test), known)
        ]
        return self._by("cases" if len(goals) > 1 else "", *goals)

    def _relation(self, goal: sp.Expr, known: Known, depth: int) -> bool:
        """Prove one relation, which has no If and only positive bases. Cheap rules come first."""
        kind = goal.func
        gap = self.normal(goal.args[0], known)
        if gap == 0:
            return kind is not Above and self._by("laws of powers and logarithms")
        written = goal.args[0].args if goal.args[0].is_Add and kind is not Vanishes else ()
        for ratio, extra in self._log_ratios(written, known):
            if self._by("comparing logarithms", (kind(ratio), (*known, extra), 0)):
                return True
        if self._plain(goal, known):
            return self._by("real arithmetic")
        core = self._core(self.normal(self._core(spread(gap), known), known), known)
        facts = self._enrich(core, known)
        if self._plain(kind(core), facts):
            return self._by("laws of powers and logarithms" if gap.has(Power, Log) else "algebra")
        if kind is Vanishes:
            return self._by("", (AtLeast(gap), known, depth), (AtLeast(-gap), known, depth))
        if len(found := factors(core)[1]) > 1:
            first = min((factor for factor, _ in found), key=sp.count_ops)
            rest = cancel(core / first)
            ways = [Some(kind(s * rest), AtLeast(-s * first)) for s in (1, -1)]
            ways += [nonzero(first)] if kind is Above else []
            if self._by("factoring", *((way, known, depth) for way in ways)):
                return True
        for equivalent, extra in self._equivalents(core, known):
            if self._by("comparing logarithms", (kind(equivalent), (*known, extra), depth)):
                return True
        if not parts(sp.Tuple(core, *known), Power, Log, sp.sin, sp.cos, sp.atan):
            hard = self.solver.impossible((*known, negate(kind(core))), thorough=True)
            return hard and self._by("real arithmetic")
        # Dividing by a power can leave a term that the derivative removes.
        forms = [goal.args[0], core, *(core / power for power in _by_power(core) if depth > 1)]
        symbols = sorted(core.free_symbols, key=lambda symbol: symbol.name) if depth else []
        return any(
            self._shape(kind, f, x, known, depth) for f in dict.fromkeys(forms) for x in symbols
        )

    def _core(self, gap: sp.Expr, known: Known) -> sp.Expr:
        """Return a polynomial with the same sign, free of the factors whose sign is known."""
        constant, found = factors(gap)
        core = sp.sign(constant)
        for factor, power in found:
            sign = 1 if isinstance(factor, Power) else self.sign(factor, known)
            core *= (sign or factor) ** sp.Integer(abs(power))
        return core

    def _sides(self, core: sp.Expr) -> list[sp.Expr]:
        """Return two products that add up to the core, or nothing."""
        groups = _by_power(core)
        if len(groups) == 1:
            groups = collect(core, lambda leaf: True)
        return [power * weight for power, weight in groups.items()] if len(groups) == 2 else []

    def _log_ratio(self, above: sp.Expr, below: sp.Expr, known: Known) -> sp.Expr:
        return self.normal(Log(above) - Log(below), known)

    def _log_ratios(self, sides: Sequence[sp.Expr], known: Known) -> Iterator[tuple]:
        """If a + b is in doubt and a > 0, then -b > 0, and log(a) - log(-b) has the same sign."""
        if len(sides) == 2 and any(isinstance(e, Power) for side in sides for e in leaves(side)):
            for above, below in (sides, sides[::-1]):
                if self.sign(above, known) == 1:
                    extra = All() if self.sign(below, known) == -1 else Above(-below)
                    yield self._log_ratio(above, -below, conjuncts(*known, extra)), extra

    def _equivalents(self, core: sp.Expr, known: Known) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Yield expressions with the core's sign wherever it is in doubt, and what then holds."""
        yield from self._log_ratios(self._sides(core), known)
        for log in parts(core, Log):
            line = linear(core, log) if log.has(Power) else None
            if line and (sign := self.sign(line[0], known)):
                yield sign * (log.args[0] - Power(sp.E, line[1])), All()

    def _enrich(self, core: sp.Expr, known: Known) -> Known:
        """Put the hypotheses in normal form, and add what they say about the logarithms in use."""
        facts, logs = [], set(parts(sp.Tuple(core, *known), Log))
        for fact in known:
            if isinstance(fact, RELATIONS) and (logs or fact.has(Power)):
                gap = self.normal(fact.args[0], known)
                fact = fact.func(gap) if fact.has(Power, Log) else fact
                sides = self._sides(gap) if logs and self._divisor_is_positive(gap, known) else []
                signs = [self.sign(side, known) for side in sides]
                if sorted(signs) == [-1, 1]:
                    above, below = sides[:: signs[0]]
                    facts.append(fact.func(self._log_ratio(above, -below, known)))
            facts.append(fact)
        for gap in (core, *(fact.args[0] for fact in facts if isinstance(fact, RELATIONS))):
            for form in collect(gap, lambda leaf: not isinstance(leaf, Log)).values():
                facts += _log_sum(form)
        return conjuncts(*facts)

    def _divisor_is_positive(self, gap: sp.Expr, known: Known) -> bool:
        top = sum(term * weight for term, weight in collect(gap, lambda leaf: True).items())
        return gap != 0 and self.sign(cancel(top / gap), known) == 1

    def _shape(self, kind: type, f: sp.Expr, x: sp.Symbol, known: Known, depth: int) -> bool:
        """Show that f, as a function of x, rises away from some point or is concave between two."""
        if Some() in regularity(f, x, smooth=True) or not f.has(x):
            return False
        real = sp.Symbol(x.name, real=True)
        slope = f.xreplace({x: real}).diff(real)
        ends = [r for s in known if isinstance(s, RELATIONS) for r in _roots(s.args[0], x)]
        anchors = dict.fromkeys([*ends, *self._turning_points(f, slope, x, real, known), 0, 1])

        # Goals: f is defined at the anchor and has the right sign there.
        def at(anchor: sp.Expr, relation: type) -> list[tuple[sp.Expr, Known, int]]:
            needs = [*regularity(anchor, x, False), *regularity(f, x, False), relation(f)]
            *defined, value = (need.xreplace({x: anchor}) for need in needs)
            return [*((need, known, 0) for need in defined), (value, known, depth - 1)]

        # Goals: f is smooth, and the claim holds, from x to an anchor that x is on this side of.
        def along(claim: sp.Expr, anchor: sp.Expr, side: int) -> list[tuple[sp.Expr, Known, int]]:
            if self._plain(AtLeast(side * (anchor - x)), known):
                return []
            between = self._between(x, real, anchor, side, known)
            smooth = regularity(f.xreplace({x: real}), real, smooth=True)
            return [*((need, between, 0) for need in smooth), (claim, between, depth - 1)]

        for anchor, strict in product(map(sp.S, anchors), range(1 + (kind is Above))):
            start = at(anchor, AtLeast if strict else kind)
            start += [(nonzero(x - anchor), known, 0)] * strict
            slopes = [((Above if strict else AtLeast)(s * slope), s) for s in (1, -1)]
            signs = [(c, (*known, Above(s * (x - anchor))), 0) for c, s in slopes]
            if not any(self._hopeless(goal, given) for goal, given, _ in start + signs):
                rises = [goal for claim, side in slopes for goal in along(claim, anchor, side)]
                if self._by("the sign of a derivative", *start, *rises):
                    return True
        if f.has(OfDensity):
            return False
        bend = AtLeast(-slope.diff(real))
        for low, high in product(dict.fromkeys(ends), repeat=2):
            inside = All(AtLeast(x - low), AtLeast(high - x))
            if low != high and not self._hopeless(bend, known) and self._plain(inside, known):
                bends = along(bend, low, 1) + along(bend, high, -1)
                strictly = (*known, Above(x - low), Above(high - x))
                needs = [(need, strictly, 0) for need in regularity(f, x, smooth=True)]
                needs.append((bend.xreplace({real: x}), strictly, depth - 1))
                if self._by("concavity", *at(low, kind), *at(high, kind), *needs, *bends):
                    return True
        return False

    def _between(
        self, x: sp.Symbol, real: sp.Symbol, anchor: sp.Expr, side: int, known: Known
    ) -> Known:
        """Return what is still known if x moves to any real point strictly nearer the anchor."""
        t = fresh(real, anchor, *known)
        path = (*known, Above(side * (t - anchor)), Above(side * (x - t)))

        def survives(fact: sp.Expr) -> bool:
            moved = fact.xreplace({x: t})
            needs = (*regularity(moved, t, False), moved)
            return isinstance(fact, RELATIONS) and all(self._plain(n, path) for n in needs)

        kept = [fact for fact in known if not fact.has(x) or survives(fact)]
        return tuple(fact.xreplace({x: real}) for fact in (*kept, Above(side * (x - anchor))))

    def _turning_points(
        self, f: sp.Expr, slope: sp.Expr, x: sp.Symbol, real: sp.Symbol, known: Known
    ) -> list[sp.Expr]:
        """Guess where f is least: where its slope vanishes, or where two of its bases agree."""
        slope = slope.xreplace({real: x})
        bases = [sp.S.One, *(e.args[0] for e in parts(f, Power, Log) if e.args[0] != sp.E)]
        zeros = [a - b for a, b in combinations(bases, 2)]
        return [root for zero in (*zeros, slope) for root in self.roots(zero, x, known)]

    def roots(self, expr: sp.Expr, x: sp.Symbol, known: Known) -> list[sp.Expr]:
        """Guess values of x at which the expression vanishes."""
        zeros = []
        for factor, _ in factors(self.normal(expr, known))[1]:
            zeros += [factor, *(ratio for ratio, _ in self._equivalents(factor, known))]
            zeros += [ratio for ratio, _ in self._equivalents(-factor, known)]
        return [root for zero in zeros for root in _roots(zero, x)]


def _has_powers(goal: sp.Expr) -> bool:
    return isinstance(goal, RELATIONS) and not all(
        p.args[1].is_Rational for p in parts(goal, Power)
    )


def _by_power(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    return collect(expr, lambda leaf: isinstance(leaf, Power) and not leaf.is_number)


def _roots(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Solve expr = 0 for x if it is linear in x or in log(x)."""
    if line := linear(expr, x):
        return [line[1]]
    line = linear(expr, Log(x))
    return [Power(sp.E, line[1])] if line and not line[1].has(x) else []


def _log_sum(form: sp.Expr) -> list[sp.Expr]:
    """State that a sum of logarithms with small whole weights is the logarithm of a product."""
    weights = {
        log: weight
        for log, weight in form.as_coefficients_dict().items()
        if isinstance(log, Log) and abs(weight) > 0
    }
    scale = sp.gcd(list(weights.values())) if len(weights) > 1 else 0
    if not scale or max(map(abs, weights.values())) > 8 * scale:
        return []
    whole = sp.Mul(*(log.args[0] ** (weight / scale) for log, weight in weights.items()))
    return [Vanishes(Log(whole) - sum(log * weight / scale for log, weight in weights.items()))]
