"""Read the tables of claims: claims.txt is typed in SymPy, and the other files as text."""

import re
from pathlib import Path

import sympy as sp

from fastrates.proof.densities import density

NAMES = {
    **{name: sp.Symbol(name, real=True) for name in "abcdeghklmnpqrstuvwxyzKLMT"},
    **{name: sp.Symbol(name, integer=True) for name in "ijN"},
    "G": sp.Function("G"),
    "f": density("xi"),
    "f2": density("zeta"),
}


def tables(file):
    """Return the lines of each table in a file."""
    _, *pieces = re.split(r"^\[(.+)\]$", Path(__file__).with_name(file).read_text(), flags=re.M)
    return {
        name: [line for line in text.splitlines() if line and not line.startswith("#")]
        for name, text in zip(pieces[::2], pieces[1::2], strict=True)
    }


def table(name):
    return tables("claims.txt")[name]


def parse(line):
    """Return the expected verdict, the claim and its hypotheses."""
    verdict, claim, *where = re.split(r": | \| |; ", line)
    return verdict, relation(claim), [relation(hypothesis) for hypothesis in where]


def relation(text):
    if text.startswith(("Or(", "Implies(")):
        return sp.sympify(text, NAMES)
    signs = "(==|!=|<=|>=|<|>)"
    left, sign, right = re.split(f" {signs} " if " " in text else signs, text)
    return sp.Rel(sp.sympify(left, NAMES), sp.sympify(right, NAMES), sign, evaluate=False)


def as_text(line):
    """Split "verdict: claim where hypothesis; hypothesis integers n k" into its four parts."""
    verdict, rest = line.split(": ", 1)
    rest, _, integers = rest.partition(" integers ")
    claim, _, where = rest.partition(" where ")
    return verdict, claim, [h.strip() for h in where.split(";") if h.strip()], integers
