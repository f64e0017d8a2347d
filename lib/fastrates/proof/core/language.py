"""The small language that the prover reads, and the first facts about its operations.

Sums, products and whole powers are SymPy's. Every other operation is inert, so SymPy neither
rewrites it nor evaluates it in floating point. Nothing in the language binds a variable.
"""

import math
from collections.abc import Iterator
from functools import cache, cmp_to_key, lru_cache
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

MAX_DEGREE = 64
INFINITE = (sp.oo, -sp.oo)
Known = tuple[sp.Expr, ...]


class Undecided(Exception):
    """The checker cannot go on; the message tells the reader why."""


class Above(sp.Function):
    """The statement d > 0."""


class AtLeast(sp.Function):
    """The statement d >= 0."""


class Vanishes(sp.Function):
    """The statement d = 0."""


class All(sp.Function):
    """A conjunction; true when empty."""


class Some(sp.Function):
    """A disjunction; false when empty."""


class If(sp.Function):
    """If(statement, value, other value)."""

    @classmethod
    def eval(cls, test: sp.Expr, value: sp.Expr, other: sp.Expr) -> sp.Expr | None:
        if isinstance(test, RELATIONS) and (gap := test.args[0]).is_Rational:
            holds = {Above: gap.p > 0, AtLeast: gap.p >= 0, Vanishes: gap.p == 0}[test.func]
            return value if holds else other
        return None


class Floor(sp.Function):
    """The largest integer not above the argument."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        if x.is_Rational:
            return sp.Integer(x.p // x.q)
        return x if whole(x) else None


class Alternating(sp.Function):
    """(-1)**n, for an integer n."""

    @classmethod
    def eval(cls, n: sp.Expr) -> sp.Expr | None:
        if not whole(n):
            return None
        if n.is_Add:
            return sp.Mul(*map(cls, n.args))
        weight, rest = n.as_coeff_Mul()
        if weight % 2 == 0 or rest == 1:
            return sp.Integer(1 - 2 * (weight % 2))
        return None if weight == 1 else cls(rest)


class Log(sp.Function):
    """The real logarithm."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {sp.S.One: sp.S.Zero, sp.E: sp.S.One}.get(x)


class Power(sp.Function):
    """Power(base, exponent), for a positive base, or a zero base and a positive exponent.

    SymPy's E appears only as a base: Euler's number itself is Power(E, 1).
    """

    @classmethod
    def eval(cls, base: sp.Expr, exponent: sp.Expr) -> sp.Expr | None:
        if exponent == 0 or base == 1:
            return sp.S.One
        if isinstance(base, Power) and base.args == (sp.E, 1):
            return Power(sp.E, exponent)
        return base if base == 0 else None


class Gamma(sp.Function):
    """Euler's function, of a positive argument."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        if x.is_Integer and 0 < x <= 1000:
            return sp.Integer(math.factorial(x.p - 1))
        return Power(sp.pi, sp.S.Half) / 2 if x == sp.Rational(3, 2) else None


class Smooth(sp.Function):
    """A bounded function that is smooth everywhere, and odd unless its parity is 1."""

    parity = -1

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        weights = dict(term.as_coeff_Mul()[::-1] for term in sp.Add.make_args(x))
        leads_with_minus = weights[max(weights, key=cmp_to_key(sp.Basic.compare))].is_negative
        return cls.parity * cls(-x) if leads_with_minus else cls.known_value(x)

    @classmethod
    def known_value(cls, x: sp.Expr) -> sp.Expr | None:
        return x if x == 0 else None


class Sin(Smooth):
    @classmethod
    def known_value(cls, x: sp.Expr) -> sp.Expr | None:
        quarters = 2 * x / sp.pi
        return sp.Integer((0, 1, 0, -1)[quarters.p % 4]) if quarters.is_Integer else None


class Cos(Smooth):
    parity = 1

    @classmethod
    def known_value(cls, x: sp.Expr) -> sp.Expr | None:
        return Sin.known_value(x + sp.pi / 2)


class Rising(Smooth):
    """It increases strictly, from -ceiling to ceiling."""

    ceiling = sp.S.One


class Erf(Rising):
    pass


class Atan(Rising):
    ceiling = sp.pi / 2

    @classmethod
    def known_value(cls, x: sp.Expr) -> sp.Expr | None:
        return x * sp.pi / 4 if x in (0, 1) else None


class OfDensity(sp.Function):
    """A density, its distribution function or its lower mean, at a point."""

    nargs = 1
    is_real = True
    # True of the two antiderivatives, which are also differentiable almost everywhere.
    is_continuous = False
    bounds: tuple[int | None, int | None] = (None, None)


class Total(sp.Function):
    """A sum or product with no closed form, as a function of its limits and its parameters.

    The index is hidden in the class, so no substitution can capture it. Where the written sum has
    no value this one still has: an undefined term is left out, and a divergent series is zero.
    """

    operation: Any
    endless: bool
    # The term, in the variables `slots`: first the index, then the parameters.
    body: sp.Expr
    slots: tuple[sp.Symbol, ...]

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], sp.oo if self.endless else self.args[1]

    @property
    def parameters(self) -> tuple[sp.Expr, ...]:
        return self.args[1 if self.endless else 2 :]

    def term(self, index: sp.Expr) -> sp.Expr:
        return self.body.xreplace(dict(zip(self.slots, (index, *self.parameters), strict=True)))


RELATIONS = (Above, AtLeast, Vanishes)
UNKNOWN = (AppliedUndef, OfDensity)
# No rule can differentiate these.
OPAQUE = (Alternating, Floor, Gamma, Total, *UNKNOWN)


def total(operation: Any, term: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Total:
    """Return the sum (sp.Add) or product (sp.Mul) of the terms. Equal terms give equal totals."""
    parameters = [symbol for symbol in symbols_of(term) if symbol != index]
    slots = tuple(map(_slot, range(1 + len(parameters))))
    body = term.xreplace(dict(zip((index, *parameters), slots, strict=True)))
    ends = (low,) if high == sp.oo else (low, high)
    return _total(operation, high == sp.oo, body, slots)(*ends, *parameters)


@cache
def _slot(place: int) -> sp.Symbol:
    return sp.Dummy(f"slot{place}", real=True)


@lru_cache(maxsize=1024)
def _total(operation: Any, endless: bool, body: sp.Expr, slots: tuple) -> Any:
    name = f"Total[{operation.__name__}, {endless}, {sp.sstr(body, order='none')}]"
    fields = {"operation": operation, "endless": endless, "body": body, "slots": slots}
    return type(name, (Total,), fields)


def fresh(name: str, *, integer: bool = False) -> sp.Symbol:
    """Return a symbol that equals no other, whatever its name. Every new variable is made here."""
    return sp.Dummy(name, integer=True) if integer else sp.Dummy(name, real=True)


def bare(symbol: sp.Symbol) -> sp.Symbol:
    """Return the symbol with no assumption but that it is real, or an integer."""
    kind = {"integer" if symbol.is_integer else "real": True}
    if symbol.is_Dummy:
        return sp.Dummy(symbol.name, symbol.dummy_index, **kind)
    return sp.Symbol(symbol.name, **kind)


def nonzero(expr: sp.Expr) -> sp.Expr:
    return Some(Above(expr), Above(-expr))


def negate(statement: sp.Expr) -> sp.Expr:
    if isinstance(statement, All | Some):
        return (Some if isinstance(statement, All) else All)(*map(negate, statement.args))
    (gap,) = statement.args
    if isinstance(statement, Vanishes):
        return nonzero(gap)
    return AtLeast(-gap) if isinstance(statement, Above) else Above(-gap)


def only_if(guards: Known, statement: sp.Expr) -> sp.Expr:
    return Some(*map(negate, guards), statement) if guards else statement


def conjuncts(*statements: sp.Expr) -> Known:
    groups = (conjuncts(*s.args) if isinstance(s, All) else (s,) for s in statements)
    return tuple(dict.fromkeys(part for group in groups for part in group))


def parts(expr: sp.Basic, *kinds: type) -> list[sp.Expr]:
    """List subexpressions of these kinds, outermost first, in the order of the arguments."""
    return [part for part in _subexpressions(expr) if isinstance(part, kinds)]


@lru_cache(maxsize=8192)
def _subexpressions(expr: sp.Basic) -> tuple[sp.Basic, ...]:
    return tuple(dict.fromkeys([expr, *(e for arg in expr.args for e in _subexpressions(arg))]))


def symbols_of(expr: sp.Expr) -> list[sp.Symbol]:
    return sorted(parts(expr, sp.Symbol), key=lambda s: (s.name, getattr(s, "dummy_index", 0)))


def whole(expr: sp.Expr) -> bool:
    """Return whether the form of an expression shows that it is an integer."""
    if expr.is_Symbol or expr.is_Rational:
        return bool(expr.is_integer)
    if isinstance(expr, AppliedUndef):
        return bool(expr.default_assumptions.get("integer"))
    if expr.is_Pow:
        return bool(expr.exp.is_Integer and expr.exp > 0 and whole(expr.base))
    if expr.is_Add or expr.is_Mul or isinstance(expr, Gamma | If):
        return all(map(whole, expr.args[isinstance(expr, If) :]))
    return isinstance(expr, Floor)


def facts(atom: sp.Expr) -> list[sp.Expr]:
    """List the bounds that hold for every value of this function."""
    if isinstance(atom, Floor):
        return [AtLeast(atom.args[0] - atom), Above(atom + 1 - atom.args[0])]
    if isinstance(atom, Gamma):
        return [AtLeast(atom - 1) if whole(atom) else Above(atom)]
    if isinstance(atom, Alternating):
        (n,) = atom.args
        return [Vanishes(atom**2 - 1), Vanishes(atom - 1 + 2 * (n - 2 * Floor(n / 2)))]
    if isinstance(atom, Sin | Cos):
        return [Vanishes(Sin(atom.args[0]) ** 2 + Cos(atom.args[0]) ** 2 - 1)]
    if isinstance(atom, Rising):
        return [Above(atom.ceiling - atom), Above(atom.ceiling + atom)]
    if isinstance(atom, OfDensity):
        sides = zip((1, -1), atom.bounds, strict=True)
        return [AtLeast(side * (atom - end)) for side, end in sides if end is not None]
    if isinstance(atom, AppliedUndef):
        return [fact for name, fact in signs(atom).items() if atom.default_assumptions.get(name)]
    return []


def signs(x: sp.Expr) -> dict[str, sp.Expr]:
    """Say what each of SymPy's assumptions on the sign of x means."""
    return {
        "positive": Above(x),
        "negative": Above(-x),
        "nonnegative": AtLeast(x),
        "nonpositive": AtLeast(-x),
        "nonzero": nonzero(x),
    }


def _need(node: sp.Expr, strict: bool) -> Iterator[sp.Expr]:
    """Yield what one operation asks of its arguments; `strict` keeps off its domain's edge."""
    if isinstance(node, Power) and node.args[0] != sp.E:
        base, exponent = node.args
        yield Above(base) if strict else Some(Above(base), All(Vanishes(base), Above(exponent)))
    elif isinstance(node, Log | Gamma):
        yield Above(node.args[0])
    elif node.is_Pow and node.exp < 0:
        yield nonzero(node.base)
    elif node in (sp.zoo, sp.nan):
        yield Some()


def domain(expr: sp.Expr, guards: Known = ()) -> Known:
    """List, innermost first, what makes an expression defined."""
    if isinstance(expr, If):
        test, first, second = expr.args
        taken, passed = domain(first, (*guards, test)), domain(second, (*guards, negate(test)))
        return conjuncts(*domain(test, guards), *taken, *passed)
    inner = [need for arg in expr.args for need in domain(arg, guards)]
    return conjuncts(*inner, *(only_if(guards, need) for need in _need(expr, strict=False)))


def regularity(expr: sp.Expr, x: sp.Symbol, smooth: bool) -> Known:
    """List, innermost first, what makes an expression continuous in x, or smooth.

    Continuity is relative to the set on which the expression is defined.
    """
    if not expr.has(x):
        return domain(expr)
    if isinstance(expr, (If, *OPAQUE)) and not getattr(expr, "is_continuous", False):
        return (Some(),)
    inner = [need for arg in expr.args for need in regularity(arg, x, smooth)]
    return conjuncts(*inner, *_need(expr, strict=smooth))


@lru_cache(maxsize=4096)
def derivative(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return the derivative, which is right wherever ``regularity`` makes the expression smooth."""
    if not expr.has(x):
        return sp.S.Zero
    if expr == x:
        return sp.S.One
    slopes = [(place, derivative(arg, x)) for place, arg in enumerate(expr.args)]
    return sp.Add(*(_partial(expr, place) * slope for place, slope in slopes if slope != 0))


def _partial(node: sp.Expr, place: int) -> sp.Expr:
    u = node.args[0]
    if node.is_Add:
        return sp.S.One
    if node.is_Mul:
        return sp.Mul(*node.args[:place], *node.args[place + 1 :])
    if node.is_Pow:
        return node.exp * u ** (node.exp - 1)
    if isinstance(node, Power):
        return node * (Log(u) if place else node.args[1] / u)
    if isinstance(node, OfDensity) and node.is_continuous:
        return node.fdiff()
    if node.func not in _SLOPES:
        raise Undecided(f"the checker cannot differentiate {node.func.__name__}")
    return _SLOPES[node.func](u)


_SLOPES: dict[Any, Any] = {
    Log: lambda u: 1 / u,
    Sin: Cos,
    Cos: lambda u: -Sin(u),
    Atan: lambda u: 1 / (1 + u**2),
    Erf: lambda u: 2 * Power(sp.E, -(u**2)) / Power(sp.pi, sp.S.Half),
}
