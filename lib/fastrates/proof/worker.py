"""Run one inquiry."""

from typing import Any

from sympy.polys.polyerrors import BasePolynomialError

from fastrates.proof.core.language import bare
from fastrates.proof.core.points import Undecided
from fastrates.proof.inquiry import Inquiry, Outcome
from fastrates.proof.question import Question

_BEYOND = (ArithmeticError, ValueError, TypeError, NotImplementedError, RecursionError)


def answer(question: Question, seconds: float, vacuous: bool = False, point: Any = None) -> Outcome:
    """Decide the question, or verify that the point refutes it."""
    try:
        inquiry = Inquiry(question.claim, question.where, question.symbols, seconds)
        if point is None:
            return inquiry.decide(vacuous=vacuous)
        return inquiry.verify({bare(symbol): point[symbol] for symbol in question.symbols})
    except Undecided as reason:
        return "undecided", None, str(reason)
    except (*_BEYOND, BasePolynomialError):
        return "undecided", None, "the claim is beyond what SymPy can manipulate"
