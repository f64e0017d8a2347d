"""Moves for algebraic inequalities that z3 decides in principle, but not in time."""

from itertools import permutations

import sympy as sp

from fastrates.proof.core.algebra import cancel, collect, denominator, leaves
from fastrates.proof.core.language import (
    Above,
    AtLeast,
    If,
    Known,
    Log,
    Power,
    Smooth,
    Some,
    negate,
    parts,
    symbols_of,
)
from fastrates.proof.core.prover import Prover


def by_squaring(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Remove a square root r from a*r + b >= 0, by comparing (a*r)**2 with b**2."""
    if not isinstance(goal, Above | AtLeast) or goal.has(If, Log, Smooth):
        return False
    kind, gap, powers = goal.func, goal.args[0], parts(goal, Power)
    if (
        len(symbols_of(gap)) < 2
        or not powers
        or any(power.args[1] != sp.S.Half for power in powers)
    ):
        return False
    root = powers[0]
    groups = collect(gap, lambda leaf: leaf == root)
    if not (side := prover.sign(denominator(gap), known)):
        return False
    a = b = sp.S.Zero
    for power, weight in groups.items():
        squares, odd = divmod(0 if power == 1 else power.as_base_exp()[1], 2)
        term = side * weight * root.args[0] ** squares
        a, b = (a + term, b) if odd else (a, b + term)
    excess = cancel(a**2 * root.args[0] - b**2)
    given = (*known, AtLeast(root.args[0]))
    if prover.plainly(AtLeast(a), given):
        goals = [Some(kind(excess), kind(b))]
    elif prover.plainly(AtLeast(-a), given):
        goals = [kind(b), kind(-excess)]
    else:
        return False
    return prover.by("squaring", *((part, given, depth) for part in goals))


def by_discriminant(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Show a*x**2 + b*x + c >= 0 for every x, from a >= 0, c >= 0 and b**2 <= 4*a*c."""
    if goal.func is not AtLeast or len(variables := leaves(core)) < 4:
        return False
    for x in (leaf for leaf in parts(core, sp.Expr) if leaf in variables):
        groups = collect(core, x.__eq__)
        if x**2 in groups and groups.keys() <= {sp.S.One, x, x**2}:
            c, b, a = (sp.S(groups[x**n]) for n in range(3))
            goals = [(AtLeast(part), known, 0) for part in (a, c, cancel(4 * a * c - b**2))]
            if not any(prover.doubts(part, known) for part, _, _ in goals):
                return prover.by("a discriminant", *goals)
    return False


def by_bases(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Forget all about the bases of high powers, except how they compare with each other and 1."""
    high = [p for p in parts(goal, sp.Pow) if p.exp > 2 and len(symbols_of(p.base)) > 1]
    bases = list(dict.fromkeys(power.base for power in high))
    if not 0 < len(bases) <= 4 or not isinstance(goal, Above | AtLeast) or goal.has(If):
        return False
    order = []
    for a, b in permutations([sp.S.Zero, sp.S.One, *bases], 2):
        pair = (relation for relation in (Above, AtLeast) if prover.plainly(relation(a - b), known))
        order += [(relation, a, b) for relation in [next(pair, None)] if relation]
    names = {base: prover.stand_in(base) for base in bases}
    given = [relation(names.get(a, a) - names.get(b, b)) for relation, a, b in order]
    return prover.by("comparing bases", (goal.xreplace(names), (*known, *given), depth))


def by_effort(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Give z3 longer on what it can decide."""
    if not depth or _is_curved(sp.Tuple(core, *known)):
        return False
    statements = (*known, negate(goal.func(core)))
    return prover.solver.impossible(statements, thorough=True) and prover.by("real arithmetic")


def by_tangents(prover: Prover, goal: sp.Expr, core: sp.Expr, known: Known, depth: int) -> bool:
    """Give z3 tangents of exp and log, wherever its models need them."""
    if not _is_curved(sp.Tuple(core, *known)):
        return False
    statements = (*prover.enrich(core, known), negate(goal.func(core)))
    return prover.solver.impossible(statements, thorough=True) and prover.by("tangent lines")


def _is_curved(expr: sp.Basic) -> bool:
    """Return whether a variable is under a logarithm or a power other than a root."""
    curves = [*parts(expr, Log), *(p for p in parts(expr, Power) if not p.args[1].is_Rational)]
    return any(map(symbols_of, curves))
