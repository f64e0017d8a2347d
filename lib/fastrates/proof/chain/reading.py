"""From a claim, as text or as SymPy's, to a formula of the chain, and back."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from fastrates.proof import text, typeset
from fastrates.proof.chain.binding import free, is_variable, is_whole, key
from fastrates.proof.chain.terms import (
    CHANCE,
    OUTCOME,
    Area,
    Binder,
    Call,
    Constant,
    Drawn,
    Finite,
    ForAll,
    Function,
    Independent,
    Lim,
    Mean,
    Operator,
    Seq,
    Spelt,
    Sup,
    Term,
    Total,
    Value,
    conjunction,
    conjuncts,
    existence,
    for_all,
    implication,
    indicator,
    outermost,
)
from fastrates.proof.densities import OfDensity
from fastrates.proof.question import exact
from fastrates.proof.verbatim import build, is_statement, require_modest

# The rules give these their meanings.
CONSTANTS = {
    name: Constant(name) for name in ["entry", "samples", "endless", "point", "mix", "uniform"]
}
_ORDINARY = (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.Min, sp.Max, ExprCondPair, BooleanFunction)


def Expect(variable: Any) -> sp.Expr:
    r"""Return the expectation :math:`\mathbb E X`, unevaluated.

    Examples
    --------
    >>> from fastrates.proof import Expect, Proof
    >>> X = Proof().random("X")
    >>> Expect(X**2) <= 1
    Expect(X**2) <= 1
    """
    return Mean(OUTCOME, _number("Expect", variable), CHANCE)


def Prob(event: sp.Basic) -> sp.Expr:
    r"""Return the probability :math:`\mathbb P(A)`: the expectation of the event's indicator.

    Examples
    --------
    >>> from fastrates.proof import Prob, Proof
    >>> X = Proof().random("X")
    >>> Prob(X > 1)
    Prob(X > 1)
    """
    return Expect(sp.Piecewise((1, _statement("Prob", event)), (0, True)))


def _number(place: str, value: Any) -> sp.Expr:
    if not isinstance(value := exact(value), sp.Expr):
        raise TypeError(f"{place} needs a number, not {value}")
    return value


def _statement(place: str, value: Any) -> sp.Basic:
    if not is_statement(value):
        raise TypeError(f'{place} needs a statement, such as "X >= 0", not {value!r}')
    return value


def _variable(symbol: sp.Basic, whole: bool = False) -> sp.Symbol:
    if not is_variable(symbol) or (whole and not symbol.is_integer):
        kind = "listed in integers" if whole else "a symbol with no assumptions but real or integer"
        raise TypeError(f"{symbol} must be {kind}")
    return symbol


def _sequence(body: sp.Expr, index: sp.Symbol) -> sp.Expr:
    return Seq(_variable(index, whole=True), _number("Seq", body))


FORMS: dict[str, Callable] = {
    "Expect": Expect,
    "Prob": lambda event: Expect(indicator(_statement("Prob", event))),
    "Mean": lambda body, x, law: Mean(_variable(x), _number("Mean", body), _number("Mean", law)),
    "Sup": lambda body, x, where=sp.true: Sup(
        _variable(x), _number("Sup", body), _statement("Sup", where)
    ),
    "Seq": _sequence,
    "forall": lambda x, *rest: for_all(
        tuple(map(_variable, (x, *rest[:-1]))), _statement("forall", rest[-1] if rest else x)
    ),
    "finite": lambda term: Finite(_number("finite", term)),
    "drawn": lambda value, law, given=sp.S.Zero, chance=CHANCE: Drawn(
        OUTCOME, *(_number("drawn", part) for part in (value, law, given, chance))
    ),
    "iid": lambda draw, i, law, chance=CHANCE: Independent(
        OUTCOME, _sequence(draw, i), _number("iid", law), _number("iid", chance)
    ),
}


@dataclass
class Language:
    """What the names in one proof stand for."""

    integers: set[str] = field(default_factory=set)
    random: set[str] = field(default_factory=set)
    names: dict[str, Any] = field(default_factory=dict)

    def symbol(self, name: str) -> sp.Symbol:
        if isinstance(given := self.names.get(name), sp.Symbol):
            return given
        return sp.Symbol(name, **{"integer" if name in self.integers else "real": True})

    def formula(self, claim: Any) -> sp.Basic:
        """Read a statement. Each comparison also says that the means and limits in it exist."""
        return self._convert(_statement("a claim", self._tree(claim)), frozenset(), asserted=True)

    def term(self, source: Any) -> sp.Expr:
        tree = self._tree(source)
        tree = tree if isinstance(source, str) else typeset.arranged(_number("a term", tree))
        return self._convert(_number("a term", tree), frozenset())

    def value(self, source: Any) -> Value:
        """Read a term, or a function such as ``"lambda x, y: x + y"``."""
        head = isinstance(source, str) and re.match(r"\s*lambda\s+([\w', ]+):", source)
        if not head:
            return self.term(source)
        return self.function(head[1].replace(",", " ").split(), source[head.end() :])

    def function(self, names: Iterable[str], body: Any) -> Function:
        parameters = tuple(_variable(self.symbol(name)) for name in names)
        inner = Language(self.integers, self.random - {p.name for p in parameters}, self.names)
        return Function(parameters, inner.term(body))

    def _tree(self, source: Any) -> Any:
        if isinstance(source, str):
            return text.parse(source, FORMS | self.names, self.integers)
        if isinstance(source, sp.Basic):
            require_modest("the claim", source)
            for symbol in source.atoms(sp.Symbol) - {OUTCOME, CHANCE}:
                if symbol != self.symbol(symbol.name) and not isinstance(symbol, Constant):
                    self.names.setdefault(symbol.name, symbol)
        return source

    def _convert(self, expr: sp.Basic, bound: frozenset[str], asserted: bool = False) -> sp.Basic:
        def inner(part: sp.Basic) -> sp.Basic:
            return self._convert(part, bound, asserted and not isinstance(expr, sp.Expr | sp.Rel))

        if expr.is_Symbol or isinstance(expr, AppliedUndef):
            return self._named(expr, [inner(arg) for arg in expr.args], bound)
        if isinstance(expr, Call):
            return Call(expr.args[0], *map(inner, expr.args[1:]))
        if isinstance(expr, sp.Sum | sp.Integral | sp.Limit):
            expr = _as_operator(expr)
        if isinstance(expr, Binder):
            x, *args = expr.args
            within = asserted and isinstance(expr, ForAll)
            below = [self._convert(arg, bound | {x.name}, within) for arg in args[: expr.scope]]
            ends = [a if a in (sp.oo, -sp.oo) else inner(a) for a in args[expr.scope :]]
            if isinstance(expr, Total) and not all(is_whole(e) or e is sp.oo for e in ends):
                raise ValueError(
                    f"the ends of a sum must be integers: list them in integers: {expr}"
                )
            return expr.func(x, *below, *ends)
        if isinstance(expr, Finite) or (isinstance(expr, sp.Lt) and expr.args[1] is sp.oo):
            term = self._convert(expr.args[0], bound)
            if not (parts := list(outermost(term, Operator | Sup))):
                raise ValueError(f"write out the mean, sum, integral or limit in {expr.args[0]}")
            return conjunction(*map(Finite, parts))
        if isinstance(expr, sp.Rel):
            relation = build(expr.func, *map(inner, expr.args))
            exist = dict.fromkeys(outermost(relation, Term)) if asserted else {}
            return conjunction(existence(*exist), relation)
        if isinstance(expr, sp.UnevaluatedExpr):
            return inner(expr.args[0])
        if isinstance(exact(expr), sp.Rational | BooleanAtom) or expr in (sp.pi, sp.E):
            return expr
        if not isinstance(expr, _ORDINARY) or isinstance(expr, OfDensity):
            raise ValueError(f"a chain has no rules for {expr}")
        return build(expr.func, *map(inner, expr.args))

    def _named(self, expr: sp.Expr, args: list[sp.Expr], bound: frozenset[str]) -> sp.Expr:
        if expr.is_real is False or not expr.is_commutative:
            raise ValueError(f"{expr} must be real")
        if expr.is_Symbol:
            head = expr
        elif expr.name in CONSTANTS:
            head = CONSTANTS[expr.name]
        else:
            head = sp.Symbol(expr.name, **{"integer" if expr.is_integer else "real": True})
        if expr.name in self.random - bound:
            args.append(OUTCOME)
        return Call(head, *args) if args else head


def _as_operator(expr: sp.Expr) -> sp.Expr:
    if isinstance(expr, sp.Limit):
        if expr.args[2] is not sp.oo:
            raise ValueError("a chain knows limits of sequences only, as in Limit(f(n), n, oo)")
        return Lim(_variable(expr.args[1], whole=True), expr.args[0])
    body, is_sum = expr.args[0], isinstance(expr, sp.Sum)
    for x, *ends in expr.args[1:]:
        if len(ends) != 2 or ends[0] is sp.oo or ends[1] is -sp.oo or x.is_integer and not is_sum:
            raise ValueError(f"{x} needs a range from a lower to an upper end, of its own kind")
        body = (Total if is_sum else Area)(_variable(x, whole=is_sum), body, *ends)
    return body


def surely(formula: sp.Basic) -> sp.Basic:
    """Say of a statement about random variables that it holds at every outcome."""
    return conjunction(
        *(ForAll(OUTCOME, part) if OUTCOME in free(part) else part for part in conjuncts(formula))
    )


def closed(formula: sp.Basic) -> sp.Basic:
    return for_all(tuple(sorted(free(formula), key=str)), formula)


def closed_formula(
    then: str, given: Iterable[str] = (), integers: str = "", random: str = ""
) -> sp.Basic:
    """Read a general statement: for all its symbols, these hypotheses give this conclusion."""
    language = Language(set(integers.split()), set(random.split()))
    guard = conjunction(*(surely(language.formula(hypothesis)) for hypothesis in given))
    return closed(implication(guard, surely(language.formula(then))))


def plainly(formula: sp.Basic) -> sp.Basic:
    """Leave unsaid that a term exists, wherever a comparison beside it shows the term."""
    if not isinstance(formula, BooleanFunction):
        return formula
    parts = formula.args
    if isinstance(formula, sp.And):
        relations = [part for part in conjuncts(formula) if isinstance(part, sp.Rel)]
        shown = {key(term) for relation in relations for term in outermost(relation, Term)}
        parts = [p for p in parts if not (isinstance(p, Finite) and key(p.args[0]) in shown)]
        if len(parts) == 1:
            return plainly(parts[0])
    return build(formula.func, *map(plainly, parts))


def tidied(expr: sp.Basic) -> sp.Basic:
    """Let SymPy put the terms in its own order, wherever that plainly changes nothing."""
    if not expr.args:
        return expr
    kept = build(expr.func, *map(tidied, expr.args))
    if isinstance(expr, sp.Add | sp.Mul | sp.Pow) and key(own := expr.func(*kept.args)) == key(
        kept
    ):
        return own
    return kept


def written(expr: sp.Basic) -> str:
    """Return the text of a formula or a term."""
    return text.write(_spelt(plainly(expr)))


def _spelt(expr: sp.Basic) -> sp.Basic:
    if isinstance(expr, Spelt):
        name, args = expr.spelling()
        return build(sp.Function(name), *map(_spelt, args)) if args else sp.Symbol(name)
    return build(expr.func, *map(_spelt, expr.args)) if expr.args else expr
