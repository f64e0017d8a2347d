"""Moves that give part of a goal a name, so that the other moves can treat it as a variable."""

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from fastrates.proof.core.algebra import denominator, leaves, linear
from fastrates.proof.core.language import (
    OPAQUE,
    Above,
    AtLeast,
    Gamma,
    If,
    Known,
    Log,
    Power,
    Smooth,
    Total,
    Vanishes,
    conjuncts,
    facts,
    parts,
    symbols_of,
    whole,
)
from fastrates.proof.core.prover import Goal, Prover


def generalised(
    prover: Prover, atoms: list[sp.Expr], goal: sp.Expr, known: Known, depth: int
) -> Goal:
    """Return the goal for any numbers in place of the atoms, within their functions' bounds."""
    names = {
        atom: prover.stand_in(atom, integer=whole(atom) and not atom.has(Gamma)) for atom in atoms
    }
    given = (*known, *(fact for atom in atoms for fact in facts(atom)))
    return goal.xreplace(names), tuple(fact.xreplace(names) for fact in given), depth


def by_bound(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Put a bound from a hypothesis in the place of a part that has no formula."""

    def is_unknown(part: sp.Expr) -> bool:
        return any(prover.stand_ins.get(e, e).has(*OPAQUE) for e in (part, *symbols_of(part)))

    if not isinstance(goal, Above | AtLeast) or goal.has(If, Total) or not is_unknown(goal):
        return False
    gap = prover.merged(goal.args[0], None, known) if goal.has(Gamma) else goal.args[0]
    for part in (p for p in parts(gap, sp.Expr) if p in leaves(gap) and is_unknown(p)):
        wanted, least = _solved(prover, gap, part, known)
        for fact in known if wanted else ():
            if isinstance(fact, Above | AtLeast) and not fact.has(If) and is_unknown(fact):
                given = (
                    prover.merged(fact.args[0], None, known) if fact.has(Gamma) else fact.args[0]
                )
                side, bound = _solved(prover, given, part, known)
                kind = AtLeast if isinstance(fact, Above) else goal.func
                rest = tuple(other for other in known if other != fact)
                if side == wanted and prover.by("", (kind(side * (bound - least)), rest, depth)):
                    return True
    return False


def _solved(prover: Prover, gap: sp.Expr, part: sp.Expr, known: Known) -> tuple[int, sp.Expr]:
    """Return (side, root) if the gap has the sign of side * (part - root), or else a side of 0."""
    if not gap.has(part) or not (line := linear(gap, part)):
        return 0, sp.S.Zero
    return prover.sign(line[0], known) * prover.sign(denominator(gap), known), line[1]


def by_naming(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Treat each value of a function that has no derivative as a variable."""
    atoms = [a for a in parts(core, *OPAQUE) if not getattr(a, "is_continuous", False)]
    if not depth or not atoms or not parts(sp.Tuple(core, *known), Power, Log, Smooth):
        return False
    if not core.has(Gamma):
        return prover.by("", generalised(prover, atoms, goal, known, depth))
    if sp.Tuple(*known).has(Gamma):
        return False
    bounds = [bound for atom in atoms for bound in _stirling(prover, atom, known)]
    named = generalised(prover, atoms, goal.func(core), (*known, *bounds), depth)
    return bool(bounds) and prover.by("Stirling's bounds", named)


def _stirling(prover: Prover, atom: sp.Expr, known: Known) -> list[sp.Expr]:
    """Bound n!, where n >= 1, between Stirling's formula and exp(1/(12 n)) times that."""
    if not (isinstance(atom, Gamma) and whole(n := atom.args[0] - 1)):
        return []
    least = Power(2 * sp.pi * n, sp.S.Half) * Power(n, n) * Power(sp.E, -n)
    bounds = [Above(atom - least), Above(least * Power(sp.E, 1 / (12 * n)) - atom)]
    return bounds if prover.sign(n, known) == 1 else []


def by_change_of_variable(
    prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int
) -> bool:
    """Make a combination of variables into one, if the core then has fewer of them."""
    count = len(symbols_of(core))
    if not depth or count < 2 or not core.has(Power, Log, Smooth):
        return False
    for combination in dict.fromkeys(_combinations(prover, goal, core, known)):
        u = prover.stand_in(combination)
        for x in symbols_of(combination):
            if not (line := linear(u - combination, x)):
                continue
            slope, root = line
            sign = prover.sign(slope.xreplace({u: combination}), known)
            if slope.has(u) and not sign:
                continue
            given = (*(fact.xreplace({x: root}) for fact in known), Above((sign or 1) * slope))
            gap = goal.args[0].xreplace({x: root})
            if len(symbols_of(prover.core(prover.normal(gap, given), conjuncts(*given)))) < count:
                if not sign:
                    cases: list = [(Above(slope), {}), (Above(-slope), {}), (Vanishes(slope), {})]
                    return prover.split(goal, known, depth, cases)
                return prover.by("a change of variable", (goal.func(gap), given, depth))
    return False


def _combinations(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known) -> Iterator[sp.Expr]:
    """Yield expressions that are defined, and through which the goal may depend on two symbols."""
    for call in parts(goal, Power, Log, Smooth):
        for argument in call.args:
            if len(symbols_of(argument)) > 1:
                rest = argument.as_coeff_Add()[1]
                yield rest.as_coeff_Mul()[1]
    if len(symbols := symbols_of(core)) <= 3:
        for x, y in combinations(symbols, 2):
            if prover.sign(y, known) or prover.sign(x, known):
                yield x / y if prover.sign(y, known) else y / x
