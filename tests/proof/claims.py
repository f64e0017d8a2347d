"""Read the tables in claims.txt."""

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


def table(name):
    """Return the lines of one table."""
    text = Path(__file__).with_suffix(".txt").read_text().split(f"[{name}]\n")[1].split("\n[")[0]
    return [line for line in text.splitlines() if line and not line.startswith("#")]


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
