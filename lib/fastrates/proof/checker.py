"""Decide a claim about real numbers: proved, refuted with a witness, or undecided."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp
from sympy.logic.boolalg import BooleanAtom

from fastrates.proof import supervisor, typeset, wire
from fastrates.proof.job import Job
from fastrates.proof.question import Question, ask, exact
from fastrates.proof.text import Integers, Names, parse, write
from fastrates.proof.verbatim import free_symbols

#: The CPU time that the rules may spend on one claim.
SECONDS = 7.5
_COLLAPSED = (
    "SymPy turned {} into {} as it was typed, and its reasons are not always sound; "
    'write it as text, as in check("x/x == 1", where=["x > 0"])'
)
_EULER = "e is a variable here, and Euler's number is E or exp(1)"


class Witness(dict):
    """The values at which a claim is false. A symbol's name serves as a key too."""

    def __missing__(self, name: Any) -> sp.Basic:
        for key, value in self.items():
            if str(key) == name:
                return value
        raise KeyError(name)


@dataclass(frozen=True, repr=False)
class Verdict:
    """What :func:`check` found. It is true in an ``if`` or an ``assert`` only when proved.

    Attributes
    ----------
    status : {"proved", "refuted", "undecided"}
    witness : dict or None
        For a refuted claim, an exact value of each symbol at which the claim is false, and a
        formula for each unknown function. ``witness["x"]`` finds one by its name.
    method : str
        How the verdict was reached, or why none was.
    claim : sympy.Basic
    where : tuple
        The hypotheses, with those that the symbols' assumptions imply.
    source : dict or None
        For a claim given as text, the arguments of :func:`check` that ask it again.
    """

    status: Literal["proved", "refuted", "undecided"]
    witness: dict[Any, sp.Basic] | None
    method: str
    claim: sp.Basic
    where: tuple[sp.Basic, ...]
    source: dict[str, Any] | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        values = ", ".join(typeset.assignments(self.witness or {}, write))
        return f"{self.status}{values and f' at {values}'} ({self.method})"

    def _repr_markdown_(self) -> str:
        return typeset.verdict_markdown(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (wire.dumps(vars(self)),)


def _restored(fields: bytes) -> Verdict:
    return Verdict(**pickle.loads(fields))


def check(
    claim: Any, where: Any = (), integers: Integers = (), *, names: Names | None = None
) -> Verdict:
    """Decide whether a claim holds for all real values that satisfy the hypotheses.

    A claim is proved only if it is also defined at all those values, and if there is at least
    one. A refutation comes with an exact witness. The work runs in a process of its own, which is
    ended before it uses ten seconds of CPU time, or when it passes 1 GB of memory. The claim is
    then undecided, and the verdict says why.

    Parameters
    ----------
    claim
        Text such as ``"0 < log(1 + x) <= x"``, which is read as written and never executed. Any
        name is a real symbol, or an arbitrary real function if it is called, except for ``pi``,
        ``E``, ``oo`` and the standard functions. "How checking works" lists the whole language.

        A SymPy relation serves too, but SymPy simplifies it as it is typed, and the verdict is on
        what is left: ``Verdict.claim``. If only ``True`` or ``False`` is left, it is undecided.
    where
        Hypotheses of the same form, in a list or between commas. ``"density(f, mean=0)"`` makes
        ``f`` an arbitrary probability density. A SymPy symbol's assumptions count as hypotheses.
    integers
        The names in the text that are integers, as in ``"n k"``.
    names
        SymPy expressions, or functions that return them, for the text to use by name.

    Raises
    ------
    ValueError
        If the text has a mistake, which the message points at. If a text is longer than 10,000
        characters, or a statement has more than 100 levels or 20,000 parts. If two different
        symbols share a name, or a symbol is not real.
    TypeError
        If given a float, or something that is neither text nor a SymPy relation.

    Examples
    --------
    >>> from fastrates import check
    >>> check("log(x) <= x**t / t", where=["x > 0", "0 < t <= 0.5"]).status
    'proved'
    >>> check("sqrt(x**2) == x").witness
    {x: -1}
    >>> check("n**2 >= n", integers="n").status
    'proved'
    """
    return _decide(ask(claim, where, integers, names), vacuous=False)


def follows(claim: Any, where: Any = (), integers: Integers = ()) -> Verdict:
    """Decide as :func:`check` does, but prove any claim whose hypotheses hold nowhere."""
    return _decide(ask(claim, where, integers), vacuous=True)


def refutation(
    claim: Any,
    where: Any,
    witness: Mapping[Any, Any],
    integers: Integers = (),
    *,
    names: Names | None = None,
) -> Verdict | None:
    """Return a verdict if the hypotheses hold at the witness, and the claim is false there.

    The witness may name its symbols, and give its values, as text.
    """
    question = ask(claim, where, integers, names)
    by_name = {symbol.name: symbol for symbol in question.symbols}
    values = Witness(
        (by_name.get(key, key), parse(value) if isinstance(value, str) else exact(value))
        for key, value in witness.items()
    )
    if missing := [symbol for symbol in question.symbols if symbol not in values]:
        raise ValueError(f"witness gives no value for {missing[0]}")
    if _collapsed(question, vacuous=False):
        return None
    if _run(question, point=dict(values))[0] != "refuted":
        return None
    method = "evaluation at the witness"
    return Verdict("refuted", values, method, question.claim, question.where, question.source)


def _decide(question: Question, vacuous: bool) -> Verdict:
    if reason := _collapsed(question, vacuous):
        return Verdict("undecided", None, reason, question.claim, question.where, question.source)
    status, point, method = _run(question, vacuous=vacuous)
    remarks = list(dict.fromkeys(question.remarks))
    # What holds for every e that the hypotheses allow holds for Euler's too, if they allow it.
    if question.source and status != "proved" and "e" in map(str, question.symbols):
        remarks.append(_EULER)
    closed = [hypothesis for hypothesis in question.where if not free_symbols(hypothesis)]
    if question.source and any(hypothesis.has(sp.E, sp.pi) for hypothesis in closed):
        remarks.append("E and pi are the constants here, and not variables")
    witness = None if point is None else Witness(point)
    method = "; ".join([method, *remarks])
    return Verdict(status, witness, method, question.claim, question.where, question.source)


def _run(question: Question, **how: Any) -> tuple[Any, dict[Any, sp.Basic] | None, str]:
    job = Job(question.claim, question.where, question.symbols, SECONDS, **how)
    return supervisor.run(job)


def _collapsed(question: Question, vacuous: bool) -> str:
    """Say what SymPy decided before the checker could see it, if anything."""
    if question.source:
        return "the claim compares nothing" if isinstance(question.claim, BooleanAtom) else ""
    if isinstance(question.claim, BooleanAtom):
        return _COLLAPSED.format("the claim", question.claim)
    if sp.false in question.where and not vacuous:
        return _COLLAPSED.format("a hypothesis", False)
    return ""
