"""What a verdict may not depend on: names, SymPy's numerics, the search, and the wall clock."""

import ast
import random
import runpy
import sys
import time
from pathlib import Path

import pytest
import sympy as sp
import z3

from fastrates.proof import core
from fastrates.proof.core import solver
from fastrates.proof.core.language import Undecided, parts
from fastrates.proof.core.reading import translate
from fastrates.proof.inquiry import Inquiry
from fastrates.proof.question import ask
from fastrates.proof.text import parse
from fastrates.proof.verbatim import free_symbols, replace

claims = runpy.run_path(str(Path(__file__).with_name("claims.py")))

# Between them, these use every rule that binds a variable or makes a new one.
BINDING = """\
refuted: Limit(y/x, x, oo) == 1
proved: Limit((y*x + z)/x, x, oo) == y
proved: Integral(x*y, (x, 0, x)) == x**2*y/2
refuted: Integral(x*y, (x, 0, y)) == x*y**2
proved: Integral(Integral(x + z, (x, 0, y)), (y, 0, x)) == x**3/6 + z*x**2/2
proved: Subs(Integral(y, (x, 0, 1)), y, x) == x
proved: Derivative(Integral(x*y, (y, 0, x)), x) == 3*x**2/2
proved: Sum(k, (k, k, k + 1)) == 2*k + 1 integers k
proved: Sum(Sum(y, (k, 1, k)), (k, 1, n)) == y*n*(n + 1)/2 where n >= 0 integers n
proved: Sum(g(k*y), (k, 1, n + 1)) == Sum(g(j*y), (j, 1, n)) + g(n*y + y) where n >= 0 integers n
refuted: Sum(g(k*n), (k, 1, n)) == Sum(g(n*n), (n, 1, n)) where n >= 1 integers n
proved: Sum(y/k, (k, 1, n)) <= y + y*log(n) where n >= 1; y > 0 integers n
proved: Product(y*k, (k, 1, n)) == y**n*factorial(n) where n >= 0; y > 0 integers n
proved: log(n) <= n**y/y where n >= 1; y > 0 integers n
proved: exp(x*y) <= 1 + x*y + 0.72*x**2*y**2 where x > 0; x*y <= 1
proved: exp(-ceiling(log(x)/y)*y) <= 1/x where x > 0; y > 0
refuted: f.cdf(x + y) <= f.cdf(x) where density(f, mean=0)
undecided: Limit(x/y, x, 0) == 0""".splitlines()
AWKWARD = ["x", "x'", "x''", "t", "_t", "t'", "u", "s", "k", "slot0", "_slot1", "v0", "v1", "root"]
AWKWARD += ["width", "leaf", "E", "pi", "oo", "x0", "", " ", "v0) (assert false", "1/0", "t 1", "é"]


def decide(claim, where, seconds=60):
    symbols = sorted(free_symbols(claim, *where), key=str)
    try:
        return Inquiry(claim, tuple(where), symbols, seconds).decide()
    except Undecided as reason:
        return "undecided", None, str(reason)


@pytest.mark.parametrize("line", BINDING)
def test_a_verdict_does_not_depend_on_names(line):
    expected, *text = claims["as_text"](line)
    question, rng = ask(*text), random.Random(line)
    statements = [question.claim, *question.where]
    sides = [limit.args[3] for limit in parts(sp.Tuple(*statements), sp.Limit)]
    symbols = [symbol for symbol in parts(sp.Tuple(*statements), sp.Symbol) if symbol not in sides]
    for kind in (sp.Symbol, sp.Symbol, sp.Symbol, sp.Dummy):
        names = rng.sample(AWKWARD, len(symbols)) if kind is sp.Symbol else "t" * len(symbols)
        new = {s: kind(name, **s.assumptions0) for s, name in zip(symbols, names, strict=True)}
        claim, *where = (replace(statement, new) for statement in statements)
        assert decide(claim, where)[0] == expected, new


def test_symbols_that_differ_only_in_their_assumptions_are_not_merged():
    first, second = sp.Symbol("x", real=True), sp.Symbol("x", positive=True)
    assert decide(sp.Ge(first, second, evaluate=False), [])[0] == "undecided"


def test_trusted_code_asks_sympy_for_no_numerical_value(monkeypatch):
    askers, evalf = set(), sp.Expr.evalf

    def watched(expr, *args, **options):
        frame = None if expr.is_Rational else sys._getframe()
        while frame and "fastrates.proof" not in frame.f_globals["__name__"]:
            frame = frame.f_back
        askers.add(frame and frame.f_globals["__name__"].split(".")[2])
        return evalf(expr, *args, **options)

    lines = [*BINDING, *claims["tables"]("textbook.txt")["faults"]]
    lines += ["proved: abs(pi - 22/7)**(1/2) < sin(pi/7) + floor(E**pi - pi) - max(pi, 19)"]
    monkeypatch.setattr(sp.Expr, "evalf", watched)
    sp.core.cache.clear_cache()
    for expected, *text in map(claims["as_text"], lines):
        question = ask(*text)
        assert decide(question.claim, question.where)[0] == expected
    assert "search" in askers
    assert not askers & {"core", "calculus", "witness", "inquiry"}


def test_the_core_imports_only_itself_sympy_mpmath_and_z3():
    allowed = {"sympy", "mpmath", "z3", *sys.stdlib_module_names} - {"threading", "ctypes"}
    for path in Path(core.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", None) or node.names[0].name
                assert name.startswith(core.__name__) or name.split(".")[0] in allowed, path


def test_a_solver_that_the_clock_cut_short_is_run_again(monkeypatch):
    """For a while z3 gets no CPU time at all, as on a very busy machine."""
    check, start = z3.Solver.check, time.monotonic()

    def starved(run):
        if time.monotonic() > start + 0.6:
            return check(run)
        time.sleep(max(0.3, start + 0.61 - time.monotonic()))
        return z3.unknown

    monkeypatch.setattr(z3.Solver, "check", starved)
    monkeypatch.setattr(solver, "_TACTICS", solver._TACTICS[:1])
    assert solver.Solver(seconds=0.5).impossible((translate(parse("x**2 + 1 < x")),))


def test_a_spent_budget_is_named():
    question = ask("cosh(x) <= exp(x**2/2)", [])
    assert "budget of 0.001 seconds of CPU time" in decide(question.claim, [], 0.001)[2]
