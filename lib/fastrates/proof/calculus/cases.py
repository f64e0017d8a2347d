"""Work out a value under hypotheses, case by case where they leave something open."""

from collections.abc import Callable, Iterable

import sympy as sp

from fastrates.proof.core.language import (
    INFINITE,
    Above,
    If,
    Known,
    Undecided,
    domain,
    negate,
    parts,
)
from fastrates.proof.core.limits import Approach, Unsettled
from fastrates.proof.core.prover import Prover

_MAX_SPLITS = 2


def holds(prover: Prover, needs: Iterable[sp.Expr], known: Known) -> bool:
    return all(prover.proves(need, known) or prover.proves(need, known, 1) for need in needs)


def require(prover: Prover, needs: Iterable[sp.Expr], known: Known, failure: str) -> None:
    if not holds(prover, needs, known):
        raise Undecided(failure)


def decided(prover: Prover, test: sp.Expr, known: Known) -> bool | None:
    if prover.proves(test, known):
        return True
    return False if prover.proves(negate(test), known) else None


def by_cases(
    prover: Prover, test: sp.Expr, known: Known, then: Callable[[bool, Known], sp.Expr]
) -> sp.Expr:
    """Return what `then` gives where the test, which must be defined, holds and where it fails."""
    if (outcome := decided(prover, test, known)) is not None:
        return then(outcome, known)
    first, second = then(True, (*known, test)), then(False, (*known, negate(test)))
    if first != second and (first in INFINITE or second in INFINITE):
        raise Undecided("a value is infinite for some values of the parameters, but not for all")
    return first if first == second else If(test, first, second)


def settle(prover: Prover, f: sp.Expr, known: Known) -> sp.Expr:
    """Replace each If by its branch, where the hypotheses decide which that is."""
    for choice in parts(f, If):
        if (outcome := decided(prover, choice.args[0], known)) is not None:
            return settle(prover, f.xreplace({choice: choice.args[1 if outcome else 2]}), known)
    return f


def add(*values: sp.Expr) -> sp.Expr:
    """Add numbers of which some may be infinite."""
    infinite = {value for value in values if value in INFINITE}
    if len(infinite) > 1:
        raise Undecided("one part tends to infinity, and another to minus infinity")
    return infinite.pop() if infinite else sp.Add(*values)


def limit(
    prover: Prover,
    f: sp.Expr,
    path: tuple[sp.Symbol, sp.Expr, int],
    known: Known,
    splits: int = _MAX_SPLITS,
) -> sp.Expr:
    """Return the limit along a path (variable, end, side), split by the signs that it turns on."""
    try:
        return Approach(prover, *path, known).limit(f)
    except Unsettled as doubt:
        turn = doubt.expr
        if not splits or turn.is_Rational or not holds(prover, domain(turn), known):
            raise

    def value(_: bool, given: Known) -> sp.Expr:
        return limit(prover, f, path, given, splits - 1)

    def not_above(above: bool, given: Known) -> sp.Expr:
        return value(above, given) if above else by_cases(prover, Above(-turn), given, value)

    return by_cases(prover, Above(turn), known, not_above)
