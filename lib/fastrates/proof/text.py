"""Claims as text: what each name and sign means. The text is parsed, and never executed."""

import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, NoReturn

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from fastrates.proof.densities import OfDensity, named_density
from fastrates.proof.syntax import Node, TextError, mistake, tree
from fastrates.proof.verbatim import build, is_statement, require_modest
from fastrates.proof.vocabulary import CONSTANTS, RELATIONS, SHORTHANDS, function_named
from fastrates.proof.writing import write

__all__ = ["Reading", "TextError", "parse", "write"]

Names = Mapping[str, Any]
Integers = str | Iterable[str]

# Python itself refuses to convert more than 4,300 digits.
MAX_DIGITS = 1000
_CONNECTIVES = {"and": sp.And, "or": sp.Or, "not": sp.Not, "implies": sp.Implies}


def parse(source: str, names: Names | None = None, integers: Integers = ()) -> sp.Basic:
    """Return a statement or an expression as a SymPy tree, in its order and unsimplified.

    Parameters
    ----------
    source
        The text. "How checking works" lists what it may contain.
    names
        The meaning of some names: a SymPy object, or a function of the parsed arguments. Any other
        name is a real symbol, or an unknown function if it is called.
    integers
        The names that are integers, as in ``"n k"``. The index of a sum always is one.

    Raises
    ------
    TextError
        A ``ValueError`` that points at the mistake.

    Examples
    --------
    >>> from fastrates.proof.text import parse, write
    >>> write(parse("0 < x/x <= 0.5 + x^2"))
    '0 < x/x <= 1/2 + x**2'
    """
    return Reading(names, integers).parse(source)


class Reading:
    """Texts that share their names, such as a claim and its hypotheses."""

    def __init__(self, names: Names | None = None, integers: Integers = ()) -> None:
        self.names = dict(names or {})
        self.integers = _listed(integers)
        # What a reader might have meant otherwise, to be said with the verdict.
        self.remarks: list[str] = []
        # Whether some text used a meaning from `names`, and so cannot stand alone.
        self.borrowed = False
        self._given_names = frozenset(self.names)
        self._variables: set[str] = set()
        # For each unknown function, its number of arguments and where it is first called.
        self._functions: dict[str, tuple[int, str, int]] = {}
        self._bound: dict[str, sp.Symbol] = {}
        self._source = ""

    def parse(self, source: str) -> sp.Basic:
        """Read a statement or an expression."""
        return self._whole(source, self._value)

    def statement(self, source: str) -> sp.Basic:
        """Read something that is true or false, with no name both a variable and a function."""
        result = self._whole(source, self._statement)
        for name in sorted(self._variables & self._functions.keys()):
            raise mistake(*self._functions[name][1:], _BOTH.format(name))
        return result

    def declares(self, source: str) -> bool:
        """Take note of ``density(f, mean=0)``; return False for any other text."""
        self._source, node = source, tree(source)
        if (node.kind, node.text) != ("call", "density"):
            return False
        name, mean = node.parts[0], node.parts[-1]
        if len(node.parts) != 2 or name.kind != "name" or not name.text.isidentifier():
            self._fail(node, "declare a density with its mean, as in density(f, mean=0)")
        value = self._number(_unlabelled(mean, "mean"))
        if not _is_polynomial(value):
            self._fail(mean, "a mean may only add and multiply names and numbers")
        f = named_density(name.text, value)
        if self.names.setdefault(name.text, f) is not f:
            self._fail(name, f"{name.text} already has a meaning")
        return True

    def _whole(self, source: str, meaning: Callable[[Node], sp.Basic]) -> sp.Basic:
        if not isinstance(source, str):
            raise TypeError(f"source must be text, not {source!r}")
        self._source, self._bound = source, {}
        result = meaning(tree(source))
        require_modest("the text", result)
        return result

    def _fail(self, node: Node, problem: str) -> NoReturn:
        raise mistake(self._source, node.position, problem)

    def _statement(self, node: Node) -> sp.Basic:
        if not is_statement(value := self._value(node)):
            self._fail(node, "expected a statement, such as x <= 1, but this is a number")
        return value

    def _number(self, node: Node) -> sp.Expr:
        if is_statement(value := self._value(node)):
            self._fail(node, "expected a number, but this is a statement; see indicator(...)")
        return value

    def _value(self, node: Node) -> sp.Basic:
        self.borrowed |= node.text.partition(".")[0] in self._given_names
        first = node.parts[0] if node.parts else node
        match node.kind:
            case "number":
                return self._decimal(node)
            case "name":
                return self._name(node)
            case "call":
                return self._call(node)
            case "brackets" if len(node.parts) == 1:
                return self._value(first)
            case "+":
                return self._number(first)
            case "-":
                return _negative(self._number(first))
            case "!" | "bars":
                return build(sp.factorial if node.kind == "!" else sp.Abs, self._number(first))
            case "sum":
                return self._sum(node)
            case "product":
                return self._product(node)
            case "**":
                base, exponent = map(self._number, node.parts)
                return build(sp.exp, exponent) if base is sp.E else build(sp.Pow, base, exponent)
            case "comparison":
                return self._comparison(node)
            case "if":
                value, condition, other = node.parts
                return _cases(
                    (self._number(value), self._statement(condition)), self._number(other)
                )
            case "iff" if len(node.parts) == 2:
                left, right = map(self._statement, node.parts)
                return build(sp.And, build(sp.Implies, left, right), build(sp.Implies, right, left))
            case "iff":
                self._fail(node.parts[2], "write one equivalence at a time")
            case kind if kind in _CONNECTIVES:
                return build(_CONNECTIVES[kind], *map(self._statement, node.parts))
        raise mistake(self._source, node.position, "expected one number or one statement")

    def _decimal(self, node: Node) -> sp.Rational:
        digits, _, scale = node.text.lower().partition("e")
        if len(node.text) > MAX_DIGITS or len(digits) + abs(int(scale or 0)) > MAX_DIGITS:
            self._fail(node, f"a number has more than {MAX_DIGITS:,} digits; write it as a power")
        return sp.Rational(*Fraction(node.text).as_integer_ratio())

    def _name(self, node: Node) -> sp.Basic:
        name = node.text
        if name in self._bound:
            return self._bound[name]
        if name in self.names:
            if callable(self.names[name]) and not isinstance(self.names[name], sp.Basic):
                self._fail(node, f"{name} is a function, and needs an argument")
            return sp.sympify(self.names[name], strict=True)
        if name in CONSTANTS and name not in self.integers:
            return CONSTANTS[name]
        if "." in name:
            self._fail(node, "a name cannot hold a dot")
        self._variables.add(name)
        return _symbol(name, whole=name in self.integers)

    def _sum(self, node: Node) -> sp.Expr:
        terms = zip(("+", *node.signs), map(self._number, node.parts), strict=True)
        return build(sp.Add, *(term if sign == "+" else _negative(term) for sign, term in terms))

    def _product(self, node: Node) -> sp.Expr:
        first, *rest = map(self._number, node.parts)
        factors = list(first.args) if first.is_Mul and node.parts[0].kind == "-" else [first]
        for sign, factor in zip(node.signs, rest, strict=True):
            if sign == "*":
                factors.append(factor)
            elif len(factors) == 1 and _in_lowest_terms(factors[0], factor):
                factors = [factors[0] / factor]
            else:
                inverse = build(sp.Pow, factor, sp.S.NegativeOne)
                factors = [inverse] if factors == [1] else [*factors, inverse]
        return build(sp.Mul, *factors) if factors[1:] else factors[0]

    def _comparison(self, node: Node) -> sp.Basic:
        sides = [self._number(part) for part in node.parts]
        links = [build(RELATIONS[sign], *sides[i : i + 2]) for i, sign in enumerate(node.signs)]
        return build(sp.And, *links) if links[1:] else links[0]

    def _call(self, node: Node) -> sp.Basic:
        name, _, attribute = node.text.partition(".")
        if attribute:
            if not _is_density(self.names.get(name)) or attribute not in ("cdf", "lower_mean"):
                self._fail(node, "only f.cdf and f.lower_mean take a dot, for a density f")
            return self._apply(node, getattr(self.names[name], attribute))
        if name in self.names:
            if not callable(given := self.names[name]):
                self._fail(node, _BOTH.format(name))
            return self._given(node, given)
        if form := _FORMS.get(name.lower()):
            return form(self, node)
        if name.lower() in SHORTHANDS:
            return self._given(node, SHORTHANDS[name.lower()], self._number)
        return self._apply(node, function_named(name) or self._unknown(node))

    def _given(self, node: Node, function: Callable, meaning: Callable | None = None) -> sp.Basic:
        args = [(meaning or self._value)(part) for part in node.parts]
        try:
            return sp.sympify(function(*args), strict=True)
        except TypeError as error:
            self._fail(node, f"{node.text} cannot take these arguments ({error})")

    def _apply(self, node: Node, function: Any) -> sp.Expr:
        if len(node.parts) not in function.nargs:
            self._fail(node, f"{node.text} cannot take {len(node.parts)} argument(s)")
        return build(function, *map(self._number, node.parts))

    def _unknown(self, node: Node) -> sp.FunctionClass:
        name = node.text
        if name.endswith("'"):
            self._fail(node, f"write a derivative as Derivative({name.rstrip(chr(39))}(x), x)")
        if name in self._bound or name in CONSTANTS:
            self._fail(node, _BOTH.format(name))
        count = self._functions.setdefault(name, (len(node.parts), self._source, node.position))[0]
        if count != len(node.parts):
            self._fail(node, f"{name} had {count} argument(s) before")
        return sp.Function(name, integer=True) if name in self.integers else sp.Function(name)

    def _arguments(self, node: Node, counts: Iterable[int], example: str) -> tuple[Node, ...]:
        if len(node.parts) not in counts:
            self._fail(node, f"write {example}")
        return node.parts

    def _variable(self, node: Node, whole: bool | None) -> sp.Symbol:
        """Return the symbol that an operation binds; `whole` is None if either kind will do."""
        if node.kind != "name" or "." in node.text:
            self._fail(node, "expected the name of a variable")
        given = self._bound.get(node.text, self.names.get(node.text))
        if isinstance(given, sp.Symbol) and whole in (None, bool(given.is_integer)):
            return given
        return _symbol(node.text, whole=node.text in self.integers if whole is None else whole)

    def _within(self, name: Node, symbol: sp.Symbol, body: Callable[[], sp.Expr]) -> sp.Expr:
        outside, self._bound = self._bound, {**self._bound, name.text: symbol}
        result = body()
        self._bound = outside
        return result

    def _over_range(self, node: Node, operation: type) -> sp.Expr:
        """Read a sum, product or integral. As in SymPy, the last range is the outermost."""
        example = f"{operation.__name__}(f(k), (k, 1, n))"
        body, *inner, last = self._arguments(node, range(2, 6), example)
        for span in (*inner, last):
            if span.kind != "brackets" or len(span.parts) != 3:
                self._fail(span, f"expected a variable and both its limits, as in {example}")
        name, *ends = last.parts
        symbol = self._variable(name, whole=operation is not sp.Integral)
        rest = Node("call", node.position, node.text, (body, *inner)) if inner else body
        term = self._within(name, symbol, lambda: self._number(rest))
        return build(operation, term, sp.Tuple(symbol, *map(self._number, ends)))

    def _limit(self, node: Node) -> sp.Expr:
        example = "Limit(f(x), x, 0, '+'), with '+', '-' or '+-' for the side"
        body, name, point, *sides = self._arguments(node, (3, 4), example)
        symbol, end = self._variable(name, whole=None), self._number(point)
        side = _unlabelled(sides[0], "dir").text[1:-1] if sides else "+"
        if side not in ("+", "-", "+-"):
            self._fail(sides[0], f"write {example}")
        if end.has(symbol):
            self._fail(point, f"{symbol} cannot tend to a point that depends on {symbol}")
        if end in (sp.oo, -sp.oo):
            side = "-" if end is sp.oo else "+"
        elif not sides:
            self.remarks.append("the limit is from the right, as no side is given")
        term = self._within(name, symbol, lambda: self._number(body))
        return build(sp.Limit, term, symbol, end, sp.Symbol(side))

    def _derivative(self, node: Node) -> sp.Expr:
        body, *variables = self._arguments(node, range(2, 10), "Derivative(f(x), x)")
        orders: list[list[sp.Basic]] = []
        for part in variables:
            items = part.parts if part.kind == "brackets" else (part,)
            for item, value in zip(items, map(self._number, items), strict=True):
                if value.is_Symbol:
                    orders.append([value])
                elif value.is_Integer and value > 0 and orders and len(orders[-1]) == 1:
                    orders[-1].append(value)
                else:
                    self._fail(
                        item, "expected a variable, or an order as in Derivative(f(x), x, 2)"
                    )
        pairs = (sp.Tuple(*[*order, 1][:2]) for order in orders)
        return build(sp.Derivative, self._number(body), *pairs)

    def _substitution(self, node: Node) -> sp.Expr:
        body, name, point = self._arguments(node, (3,), "Subs(f(x), x, 0)")
        symbol = self._variable(name, whole=None)
        term = self._within(name, symbol, lambda: self._number(body))
        return build(sp.Subs, term, sp.Tuple(symbol), sp.Tuple(self._number(point)))

    def _piecewise(self, node: Node) -> sp.Expr:
        pairs = []
        for case in node.parts:
            if case.kind != "brackets" or len(case.parts) != 2:
                self._fail(case, "expected a value and its condition, such as (1, x > 0)")
            pairs.append((self._number(case.parts[0]), self._statement(case.parts[1])))
        return build(sp.Piecewise, *(build(ExprCondPair, *pair) for pair in pairs))

    def _indicator(self, node: Node) -> sp.Expr:
        (condition,) = self._arguments(node, (1,), "indicator(x > 0)")
        return _cases((sp.S.One, self._statement(condition)), sp.S.Zero)

    def _relation(self, node: Node, operation: type) -> sp.Basic:
        sides = self._arguments(node, (2,), f"{operation.__name__}(a, b)")
        return build(
            operation, *map(self._statement if operation is sp.Implies else self._number, sides)
        )

    def _connective(self, node: Node, operation: type) -> sp.Basic:
        parts = self._arguments(node, (1,), "Not(x > 0)") if operation is sp.Not else node.parts
        return build(operation, *map(self._statement, parts))

    def _misplaced_density(self, node: Node) -> NoReturn:
        self._fail(node, "a density is declared by a hypothesis of its own: density(f, mean=0)")


_BOTH = "{0} is both a variable and a function; write a product as {0}*(...)"


def _form(method: Callable, *extra: type) -> Callable[[Reading, Node], sp.Basic]:
    return lambda reading, node: method(reading, node, *extra)


_FORMS = {
    "sum": _form(Reading._over_range, sp.Sum),
    "product": _form(Reading._over_range, sp.Product),
    "prod": _form(Reading._over_range, sp.Product),
    "integral": _form(Reading._over_range, sp.Integral),
    "integrate": _form(Reading._over_range, sp.Integral),
    "limit": Reading._limit,
    "derivative": Reading._derivative,
    "diff": Reading._derivative,
    "subs": Reading._substitution,
    "piecewise": Reading._piecewise,
    "indicator": Reading._indicator,
    "density": Reading._misplaced_density,
    "and": _form(Reading._connective, sp.And),
    "or": _form(Reading._connective, sp.Or),
    "not": _form(Reading._connective, sp.Not),
    "implies": _form(Reading._relation, sp.Implies),
    "eq": _form(Reading._relation, sp.Eq),
    "ne": _form(Reading._relation, sp.Ne),
    "lt": _form(Reading._relation, sp.Lt),
    "le": _form(Reading._relation, sp.Le),
    "gt": _form(Reading._relation, sp.Gt),
    "ge": _form(Reading._relation, sp.Ge),
}


def _listed(integers: Integers) -> frozenset[str]:
    groups = [integers] if isinstance(integers, str) else integers
    if not isinstance(groups, Iterable):
        raise TypeError(f'integers must list names, as in integers="n k", not {integers!r}')
    names = frozenset(name for group in groups for name in re.findall(r"[^\s,]+", str(group)))
    for name in sorted(names):
        if not name.rstrip("'").isidentifier():
            raise ValueError(f'integers must list names, as in integers="n k", not {name!r}')
    return names


def _symbol(name: str, whole: bool) -> sp.Symbol:
    return sp.Symbol(name, integer=True) if whole else sp.Symbol(name, real=True)


def _is_density(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, OfDensity) and hasattr(value, "cdf")


def _is_polynomial(expr: sp.Expr) -> bool:
    if expr.is_Add or expr.is_Mul:
        return all(map(_is_polynomial, expr.args))
    return bool(expr.is_Rational or expr.is_Symbol)


def _unlabelled(node: Node, label: str) -> Node:
    """Return the value in ``label=value``, where the label is optional."""
    labelled = node.signs == ("==",) and (node.parts[0].kind, node.parts[0].text) == ("name", label)
    return node.parts[1] if labelled else node


def _in_lowest_terms(top: sp.Expr, bottom: sp.Expr) -> bool:
    return bool(top.is_Integer and bottom.is_Integer and bottom > 1 and sp.igcd(top, bottom) == 1)


def _negative(term: sp.Expr) -> sp.Expr:
    first, *rest = term.args if term.is_Mul else (term,)
    if first is sp.oo or (first.is_Rational and first > 0 and not (first == 1 and rest)):
        return build(sp.Mul, -first, *rest) if rest else -first
    return build(sp.Mul, sp.S.NegativeOne, first, *rest)


def _cases(first: tuple[sp.Expr, sp.Basic], other: sp.Expr) -> sp.Expr:
    return build(sp.Piecewise, build(ExprCondPair, *first), build(ExprCondPair, other, sp.true))
