"""Moves for sums and products with no closed form, and for factorials."""

from collections.abc import Iterator
from itertools import permutations

import sympy as sp

from fastrates.proof.core.algebra import cancel, roots
from fastrates.proof.core.language import (
    RELATIONS,
    Above,
    AtLeast,
    Gamma,
    Known,
    Total,
    conjuncts,
    domain,
    parts,
    symbols_of,
    whole,
)
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.substitution import generalised

MAX_WRITTEN_TERMS = 100


def by_terms(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Write out the terms by which totals differ. Of what remains, use only the sign."""
    if not parts(sp.Tuple(goal, *known), Total):
        return False
    others = tuple(fact for fact in known if not fact.has(Total))
    while change := next(_unfoldings(prover, sp.Tuple(goal, *known), others), None):
        goal, known = goal.xreplace(change), tuple(fact.xreplace(change) for fact in known)
    totals = parts(sp.Tuple(goal, *known), Total)
    given = (*known, *(fact for total in totals for fact in _sign(prover, total, others)))
    return prover.by("adding the terms", generalised(prover, totals, goal, given, depth))


def _unfoldings(prover: Prover, whole_goal: sp.Tuple, known: Known) -> Iterator[dict]:
    """Yield ways to take the first or last term out of a total."""
    finite = [total for total in parts(whole_goal, Total) if not total.endless]
    shorten = [(t, 1) for t in finite if _steps(*t.ends) is not None]
    for total, other in permutations(finite, 2):
        if total.func == other.func and total.parameters == other.parameters:
            extra = _steps(total.ends[0], other.ends[0]), _steps(other.ends[1], total.ends[1])
            shorten += [
                (total, end) for end in (0, 1) if None not in extra and (extra[end] or 0) > 0
            ]
    for total, end in shorten:
        (low, high), index = total.ends, total.ends[end]
        if prover.plainly(Above(low - high), known):
            yield {total: total.operation.identity}
        elif _is_defined(prover, total, index, known) and prover.plainly(
            AtLeast(high - low), known
        ):
            rest = (low, high - 1) if end else (low + 1, high)
            yield {total: total.operation(total.term(index), total.func(*rest, *total.parameters))}


def _steps(low: sp.Expr, high: sp.Expr) -> int | None:
    gap = cancel(high - low)
    return int(gap) if gap.is_Integer and abs(gap) < MAX_WRITTEN_TERMS else None


def _is_defined(prover: Prover, total: Total, index: sp.Expr, known: Known) -> bool:
    """Return whether the term is defined. The needs are listed before anything can cancel."""
    values = dict(zip(total.slots, (index, *total.parameters), strict=True))
    return all(prover.proves(need.xreplace(values), known) for need in domain(total.body))


def _sign(prover: Prover, total: Total, known: Known) -> list[sp.Expr]:
    """State the sign of a total, if all its terms have it."""
    low, high = total.ends
    k = prover.stand_in(low, integer=True)
    inside = (*known, AtLeast(k - low), *([] if total.endless else [AtLeast(high - k)]))
    term = total.term(k)
    if total.operation is sp.Mul:
        return [kind(total) for kind in (Above, AtLeast) if prover.proves(kind(term), inside)][:1]
    for side in (1, -1):
        if prover.proves(AtLeast(side * term), inside):
            needs = (
                (AtLeast(high - low), Above(side * total.term(low))) if not total.endless else ()
            )
            strict = needs and _is_defined(prover, total, low, known)
            strict = strict and all(prover.proves(need, known) for need in needs)
            return [(Above if strict else AtLeast)(side * total)]
    return []


def by_induction(prover: Prover, goal: sp.Expr, known: Known, depth: int) -> bool:
    """Prove the goal at the least value of an integer, and from each value to the next."""
    counts = [atom.args[0] for atom in parts(goal, Gamma)]
    counts += [total.ends[1] for total in parts(goal, Total) if not total.endless]
    is_step = any(symbol in prover.stand_ins for symbol in symbols_of(goal))
    for n in symbols_of(sp.Tuple(*counts)) if depth and not is_step else ():
        if n.is_integer:
            start = next(_starts(prover, n, known), None)
            if start is not None and _induct(prover, goal, known, depth, n, start):
                return True
    return False


def _starts(prover: Prover, n: sp.Symbol, known: Known) -> Iterator[sp.Expr]:
    """Yield whole expressions, free of n, that n is known to reach; the sharp ones first."""
    ends = [
        root for fact in known if isinstance(fact, RELATIONS) for root in roots(fact.args[0], n)
    ]
    guesses = [end + step for end in (*ends, sp.S.Zero) if whole(end) for step in (1, 0)]
    reached = [guess for guess in guesses if prover.plainly(AtLeast(n - guess), known)]
    for guess in dict.fromkeys(reached):
        if all(prover.plainly(AtLeast(guess - other), known) for other in reached):
            yield guess
    yield from reached


def _induct(
    prover: Prover, goal: sp.Expr, known: Known, depth: int, n: sp.Symbol, start: sp.Expr
) -> bool:
    m = prover.stand_in(n, integer=True)
    fixed = tuple(fact for fact in known if not fact.has(n))
    onward = (*fixed, AtLeast(m - start))

    def at(value: sp.Expr, *statements: sp.Expr) -> Known:
        return conjuncts(*(statement.xreplace({n: value}) for statement in statements))

    # A hypothesis about n may be used only if it holds for all the smaller values too.
    kept = [
        fact
        for fact in known
        if fact.has(n)
        and not domain(fact)
        and prover.plainly(fact.xreplace({n: m}), (*onward, *at(m + 1, fact)))
    ]
    here = (*onward, *at(m, *kept))
    return prover.by(
        "induction",
        *((need, here, 0) for need in at(m, *domain(goal))),
        (goal.xreplace({n: start}), (*fixed, *at(start, *kept)), depth),
        (goal.xreplace({n: m + 1}), (*onward, *at(m + 1, *kept), *at(m, goal)), depth),
    )
