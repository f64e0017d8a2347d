"""The grammar of claims: from text to a tree of tokens. Nothing here knows what a name means."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

from fastrates.proof.verbatim import MAX_DEPTH

MAX_LENGTH = 10_000
_SHOWN = 40  # characters on each side of a mistake

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*(?:\.[a-z_]+)?'*)
      | (?P<side>"[-+]+"|'[-+]+')
      | (?P<sign><=>|<->|==>|\*\*|[<>=!]=|=>|->|>>|&&|\S)""",
    re.VERBOSE,
)
_SPELLINGS = {
    "**": "^",
    "*": "· × ⋅",
    "-": "− –",
    "==": "=",
    "!=": "≠",
    "<=": "≤",
    ">=": "≥",
    "and": "& && ∧",
    "or": "∨",
    "not": "~ ¬",
    "implies": "=> ==> -> >> ⇒ ⟹ →",
    "iff": "<=> <-> ⇔",
}
_STANDARD = {other: sign for sign, others in _SPELLINGS.items() for other in others.split()}
KEYWORDS = ("and", "or", "not", "implies", "iff", "if", "else")

# How tightly each kind of operation binds, loosest first.
CHOICE, IFF, IMPLIES, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(12)
_INFIX = {
    "if": CHOICE,
    "iff": IFF,
    "implies": IMPLIES,
    "or": OR,
    "|": OR,
    "and": AND,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], COMPARISON),
    **dict.fromkeys("+-", SUM),
    **dict.fromkeys("*/", PRODUCT),
    "**": POWER,
}
_HINTS = {
    "[": "use round brackets, and write an indexed value as a function, such as x(i)",
    "{": "use round brackets, and write an indicator as indicator(x > 0)",
    "\\": "write names without TeX's backslash",
    "√": "write sqrt(x)",
    ",": "join statements with 'and'",
}


class TextError(ValueError):
    """A mistake in a claim's text. The message shows the place, which is `position`."""

    position = 0


def mistake(source: str, position: int, problem: str) -> TextError:
    """Return an error that quotes the text, with a caret under this position."""
    start = max(0, position - _SHOWN)
    shown = "".join(c if c.isprintable() else " " for c in source[start : position + _SHOWN])
    caret = " " * (position - start) + "^"
    error = TextError(f"{problem}, at character {position + 1}:\n    {shown}\n    {caret}")
    error.position = position
    return error


@dataclass(frozen=True)
class Node:
    """A token, or an operation on `parts`. In a chain, `signs` stand between the parts."""

    kind: str
    position: int
    text: str = ""
    parts: tuple["Node", ...] = ()
    signs: tuple[str, ...] = ()


def tree(source: str) -> Node:
    """Return the structure of the text, or raise `TextError`."""
    parser = _Parser(source)
    result = parser.expression()
    parser.expect("end")
    return result


def listed(source: str) -> list[str]:
    """Split the text at each comma or semicolon that is outside all brackets."""
    cuts, depth = [-1], 0
    for token in tokens(source):
        depth += (token.kind in ("(", "[", "{")) - (token.kind in (")", "]", "}"))
        if token.kind == "end" or (token.kind in (",", ";") and depth == 0):
            cuts.append(token.position)
    return [item for start, end in pairwise(cuts) if (item := source[start + 1 : end].strip())]


def tokens(source: str) -> list[Node]:
    """Split the text into numbers, names and signs, and mark its end."""
    if len(source) > MAX_LENGTH:
        raise mistake(source, MAX_LENGTH, f"the text is longer than {MAX_LENGTH:,} characters")
    if (tight := re.search(r"(?<=[\w)])!=", source)) and re.search("!(?!=)", source):
        raise mistake(source, tight.start(), "this reads two ways: write n! == m, or n != m")
    found = []
    for match in _TOKEN.finditer(source):
        kind, text = str(match.lastgroup), match[0]
        if text == "∞":
            kind = "name"
        elif kind == "sign" or text in KEYWORDS:
            kind = _STANDARD.get(text, text)
        elif kind == "name" and not text.rstrip("'").replace(".", "").isidentifier():
            raise mistake(source, match.start(), f"{text} is not a name; write a power as x^2")
        found.append(Node(kind, match.start(), text))
    return [*found, Node("end", len(source.rstrip()))]


class _Parser:
    """Precedence climbing."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.waiting = tokens(source)[::-1]
        self.depth = 0
        # Between the bars of an absolute value, a bar closes it and does not mean "or".
        self.in_bars = False

    @property
    def next(self) -> Node:
        return self.waiting[-1]

    def accept(self, kind: str) -> Node | None:
        return self.waiting.pop() if self.next.kind == kind else None

    def expect(self, kind: str) -> None:
        if self.accept(kind):
            return
        if self.next.kind in ("name", "number", "("):
            self.fail("an operator is missing; write a product as 2*x, and a function as log(x)")
        self.unexpected("" if kind == "end" else f"'{kind}'")

    def unexpected(self, wanted: str) -> NoReturn:
        found = "the end of the text" if self.next.kind == "end" else repr(self.next.text)
        problem = f"expected {wanted}, but found {found}" if wanted else f"unexpected {found}"
        self.fail("; ".join(filter(None, [problem, _HINTS.get(self.next.kind)])))

    def fail(self, problem: str) -> NoReturn:
        raise mistake(self.source, self.next.position, problem)

    def binding(self) -> int:
        closes = self.in_bars and self.next.kind == "|"
        return -1 if closes else _INFIX.get(self.next.kind, -1)

    def expression(self, loosest: int = CHOICE) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"the text is nested more than {MAX_DEPTH} levels deep")
        left = self.operand()
        while (level := self.binding()) >= loosest:
            left = self.operation(left, level)
        self.depth -= 1
        return left

    def operation(self, left: Node, level: int) -> Node:
        parts, signs = [left], []
        while self.binding() == level:
            signs.append(self.waiting.pop().kind)
            parts.append(self.expression(level if level in (POWER, IMPLIES) else level + 1))
            if level == CHOICE:
                self.expect("else")
                parts.append(self.expression())
        kinds = {COMPARISON: "comparison", SUM: "sum", PRODUCT: "product", OR: "or"}
        return Node(kinds.get(level, signs[0]), left.position, "", tuple(parts), tuple(signs))

    def operand(self) -> Node:
        if sign := self.accept("not"):
            return Node("not", sign.position, parts=(self.expression(NOT),))
        if sign := self.accept("-") or self.accept("+"):
            return Node(sign.kind, sign.position, parts=(self.expression(SIGN),))
        atom = self.atom()
        if not self.accept("!"):
            return atom
        if self.next.kind == "!":
            self.fail("there is no double factorial; write (n!)! to apply it twice")
        return Node("!", atom.position, parts=(atom,))

    def atom(self) -> Node:
        if token := self.accept("number") or self.accept("side"):
            return token
        if name := self.accept("name"):
            return (
                Node("call", name.position, name.text, self.items()) if self.accept("(") else name
            )
        if bracket := self.accept("("):
            return Node("brackets", bracket.position, parts=self.items())
        if self.next.kind != "|":
            self.unexpected("a number, a name or '('")
        return self.bars(self.waiting.pop())

    def bars(self, bar: Node) -> Node:
        outside, self.in_bars = self.in_bars, True
        inner = self.expression()
        self.in_bars = outside
        self.expect("|")
        return Node("bars", bar.position, parts=(inner,))

    def items(self) -> tuple[Node, ...]:
        """Read up to the closing bracket."""
        outside, self.in_bars = self.in_bars, False
        items = [self.expression()]
        while self.accept(","):
            items.append(self.expression())
        self.in_bars = outside
        self.expect(")")
        return tuple(items)
