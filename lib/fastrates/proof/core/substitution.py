"""Moves that give part of a goal a name, so that the other moves can treat it as a variable."""

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from fastrates.proof.core.algebra import linear
from fastrates.proof.core.language import (
    OPAQUE,
    Above,
    Gamma,
    Known,
    Log,
    Power,
    Smooth,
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
    names = {atom: prover.stand_in(atom, integer=whole(atom)) for atom in atoms}
    given = (*known, *(fact for atom in atoms for fact in facts(atom)))
    return goal.xreplace(names), tuple(fact.xreplace(names) for fact in given), depth


def by_naming(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Treat each value of a function that has no derivative as a variable."""
    atoms = [a for a in parts(core, *OPAQUE) if not getattr(a, "is_continuous", False)]
    if not depth or not atoms or not parts(sp.Tuple(core, *known), Power, Log, Smooth):
        return False
    if core.has(Gamma):
        goal, known = goal.func(core), prover.enrich(core, known)
    return prover.by("", generalised(prover, atoms, goal, known, depth))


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
                    cases = [(Above(slope), {}), (Above(-slope), {}), (Vanishes(slope), {})]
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
