"""Derivatives, at points near which a function is defined and smooth."""

import sympy as sp

from fastrates.proof.calculus.cases import by_cases, require
from fastrates.proof.core.algebra import cancel
from fastrates.proof.core.language import (
    OPAQUE,
    RELATIONS,
    Above,
    All,
    AtLeast,
    If,
    Known,
    Power,
    Some,
    Total,
    Undecided,
    Vanishes,
    derivative,
    domain,
    parts,
    regularity,
)
from fastrates.proof.core.prover import Prover

NOT_SMOOTH = "the function may not be differentiable everywhere on the domain"


def interior(statement: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return a condition under which the statement holds near x too, wherever it is defined."""
    if not statement.has(x):
        return statement
    if isinstance(statement, All | Some):
        return statement.func(*(interior(part, x) for part in statement.args))
    rough = [part for part in parts(statement, If, *OPAQUE) if part.has(x) and not _joins(part)]
    return Some() if rough or isinstance(statement, Vanishes) else Above(statement.args[0])


def _joins(choice: sp.Expr) -> bool:
    """Return whether this is an If whose branches agree where its test changes, as in abs(x)."""
    if not isinstance(choice, If) or not isinstance(test := choice.args[0], Above | AtLeast):
        return False
    gap = test.args[0]
    return gap != 0 and bool(cancel((choice.args[1] - choice.args[2]) / gap).is_Rational)


def nearby(prover: Prover, x: sp.Symbol, known: Known) -> Known:
    """Return what still holds if x moves a little."""
    guesses = [interior(fact, x) for fact in (*known, Above(x), Above(-x)) if _is_open(fact, x)]
    return tuple(fact for fact in guesses if fact != Some() and prover.proves(fact, known))


def _is_open(fact: sp.Expr, x: sp.Symbol) -> bool:
    """Return whether a fact that is defined at x is defined nearby."""
    if not fact.has(x):
        return True
    edged = any(p.args[0].has(x) for p in parts(fact, Power))
    return not edged and not any(domain(choice) for choice in parts(fact, If))


def differentiate(prover: Prover, f: sp.Expr, x: sp.Symbol, count: int, known: Known) -> sp.Expr:
    """Return a derivative of this order; of order 0, return f once it is shown to be smooth."""
    if choices := [choice for choice in parts(f, If) if choice.has(x)]:
        test, *values = choices[0].args
        branches = [f.xreplace({choices[0]: value}) for value in values]
        gaps = [relation.args[0] for relation in parts(test, *RELATIONS) if relation.has(x)]
        # Where the branches may change, they must agree in value and in slope.
        join = (*known, Some(*(Vanishes(differentiate(prover, g, x, 0, known)) for g in gaps)))
        if gaps and not prover.proves(Some(), join):
            slopes = [differentiate(prover, g, x, min(count, 1), join) for g in branches]
            agree = [Vanishes(branches[0] - branches[1]), Vanishes(slopes[0] - slopes[1])]
            require(prover, agree if count < 2 else [Some()], join, NOT_SMOOTH)

        def branch(first: bool, given: Known) -> sp.Expr:
            return differentiate(prover, branches[not first], x, count, given)

        return by_cases(prover, test, known, branch)
    for part in parts(f, *OPAQUE):
        if part.has(x) and not getattr(part, "is_continuous", False):
            name = "a sum with no closed form" if isinstance(part, Total) else part.func.__name__
            raise Undecided(f"the checker has no rules for the derivative of {name}")
    require(prover, regularity(f, x, smooth=True), known, NOT_SMOOTH)
    slope = derivative(f, x) if count else f
    return differentiate(prover, slope, x, count - 1, known) if count > 1 else slope
