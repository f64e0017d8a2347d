"""Decide a claim about real numbers: proved, refuted with a witness, or undecided."""

import ctypes
import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Any, Literal

import sympy as sp
from sympy.logic.boolalg import BooleanAtom, BooleanFunction
from sympy.polys.polyerrors import BasePolynomialError

from fastrates.proof.deadline import OutOfTime, deadline
from fastrates.proof.densities import OfDensity
from fastrates.proof.language import (
    CALCULUS,
    UNKNOWN,
    Known,
    Log,
    Power,
    Some,
    Vanishes,
    bare,
    conjuncts,
    negate,
    parts,
    requirements,
    translate,
)
from fastrates.proof.points import Point, Undecided, truth
from fastrates.proof.search import Sample

Status = Literal["proved", "refuted", "undecided"]
Outcome = tuple[Status, dict[sp.Symbol, sp.Expr] | None, str]

_SECONDS = 7.5
_NOTHING_FOUND = "neither a proof nor a counterexample was found"
_COLLAPSED = "SymPy's own evaluation, before the claim reached the checker"
_SIGNS = {
    "positive": ">",
    "negative": "<",
    "nonnegative": ">=",
    "nonpositive": "<=",
    "nonzero": "!=",
}


@dataclass(frozen=True, repr=False)
class Verdict:
    """What :func:`check` found. It is true in an ``if`` or an ``assert`` only when proved.

    Attributes
    ----------
    status : {"proved", "refuted", "undecided"}
    witness : dict or None
        For a refuted claim, an exact value of each symbol at which the claim is false.
    method : str
        How the verdict was reached, or why none was.
    claim : sympy.Basic
    where : tuple
        The hypotheses, with those that the symbols' assumptions imply.
    """

    status: Status
    witness: dict[sp.Symbol, sp.Expr] | None
    method: str
    claim: sp.Basic
    where: tuple[sp.Basic, ...]

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        return f"{self.status}{_at(self.witness)} ({self.method})"

    def _repr_markdown_(self) -> str:
        from fastrates.proof.typeset import verdict_markdown

        return verdict_markdown(self)


def check(claim: Any, where: Any = ()) -> Verdict:
    """Decide whether a claim holds for all real values that satisfy the hypotheses.

    A claim is proved only if it is also defined at all those values, and if there is at least
    one. A refutation comes with an exact witness. The answer comes within ten seconds.

    The verdict is on the claim as SymPy built it, which is ``Verdict.claim``. SymPy turns ``x / x``
    into ``1`` and ``Abs(log(x)) >= 0`` into ``True`` as they are typed, gaps in the domain and
    all. To keep them, write ``x * UnevaluatedExpr(1 / x)`` and ``Ge(..., evaluate=False)``.

    Parameters
    ----------
    claim
        A SymPy relation (``Eq``, ``Ne``, ``<``, ``<=``, ...), or an ``And``, ``Or``, ``Not`` or
        ``Implies`` of relations. It may use powers, ``exp``, ``log``, ``Abs``, ``Min``, ``Max``,
        ``sign``, ``floor``, ``ceiling``, ``Piecewise``, and unevaluated ``Derivative``,
        ``Integral``, ``Limit`` and ``Sum``. An undefined function stands for any real function.
    where
        A hypothesis or a list of them, of the same form. Symbols are real, and assumptions such
        as ``positive=True`` or ``integer=True`` count as hypotheses.

    Raises
    ------
    TypeError
        If given a float, or something that is not a SymPy relation.
    ValueError
        If two different symbols share a name, or a symbol is not real.

    Examples
    --------
    >>> x = sp.Symbol("x", real=True)
    >>> check(sp.log(x) <= x - 1, where=[x > 0]).status
    'proved'
    >>> check(sp.Eq(sp.sqrt(x**2), x)).witness
    {x: -1}
    """
    claim, where, symbols = _read(claim, where)
    status, witness, method = _attempt(lambda: _Inquiry(claim, where, symbols).decide())
    return Verdict(status, witness, method, claim, where)


def refutation(claim: Any, where: Any, witness: Point) -> Verdict | None:
    """Return a verdict if the hypotheses hold at the witness, and the claim is false there."""
    claim, where, symbols = _read(claim, where)
    if missing := [symbol for symbol in symbols if symbol not in witness]:
        raise ValueError(f"witness gives no value for {missing[0]}")
    point = {bare(symbol): _exact(witness[symbol]) for symbol in symbols}

    def verify() -> Outcome:
        inquiry = _Inquiry(claim, where, symbols)
        if claim.has(*CALCULUS):
            inquiry.evaluate(tuple(Vanishes(s - translate(value)) for s, value in point.items()))
        return inquiry.refutation([point]) or ("undecided", None, "")

    if _attempt(verify)[0] != "refuted":
        return None
    values = {symbol: _exact(value) for symbol, value in witness.items()}
    return Verdict("refuted", values, "evaluation at the witness", claim, where)


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    # Imported here, so that the clock does not run, and cannot strike, while z3 loads.
    importlib.import_module("fastrates.proof.calculus")
    try:
        with deadline(_SECONDS + 1):
            return work()
    except Undecided as reason:
        return "undecided", None, str(reason)
    except (OutOfTime, ctypes.ArgumentError):  # ctypes wraps an interruption of a call to z3
        return "undecided", None, _NOTHING_FOUND
    except (ArithmeticError, ValueError, NotImplementedError, RecursionError, BasePolynomialError):
        return "undecided", None, "the claim is beyond what SymPy can manipulate"


class _Inquiry:
    """One claim on its way to a verdict."""

    def __init__(self, claim: sp.Basic, where: tuple, symbols: list[sp.Symbol]) -> None:
        from fastrates.proof import calculus, prover, solver

        self.solver = solver.Solver(_SECONDS)
        self.prover = prover.Prover(self.solver)
        self.calculus = calculus.Calculus(self.prover)
        self.claim, self.symbols = claim, symbols
        # The claim with its calculus carried out, and what must hold for it to be defined.
        self.closed = claim
        self.needs: list[sp.Basic] = []
        self.where: list[sp.Basic] = []
        self.known: Known = ()
        self._assume(
            [part for hypothesis in where for part in sp.ordered(sp.And.make_args(hypothesis))]
        )

    def _assume(self, waiting: list[sp.Basic]) -> None:
        """Accept each hypothesis once those already accepted show that it is defined."""
        while waiting:
            before, reasons = list(waiting), []
            for hypothesis in before:
                try:
                    self.calculus.require_defined(requirements(hypothesis), self.known)
                    # Before it joins `known`: a hypothesis must not help to evaluate itself.
                    closed = self.calculus.evaluate(hypothesis, self.known)
                    self.known += conjuncts(translate(closed))
                    self.where.append(closed)
                    waiting.remove(hypothesis)
                except Undecided as reason:
                    reasons.append(f"in the hypothesis {hypothesis}, {reason}")
            if waiting == before:
                raise Undecided(reasons[0])

    def evaluate(self, extra: Known = ()) -> None:
        """Carry out the claim's calculus."""
        known = self.known + extra
        self.closed = self.calculus.evaluate(self.claim, known)
        self.needs = [self.calculus.evaluate(need, known) for need in requirements(self.claim)]

    def decide(self) -> Outcome:
        start = self.solver.example(self.known)
        sample = Sample([bare(symbol) for symbol in self.symbols], self.known, start)
        self._require_a_point(sample)
        self.evaluate()
        if self.claim == sp.true:
            return "proved", None, _COLLAPSED
        if all(truth(statement, {}) for statement in (self.closed, *self.needs)):
            return self._proved(["exact or interval arithmetic"])
        goal = translate(self.closed)
        if outcome := self.refutation(sample.violations(goal)):
            return outcome
        try:
            self.calculus.require_defined(requirements(self.claim), self.known)
            undefined = None
        except Undecided as reason:
            undefined = reason
        self.prover.sample, self.prover.rules = sample, []
        if not undefined and self.prover.proves(goal, self.known):
            return self._proved(self.prover.rules)
        model, misses = [self.solver.example((*self.known, negate(goal)))], sample.near_misses(goal)
        # z3 is exact on polynomials, but its leads on powers are unlikely and hard to read.
        leads = chain(misses, model) if goal.has(Power, Log) else chain(model, misses)
        if outcome := self.refutation(leads):
            return outcome
        if undefined:
            raise undefined
        if any(self.prover.proves(goal, self.known, depth) for depth in (1, 2, 3)):
            return self._proved(self.prover.rules)
        raise Undecided(_NOTHING_FOUND)

    def _proved(self, rules: list[str]) -> Outcome:
        names = set(rules) - {""}
        names = names - {"algebra", "real arithmetic"} or names - {"algebra"} or {"algebra"}
        *first, last = dict.fromkeys([*self.calculus.rules, *sorted(names)])
        return "proved", None, f"{', '.join(first)} and {last}" if first else last

    def _require_a_point(self, sample: Sample) -> None:
        """Insist on a verified point of the domain, as anything follows from a contradiction."""
        where, symbols, known = self.where, self.symbols, self.known
        if sp.Tuple(*where).has(*UNKNOWN):
            where, values = _name_unknowns(where)
            symbols, known = symbols + values, conjuncts(*map(translate, where))
            sample = Sample([bare(symbol) for symbol in symbols], known, {})
        for point in chain(sample.inside(), [self.solver.example(known)]):
            if _admitted(where, symbols, point) is not None:
                return
        if self.prover.proves(Some(), known):
            raise Undecided("the hypotheses contradict each other")
        raise Undecided("no point was found that satisfies the hypotheses")

    def refutation(self, points: Iterable[Point]) -> Outcome | None:
        """Return the first of the points that is verified to be a counterexample."""
        for candidate in () if self.closed.has(*UNKNOWN) else points:
            point = _admitted(self.where, self.symbols, candidate)
            if point is None or truth(self.closed, point) is not False:
                continue
            if all(truth(need, point) for need in self.needs):
                witness = {symbol: point[symbol] for symbol in self.symbols}
                method = "exact or interval arithmetic at the witness"
                return "refuted", witness, _COLLAPSED if self.claim == sp.false else method
        return None


def _name_unknowns(where: list[sp.Basic]) -> tuple[list[sp.Basic], list[sp.Symbol]]:
    """Give each value of an unknown function a symbol, constrained so that a function fits."""
    calls = parts(sp.Tuple(*where), *UNKNOWN)
    values = {call: sp.Dummy("value", **call.default_assumptions) for call in calls}
    fits = [
        sp.Implies(sp.And(*map(sp.Eq, f.args, g.args)), sp.Eq(values[f], values[g]))
        for f, g in combinations(calls, 2)
        if f.func == g.func
    ]
    for call in calls:
        if isinstance(call, OfDensity):
            if call.is_continuous:
                raise Undecided(f"a hypothesis may bound a density, but not {call}")
            fits.append(values[call] >= 0)
    return [statement.xreplace(values) for statement in where + fits], list(values.values())


def _admitted(where: list[sp.Basic], symbols: list[sp.Symbol], candidate: Point) -> Point | None:
    """Return the candidate, under the reader's symbols too, if it satisfies all that is assumed."""
    point = {key: candidate.get(bare(s), sp.S.One) for s in symbols for key in (s, bare(s))}
    fits = all(truth(hypothesis, point) for hypothesis in where) and all(
        getattr(value, f"is_{fact}") == holds
        for symbol, value in point.items()
        for fact, holds in symbol.assumptions0.items()
    )
    return point if fits else None


def _at(point: Point | None) -> str:
    return " at " + ", ".join(f"{s} = {value}" for s, value in point.items()) if point else ""


def _read(claim: Any, where: Any) -> tuple[sp.Basic, tuple[sp.Basic, ...], list[sp.Symbol]]:
    """Validate the input; return the claim, every hypothesis, and the symbols in name order."""
    claim = _statement("claim", claim)
    hypotheses = [_statement("where", hypothesis) for hypothesis in _flatten(where)]
    whole = sp.Tuple(claim, *hypotheses)
    whole += tuple(call.mean for call in parts(whole, OfDensity))
    symbols = sorted(whole.free_symbols, key=lambda symbol: symbol.name)
    named: dict[str, sp.Symbol] = {}
    for symbol in parts(whole, sp.Symbol):
        if named.setdefault(bare(symbol).name, symbol) != symbol:
            raise ValueError(
                f"two different symbols are named {symbol}; create it once and use it throughout"
            )
    for unknown in (*symbols, *parts(whole, sp.Symbol, *UNKNOWN)):
        if unknown.is_real is False or not unknown.is_commutative:
            raise ValueError(f"{unknown} must be real")
    for symbol in symbols:
        signs = [sign for fact, sign in _SIGNS.items() if symbol.assumptions0.get(fact)]
        hypotheses += [sp.Rel(symbol, 0, sign, evaluate=False) for sign in signs[:1]]
    return claim, tuple(dict.fromkeys(h for h in hypotheses if h != sp.true)), symbols


def _flatten(where: Any) -> list[Any]:
    if isinstance(where, set | frozenset):
        where = sorted(where, key=str)
    if isinstance(where, Iterable) and not isinstance(where, str):
        return [hypothesis for group in where for hypothesis in _flatten(group)]
    return [where]


def _statement(name: str, value: Any) -> sp.Basic:
    if isinstance(value, bool):
        raise TypeError(
            f"{name} holds Python's {value}, not a SymPy relation: "
            "write Eq(a, b) for a == b, and Ne(a, b) for a != b"
        )
    if isinstance(value, BooleanFunction):
        for part in value.args:
            _statement(name, part)
    elif not isinstance(value, sp.Rel | BooleanAtom):
        raise TypeError(f"{name} needs a SymPy relation such as x <= 1 or Eq(x, 1), not {value!r}")
    elif not all(isinstance(side, sp.Expr) and not side.is_Matrix for side in value.args):
        raise TypeError(f"{name} must compare real numbers, but {value} does not")
    return _exact(value)


def _exact(value: Any) -> sp.Basic:
    value = sp.sympify(value, strict=True)
    for number in parts(value, sp.Float):
        spelt = sp.Rational(str(number))
        simple = spelt.limit_denominator(1000)
        spelt = simple if abs(simple - spelt) <= abs(spelt) / 10**14 else spelt
        exact = f"Integer({spelt})" if spelt.q == 1 else f"Rational({spelt.p}, {spelt.q})"
        hint = (
            ", or the formula that gave it, such as sympy.sqrt(2)"
            if min(abs(spelt.p), spelt.q) > 10**9
            else ""
        )
        raise TypeError(
            f"the float {float(number)!r} is not exact: write sympy.{exact} instead{hint}"
        )
    return value
