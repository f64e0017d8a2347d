"""The language of a chain: SymPy's, with functions, quantifiers and means added.

Every object is a real number. A state, a law or a whole sequence is a number that only functions
look into. A random variable is a function of `OUTCOME`, whose law is `CHANCE`. A term that has no
value, such as a divergent mean, stands for some number about which nothing is known; `Finite` says
that it has one. All functions are taken to be measurable. Nothing here lets SymPy evaluate.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanFunction

from fastrates.proof.verbatim import build

OUTCOME, CHANCE = sp.symbols("outcome chance", real=True)


class Constant(sp.Symbol):
    """The name of a function with a fixed meaning, which cannot be quantified or replaced."""


class Spelt:
    """Something that SymPy does not have, and that prints as it is typed."""

    args: tuple

    def spelling(self) -> tuple[str, tuple]:
        """Return the name and the arguments that stand for it in text."""
        raise NotImplementedError

    def _sympystr(self, printer: Any) -> str:
        name, args = self.spelling()
        return f"{name}({', '.join(map(printer.doprint, args))})" if args else name


class Term(Spelt, sp.Expr):
    # Were it known to be finite, SymPy would turn Expect(X) < oo into True as it is typed.
    is_extended_real = True
    is_commutative = True


class Statement(Spelt, BooleanFunction):
    def __new__(cls, *args: sp.Basic) -> Any:
        return sp.Basic.__new__(cls, *args)


class Call(Term):
    """Call(f, *arguments), where the symbol f stands for a function."""

    is_real = True

    def _eval_is_integer(self) -> bool | None:
        return self.args[0].is_integer

    def spelling(self) -> tuple[str, tuple]:
        is_random = self.args[-1] == OUTCOME
        return self.args[0].name, self.args[1 : -1 if is_random else None]


class Binder:
    """The first argument is a variable, which is bound in the next `scope` arguments."""

    scope = 1
    args: tuple
    func: Any


class Operator(Binder, Term):
    """A linear and monotone operation on its second argument."""

    @property
    def range(self) -> sp.Basic:
        """What the variable satisfies."""
        return sp.true

    @property
    def size(self) -> sp.Expr | None:
        """The operator's value on the constant 1, if it has one."""
        return sp.S.One

    def on(self, body: sp.Expr) -> "Operator":
        return type(self)(self.args[0], body, *self.args[2:])


class Mean(Operator):
    """Mean(x, body, law): the integral against a probability law."""

    def spelling(self) -> tuple[str, tuple]:
        x, body, law = self.args
        if (x, law) != (OUTCOME, CHANCE):
            return "Mean", (body, x, law)
        return ("Prob", (body.args[0].args[1],)) if is_indicator(body) else ("Expect", (body,))


class Lim(Operator):
    """Lim(n, body): the limit as the integer n grows."""

    @property
    def range(self) -> sp.Basic:
        return build(sp.Ge, self.args[0], sp.S.One)

    def spelling(self) -> tuple[str, tuple]:
        return "Limit", (self.args[1], self.args[0], sp.oo)


class OverInterval(Operator):
    word: str
    before: type
    # The number of integers in a range is one more than the difference of its ends.
    extra: int

    @property
    def range(self) -> sp.Basic:
        x, _, low, high = self.args
        ends = [(low, x)] * (low != -sp.oo) + [(x, high)] * (high != sp.oo)
        return conjunction(*(build(self.before, *pair) for pair in ends))

    @property
    def length(self) -> sp.Expr | None:
        """The size of a bounded range, which is negative if the ends are the wrong way round."""
        low, high = self.args[2:]
        if low == -sp.oo or high == sp.oo:
            return None
        start = low - self.extra if low.is_Rational else added([low, sp.Integer(-self.extra)])
        return high if start == 0 else added([high, times(sp.S.NegativeOne, start)])

    @property
    def size(self) -> sp.Expr | None:
        return None if self.length is None else build(sp.Max, self.length, sp.S.Zero)

    def spelling(self) -> tuple[str, tuple]:
        return self.word, (self.args[1], sp.Tuple(self.args[0], *self.args[2:]))


class Total(OverInterval):
    """Total(i, body, low, high): the sum over the integers in a range, which may be empty."""

    word, before, extra = "Sum", sp.Le, 1


class Area(OverInterval):
    """Area(x, body, low, high): the integral over an open interval, which may be empty."""

    word, before, extra = "Integral", sp.Lt, 0


class Sup(Binder, Term):
    """Sup(x, body, condition)."""

    scope = 2

    def spelling(self) -> tuple[str, tuple]:
        x, body, condition = self.args
        return "Sup", (body, x) if condition is sp.true else (body, x, condition)


class Seq(Binder, Term):
    """Seq(i, body): the whole sequence, over all integers i, as one object."""

    def spelling(self) -> tuple[str, tuple]:
        return "Seq", self.args[::-1]


class ForAll(Binder, Statement):
    """ForAll(x, statement), where x may stand for a number or a function."""

    def spelling(self) -> tuple[str, tuple]:
        return "forall", self.args


class Drawn(Binder, Statement):
    """Drawn(outcome, V, law, U, chance): given U, the variable V has this law."""

    scope = 3

    def spelling(self) -> tuple[str, tuple]:
        return "drawn", self.args[1 : 4 if self.args[4] == CHANCE else 5]


class Independent(Binder, Statement):
    """Independent(outcome, sequence, law, chance): the entries are independent, with this law."""

    def spelling(self) -> tuple[str, tuple]:
        return "iid", (*self.args[1].args[::-1], *self.args[2 : 3 if self.args[3] == CHANCE else 4])


class Finite(Statement):
    """The mean, integral, series, limit or supremum exists, as a real number."""

    def spelling(self) -> tuple[str, tuple]:
        return "finite", self.args


class Function(NamedTuple):
    """What may be put for a symbol that is called."""

    parameters: tuple[sp.Symbol, ...]
    body: sp.Expr


Value = sp.Expr | Function


def added(summands: list[sp.Expr]) -> sp.Expr:
    return build(sp.Add, *summands) if len(summands) > 1 else summands[0] if summands else sp.S.Zero


def times(*factors: sp.Expr) -> sp.Expr:
    kept = [factor for factor in factors if factor != 1]
    return build(sp.Mul, *kept) if len(kept) > 1 else kept[0] if kept else sp.S.One


def conjunction(*parts: sp.Basic) -> sp.Basic:
    flat = [part for statement in parts for part in conjuncts(statement)]
    return build(sp.And, *flat) if len(flat) > 1 else flat[0] if flat else sp.true


def conjuncts(statement: sp.Basic) -> list[sp.Basic]:
    if isinstance(statement, sp.And):
        return [part for arg in statement.args for part in conjuncts(arg)]
    return [] if statement is sp.true else [statement]


def implication(guard: sp.Basic, statement: sp.Basic) -> sp.Basic:
    return statement if guard is sp.true else build(sp.Implies, guard, statement)


def for_all(variables: tuple[sp.Symbol, ...], statement: sp.Basic) -> sp.Basic:
    return reduce(lambda body, variable: ForAll(variable, body), reversed(variables), statement)


def indicator(condition: sp.Basic) -> sp.Expr:
    pairs = [(sp.S.One, condition), (sp.S.Zero, sp.true)]
    return build(sp.Piecewise, *(build(ExprCondPair, *pair) for pair in pairs))


def is_indicator(expr: sp.Basic) -> bool:
    if not isinstance(expr, sp.Piecewise):
        return False
    return [pair.args[0] for pair in expr.args] == [1, 0] and expr.args[1].args[1] is sp.true


def is_finite_sum(term: sp.Basic) -> bool:
    return isinstance(term, Total) and term.length is not None


def may_not_exist(term: sp.Basic) -> bool:
    return isinstance(term, Operator | Sup) and not is_finite_sum(term)


def existence(*terms: sp.Basic) -> sp.Basic:
    return conjunction(*(Finite(term) for term in terms if may_not_exist(term)))


def outermost(expr: sp.Basic, kind: Any) -> Iterator[sp.Basic]:
    """Yield the parts of this kind that are inside no call and no binder."""
    if isinstance(expr, kind):
        yield expr
    elif not isinstance(expr, Binder | Call):
        for arg in expr.args:
            yield from outermost(arg, kind)
