"""Guess where a statement about all values should be applied. Nothing here is trusted."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

import sympy as sp

from fastrates.proof.chain.binding import free, is_whole, key, remembered, substitute
from fastrates.proof.chain.terms import OUTCOME, Binder, Call, ForAll, Term, outermost

Choice = dict[sp.Symbol, sp.Expr]
MAX_CHOICES = 40


def opened(formula: sp.Basic) -> tuple[list[sp.Symbol], sp.Basic]:
    """Return the variables of the leading quantifiers, and what follows them."""
    variables = []
    while isinstance(formula, ForAll):
        variable, formula = formula.args
        variables.append(variable)
    return variables, formula


@remembered
def subterms(expr: sp.Basic) -> tuple[sp.Expr, ...]:
    """Return every call, mean, sum and supremum, at any depth."""
    below = [term for arg in expr.args for term in subterms(arg)]
    return tuple(dict.fromkeys([expr] * isinstance(expr, Term) + below))


@remembered
def unknowns(expr: sp.Basic) -> frozenset[Hashable]:
    """Return what the checker will see as the expression's variables."""
    return frozenset(map(key, outermost(expr, (Term, sp.Symbol))))


def choices(formula: sp.Basic, beside: Iterable[sp.Basic]) -> list[list[sp.Expr]]:
    """List values of the quantified variables that make the formula speak of terms in use."""
    variables, body = opened(formula)
    beside = list(beside)
    symbols = frozenset().union(*map(free, beside))
    present = {key(term): term for statement in beside for term in subterms(statement)}
    patterns = [term for term in subterms(body) if free(term) & set(variables)]
    clues = [
        clue
        for pattern in patterns
        for term in present.values()
        if (clue := _match(pattern, term, frozenset(variables)))
        and all(free(value) <= symbols | {OUTCOME} for value in clue.values())
    ]
    # A variable that no term pins down is taken to be the symbol of the same name.
    found = list(islice(_combined(variables, clues, symbols, {}), MAX_CHOICES))
    hits = [{key(substitute(p, choice)) for p in patterns} & present.keys() for choice in found]
    best = [c for c, own in zip(found, hits, strict=True) if not any(own < other for other in hits)]
    rows = ([choice[variable] for variable in variables] for choice in best)
    return list({tuple(map(key, row)): row for row in rows}.values())


def _combined(
    variables: list[sp.Symbol], clues: list[Choice], symbols: frozenset, chosen: Choice
) -> Iterator[Choice]:
    missing = next((variable for variable in variables if variable not in chosen), None)
    if missing is None:
        yield chosen
        return
    fitting = {
        frozenset((v, key(value)) for v, value in joined.items()): joined
        for clue in clues
        if missing in clue and (joined := _joined(chosen, clue))
    }
    own = [{**chosen, missing: missing}] * (missing in symbols)
    for choice in [*fitting.values(), *own]:
        yield from _combined(variables, clues, symbols, choice)


def _joined(first: Choice | None, second: Choice | None) -> Choice | None:
    if first is None or second is None:
        return None
    agree = all(key(first[variable]) == key(second[variable]) for variable in first.keys() & second)
    return first | second if agree else None


def _match(pattern: sp.Basic, term: sp.Basic, variables: frozenset) -> Choice | None:
    if not free(pattern) & variables:
        return {} if key(pattern) == key(term) else None
    if pattern.is_Symbol:
        fits = isinstance(term, sp.Expr) and term not in (sp.oo, -sp.oo)
        return {pattern: term} if fits and (is_whole(term) or not pattern.is_integer) else None
    if pattern.func != term.func or len(pattern.args) != len(term.args):
        return None
    if isinstance(pattern, Binder):
        pattern = _with_variable(pattern, term.args[0])
    named = isinstance(pattern, Call | Binder)
    if named and pattern.args[0] != term.args[0]:
        return None
    if isinstance(pattern, Binder):
        variables -= {pattern.args[0]}
    choice: Choice | None = {}
    for part, other in zip(pattern.args[named:], term.args[named:], strict=True):
        choice = _joined(choice, _match(part, other, variables))
    return choice


def _with_variable(binder: sp.Basic, x: sp.Symbol) -> sp.Basic:
    """Rename the bound variable, if nothing is in the way."""
    old, *args = binder.args
    if x in free(binder) or x.is_integer != old.is_integer:
        return binder
    inner = [substitute(arg, {old: x}) for arg in args[: binder.scope]]
    return binder.func(x, *inner, *args[binder.scope :])
