"""Prove a statement by reducing it, rule by rule, to polynomial arithmetic.

"Proved" here means that at no point the hypotheses hold while the goal is defined and false.
Every rule keeps that meaning, so each may assume that the goal is defined.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import sympy as sp

from fastrates.proof.core.algebra import (
    NormalForm,
    cancel,
    collect,
    denominator,
    eliminate,
    evident,
    factors,
    leaves,
    linear,
    roots,
    spread,
)
from fastrates.proof.core.language import (
    RELATIONS,
    Above,
    All,
    AtLeast,
    Gamma,
    If,
    Known,
    Log,
    Power,
    Some,
    Total,
    Undecided,
    Vanishes,
    conjuncts,
    fresh,
    negate,
    nonzero,
    parts,
    symbols_of,
    whole,
)
from fastrates.proof.core.points import truth
from fastrates.proof.core.solver import Solver

# A statement, its hypotheses, and how many more derivatives or inductions its proof may take.
Goal = tuple[sp.Expr, Known, int]
Move = Callable[..., bool]


class Prover:
    """Holds one check's solver, what it has learnt, and the names of the rules that worked.

    The `first` moves get (prover, goal, known, depth) before a goal is split into cases. The
    `last` moves get (prover, goal, core, known, depth) when algebra has failed on an inequality
    with no If and only positive bases; the core is a simpler expression with the sign of its gap.
    """

    def __init__(self, solver: Solver, first: Sequence[Move] = (), last: Sequence[Move] = ()):
        self.solver, self.first, self.last = solver, first, last
        self.rules: list[str] = []
        # Says that a goal looks false, so that no proof is tried. It cannot make one succeed.
        self.doubts: Callable[[sp.Expr, Known], bool] = lambda goal, known: False
        self.stand_ins: dict[sp.Symbol, sp.Expr] = {}
        self._results: dict[Goal, list[str] | None] = {}

    def proves(self, goal: sp.Expr, known: Known, depth: int = 0) -> bool:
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

    def by(self, rule: str, *goals: Goal) -> bool:
        """Prove all the goals, and credit the rule if that succeeds."""
        before = len(self.rules)
        if any(self.doubts(goal, known) for goal, known, _ in goals):
            return False
        if all(self.proves(*goal) for goal in goals):
            self.rules.append(rule)
            return True
        del self.rules[before:]
        return False

    def plainly(self, goal: sp.Expr, known: Known) -> bool:
        """Return whether real arithmetic alone shows the goal."""
        if _obvious(goal, known):
            return True
        return not self.doubts(goal, known) and self.solver.impossible((*known, negate(goal)))

    def sign(self, expr: sp.Expr, known: Known) -> int:
        """Return the strict sign that real arithmetic alone can show, or 0."""
        for side in (1, -1):
            if evident(side * expr, known, strict=True):
                return side
        if expr.is_Rational:
            return 0
        if isinstance(expr, Power) and self.sign(expr.args[0], known) == 1:
            return 1
        if expr.is_Mul and all(signs := [self.sign(factor, known) for factor in expr.args]):
            return math.prod(signs)
        near = relevant(expr, known)
        return next((s for s in (1, -1) if self.plainly(Above(s * expr), near)), 0)

    def normal(self, expr: sp.Expr, known: Known) -> sp.Expr:
        """Return the normal form of an expression whose bases are positive."""
        return NormalForm(lambda factor: self.sign(factor, known))(expr)

    def merged(self, expr: sp.Expr, x: sp.Symbol | None, known: Known) -> sp.Expr:
        """Return the normal form, but leave alone the logarithms and the bases that vary with x."""
        hidden = {
            leaf: fresh("leaf")
            for leaf in parts(expr, Log, Power, If)
            if isinstance(leaf, If)
            or x in symbols_of(leaf.args[0])
            or self.sign(leaf.args[0], known) != 1
        }
        shown = {symbol: leaf for leaf, symbol in hidden.items()}
        return cancel(self.normal(expr.xreplace(hidden), known).xreplace(shown))

    def core(self, gap: sp.Expr, known: Known) -> sp.Expr:
        """Return a polynomial with the same sign, free of the factors whose sign is known."""
        return self._strip(self.normal(self._strip(spread(gap), known), known), known)

    def roots(self, expr: sp.Expr, x: sp.Symbol, known: Known) -> list[sp.Expr]:
        """Guess values of x at which the expression vanishes."""
        zeros = []
        for factor, _ in factors(self.normal(expr, known))[1]:
            zeros += [factor, *(ratio for ratio, _ in self._equivalents(factor, known))]
            zeros += [ratio for ratio, _ in self._equivalents(-factor, known)]
        return [root for zero in zeros for root in roots(zero, x)]

    def stand_in(self, expr: sp.Expr, *, integer: bool = False) -> sp.Symbol:
        """Return a fresh symbol. Only `doubts` knows that it takes the place of the expression."""
        symbol = fresh(expr.name if expr.is_Symbol else "u", integer=integer)
        self.stand_ins[symbol] = expr
        return symbol

    def split(self, goal: sp.Expr, known: Known, depth: int, cases: list) -> bool:
        """Prove the goal in each case: a test, and the replacements that it justifies."""
        goals = [
            (goal.xreplace(values), (*(s.xreplace(values) for s in known), test), depth)
            for test, values in cases
            if not self.plainly(negate(test), known)
        ]
        return self.by("cases" if len(goals) > 1 else "", *goals)

    def _prove(self, goal: sp.Expr, known: Known, depth: int) -> bool:
        if _obvious(goal, known):
            return self.by("algebra")
        if not symbols_of(goal) and truth(goal, {}):
            return self.by("exact or interval arithmetic")
        values, rest = eliminate(known, lambda slope: self.sign(slope, known))
        if values:
            if self.proves(goal.xreplace(values), rest, depth):
                return True
            if not any(symbol.is_integer for symbol in values):
                return False
        if settled := _obvious_branches(goal, known):
            return self.proves(goal.xreplace(settled), known, depth)
        if isinstance(goal, All):
            return all(self.proves(part, known, depth) for part in goal.args)
        if self.doubts(goal, known):
            return False
        if isinstance(goal, Vanishes | AtLeast) and cancel(goal.args[0]) == 0:
            return self.by("algebra")
        # z3 is slow to fail on powers, so there the laws of powers get the first try.
        if not _has_powers(goal) and self.plainly(goal, known):
            return self.by("real arithmetic")
        relations = sp.Tuple(*(s for s in (goal, *known) if isinstance(s, RELATIONS)))
        if choices := parts(relations, If):
            test, first, second = choices[0].args
            cases = [(test, {choices[0]: first}), (negate(test), {choices[0]: second})]
            if any(self.plainly(case, known) for case, _ in cases):
                return self.split(goal, known, depth, cases)
        if self._any(self.first, goal, known, depth):
            return True
        if choices:
            return self.split(goal, known, depth, cases)
        if isinstance(goal, Some):
            return any(
                self.proves(part, (*known, *(negate(o) for o in goal.args if o != part)), depth)
                for part in goal.args
            )
        if goal.has(Total):
            return self._by_hypothesis(goal, known, depth)
        for power in reversed(parts(relations, Power)):
            if self.sign(base := power.args[0], known) != 1:
                cases = [(Above(base), {}), (Vanishes(base), {power: sp.S.Zero})]
                return self.split(goal, known, depth, cases)
        return self._relation(goal, known, depth) or self._by_hypothesis(goal, known, depth)

    def _by_hypothesis(self, goal: sp.Expr, known: Known, depth: int) -> bool:
        """Take in turn the cases of a disjunction, or an integer's least value and the rest."""
        if options := [statement for statement in known if isinstance(statement, Some)]:
            rest = [statement for statement in known if statement != options[0]]
            return self.by("cases", *((goal, (*rest, case), depth) for case in options[0].args))
        for gap in (s.args[0] for s in known if isinstance(s, AtLeast) and depth > 1):
            if whole(gap):
                cases: list = [(Vanishes(gap), {}), (AtLeast(gap - 1), {})]
                return self.split(goal, known, depth - 1, cases)
        return False

    def _relation(self, goal: sp.Expr, known: Known, depth: int) -> bool:
        """Prove one relation, which has no If and only positive bases. Cheap rules come first."""
        kind = goal.func
        gap = self.normal(goal.args[0], known)
        laws = "laws of powers and logarithms" if goal.has(Power, Log) else "algebra"
        if gap == 0:
            return kind is not Above and self.by(laws)
        written = goal.args[0].args if goal.args[0].is_Add and kind is not Vanishes else ()
        for ratio, extra in self._log_ratios(written, known):
            if self.by("comparing logarithms", (kind(ratio), (*known, extra), 0)):
                return True
        if self.plainly(goal, known):
            return self.by("real arithmetic")
        core = self.core(gap, known)
        if self.plainly(kind(core), self.enrich(core, known)):
            return self.by(laws)
        if kind is Vanishes:
            sides = [(AtLeast(side * gap), known, depth) for side in (1, -1)]
            return bool(symbols_of(gap)) and self.by("", *sides)
        if len(found := factors(core)[1]) > 1:
            first = min((factor for factor, _ in found), key=sp.count_ops)
            rest = cancel(core / first)
            ways = [Some(kind(s * rest), AtLeast(-s * first)) for s in (1, -1)]
            ways += [nonzero(first)] if kind is Above else []
            if self.by("factoring", *((way, known, depth) for way in ways)):
                return True
        for equivalent, extra in self._equivalents(core, known):
            if self.by("comparing logarithms", (kind(equivalent), (*known, extra), depth)):
                return True
        for ratio, extra in self._log_ratios(_fastest_apart(core) if depth > 1 else (), known):
            if self.by("comparing logarithms", (kind(ratio), (*known, extra), depth)):
                return True
        return self._any(self.last, goal, core, known, depth)

    def _any(self, moves: Sequence[Move], *arguments: object) -> bool:
        for move in moves:
            with suppress(Undecided, ZeroDivisionError):
                if move(self, *arguments):
                    return True
        return False

    def _strip(self, gap: sp.Expr, known: Known) -> sp.Expr:
        constant, found = factors(gap)
        core = sp.Integer((constant.p > 0) - (constant.p < 0))
        for factor, power in found:
            sign = 1 if isinstance(factor, Power) else self.sign(factor, known)
            core *= (sign or factor) ** sp.Integer(abs(power))
        return core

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
        yield from self._log_ratios(_sides(core), known)
        for log in parts(core, Log):
            line = linear(core, log) if log.has(Power) else None
            if line and (sign := self.sign(line[0], known)):
                yield sign * (log.args[0] - Power(sp.E, line[1])), All()

    def enrich(self, core: sp.Expr, known: Known) -> Known:
        """Put the hypotheses in normal form, and add what they say about the logarithms in use."""
        facts, logs = [], parts(sp.Tuple(core, *known), Log)
        for fact in known:
            if isinstance(fact, RELATIONS) and (logs or fact.has(Power, Gamma)):
                gap = self.normal(fact.args[0], known)
                fact = fact.func(gap) if fact.has(Power, Log, Gamma) else fact
                sides = _sides(gap) if logs and self.sign(denominator(gap), known) == 1 else []
                signs = [self.sign(side, known) for side in sides]
                if sorted(signs) == [-1, 1]:
                    above, below = sides[:: signs[0]]
                    facts.append(fact.func(self._log_ratio(above, -below, known)))
            facts.append(fact)
        for gap in (core, *(fact.args[0] for fact in facts if isinstance(fact, RELATIONS))):
            for form in collect(gap, lambda leaf: not isinstance(leaf, Log)).values():
                facts += _log_sum(form)
        return conjuncts(*facts)


def by_power(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Map each product of powers in the numerator, other than constants, to its coefficient."""
    return collect(expr, lambda leaf: isinstance(leaf, Power) and bool(symbols_of(leaf)))


def _obvious(goal: sp.Expr, known: Known) -> bool:
    if goal in known:
        return True
    if isinstance(goal, All | Some):
        return (all if isinstance(goal, All) else any)(_obvious(g, known) for g in goal.args)
    if isinstance(goal, Vanishes):
        return goal.args[0] == 0
    return evident(goal.args[0], known, strict=isinstance(goal, Above))


def _obvious_branches(goal: sp.Expr, known: Known) -> dict[sp.Expr, sp.Expr]:
    return {c: c.args[1] for c in parts(goal, If) if _obvious(c.args[0], known)}


def relevant(expr: sp.Expr, known: Known) -> Known:
    """Leave out hypotheses about several functions that the expression lacks, as they slow z3."""
    own = set(parts(expr, Power, Log, Gamma))
    return tuple(fact for fact in known if len(set(parts(fact, Power, Log, Gamma)) - own) < 2)


def _has_powers(goal: sp.Expr) -> bool:
    return isinstance(goal, RELATIONS) and not all(
        p.args[1].is_Rational for p in parts(goal, Power)
    )


def _sides(core: sp.Expr) -> list[sp.Expr]:
    """Return two products that add up to the core, or nothing."""
    groups = by_power(core)
    if len(groups) == 1:
        groups = collect(core, lambda leaf: True)
    return [power * weight for power, weight in groups.items()] if len(groups) == 2 else []


def _fastest_apart(core: sp.Expr) -> list[sp.Expr]:
    """Return the one term with a square in its exponent, and the sum of two or more others."""
    groups = by_power(core)
    squares = [power for power in groups if any(_has_square(p) for p in parts(power, Power))]
    if len(groups) < 3 or len(squares) != 1:
        return []
    term = squares[0] * groups.pop(squares[0])
    return [term, sp.Add(*(power * weight for power, weight in groups.items()))]


def _has_square(power: sp.Expr) -> bool:
    return any(part.exp == 2 for part in parts(power.args[1], sp.Pow))


def _log_sum(form: sp.Expr) -> list[sp.Expr]:
    """State that a sum of logarithms with small whole weights is the logarithm of a product."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(form)]
    weights = {log: weight for weight, log in terms if isinstance(log, Log)}
    scale = sp.gcd(list(weights.values())) if len(weights) > 1 else 0
    if not scale or max(map(abs, weights.values())) > 8 * scale:
        return []
    product = sp.Mul(*(log.args[0] ** (weight / scale) for log, weight in weights.items()))
    return [Vanishes(Log(product) - sum(log * weight / scale for log, weight in weights.items()))]
