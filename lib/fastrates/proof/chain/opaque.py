"""Hand a step to the checker, with a plain unknown for each part that only a chain can read."""

import re
from collections.abc import Callable, Hashable, Iterator

import sympy as sp

from fastrates.proof.chain.binding import free, key, substitute
from fastrates.proof.chain.terms import (
    Binder,
    Call,
    Finite,
    Lim,
    Mean,
    Operator,
    Total,
    conjunction,
    may_not_exist,
    outermost,
)
from fastrates.proof.verbatim import build

FOREIGN = (Binder, Call, Finite)


class Opaque:
    """A step as the checker reads it: `claim`, `where`, and the `meaning` of each new symbol.

    Equal parts get the same symbol. Whatever holds for all values of the symbols then holds for
    the parts. A sum, integral or limit of an explicit formula is kept if no hypothesis has it.
    Whatever is `hidden` gets a symbol too.
    """

    def __init__(
        self,
        goals: list[sp.Basic],
        known: list[sp.Basic],
        hidden: Callable[[sp.Basic], bool] | None = None,
    ) -> None:
        self.hidden = hidden
        self.meaning: dict[sp.Symbol, sp.Basic] = {}
        self._symbols: dict[Hashable, sp.Symbol] = {}
        self._taken = frozenset().union(*map(free, [*goals, *known]))
        self._true = {key(statement) for statement in known}
        self._needs: list[sp.Basic] | None = None
        self.where = [self._read(s) for s in known if not isinstance(s, FOREIGN)]
        self._needs = []
        self.claim = conjunction(*[self._read(goal) for goal in goals], *dict.fromkeys(self._needs))

    def _read(self, expr: sp.Basic) -> sp.Basic:
        if self.hidden and self.hidden(expr):
            return self._symbol(expr)
        if not isinstance(expr, FOREIGN):
            return build(expr.func, *map(self._read, expr.args)) if expr.args else expr
        if isinstance(expr, sp.Expr):
            return self._kept(expr) if self._keeps(expr) else self._symbol(expr)
        if key(expr) in self._true:
            return sp.true
        if isinstance(expr, Finite) and self._keeps(expr.args[0]):
            self._kept(expr.args[0])
            return sp.true
        return build(sp.Gt, self._symbol(expr), sp.S.Zero)

    def _symbol(self, expr: sp.Basic) -> sp.Symbol:
        if key(expr) not in self._symbols:
            whole = isinstance(expr, Call) and expr.is_integer
            symbol = self._new(_name(expr), "integer" if whole else "real")
            self._symbols[key(expr)], self.meaning[symbol] = symbol, expr
        return self._symbols[key(expr)]

    def _new(self, stem: str, kind: str) -> sp.Symbol:
        names = {symbol.name for symbol in self._taken}
        name = next(name for n in range(len(names) + 1) if (name := f"{stem}_{n + 1}") not in names)
        self._taken |= {symbol := sp.Symbol(name, **{kind: True})}
        return symbol

    def _keeps(self, term: sp.Basic) -> bool:
        # A hidden part may vary with the term's own variable, so no constant can stand for it.
        return (
            not self.hidden
            and self._needs is not None
            and key(term) not in self._symbols
            and is_explicit(term)
        )

    def _kept(self, term: Operator) -> sp.Expr:
        """Write the term in SymPy's way, and ask the checker to show too that it means the same."""
        assert self._needs is not None
        x = self._new(term.args[0].name, "integer" if term.args[0].is_integer else "real")
        body = self._read(substitute(term.args[1], {term.args[0]: x}))
        ends = [self._read(end) for end in term.args[2:]]
        if isinstance(term, Lim):
            written = build(sp.Limit, body, x, sp.oo, sp.Symbol("-"))
        else:
            kind = sp.Sum if isinstance(term, Total) else sp.Integral
            written = build(kind, body, sp.Tuple(x, *ends))
            if term.length is not None:
                self._needs.append(build(sp.Ge, self._read(term.length), sp.S.Zero))
        if may_not_exist(term):
            self._needs.append(build(sp.Lt, written, build(sp.Add, written, sp.S.One)))
        return written


def questions(goals: list[sp.Basic], known: list[sp.Basic]) -> Iterator[Opaque]:
    """Yield the readings that are worth trying. Most links of a chain need no law of powers."""
    wanted, given = (
        {key(part) for statement in group for part in _transcendental_parts(statement)}
        for group in (goals, known)
    )
    if given and wanted <= given:
        yield Opaque(goals, known, is_transcendental)
    yield Opaque(goals, known)
    # The checker uses no hypothesis that may be undefined, and this way none is.
    if any(statement.has(sp.Pow, sp.log) for statement in known):
        yield Opaque(goals, known, _is_partial)


def _is_partial(expr: sp.Basic) -> bool:
    divides = expr.is_Pow and expr.exp.is_Integer and expr.exp < 0 and not expr.base.is_Rational
    return divides or is_transcendental(expr)


def is_transcendental(expr: sp.Basic) -> bool:
    """Return whether this is a logarithm or a power that is no polynomial, or divides by one."""
    if expr.is_Pow and expr.exp.is_Integer:
        return bool(expr.exp < 0 and _transcendental_parts(expr.base))
    return isinstance(expr, sp.Pow | sp.exp | sp.log)


def _transcendental_parts(expr: sp.Basic) -> list[sp.Expr]:
    if is_transcendental(expr):
        return [expr]
    below = () if isinstance(expr, FOREIGN) else expr.args
    return [part for arg in below for part in _transcendental_parts(arg)]


def is_explicit(term: sp.Basic) -> bool:
    """Return whether this is a sum, integral or limit of a formula that the checker can read."""
    if not isinstance(term, Operator) or isinstance(term, Mean):
        return False
    return not any(term.args[0] in free(part) for part in outermost(term.args[1], FOREIGN))


def _name(expr: sp.Basic) -> str:
    name = expr.args[0].name if isinstance(expr, Call) else type(expr).__name__
    return re.sub(r"\W", "", name)
