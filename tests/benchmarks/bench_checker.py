"""The checker beside plain SymPy, on the claims in tests/proof/claims.txt.

The claims are steps of the two papers, textbook inequalities and thin mutants of both. The checker
was developed against all but the held-out ones. Each is run once, with SymPy's cache cleared.
Plain SymPy gets the 24 sample claims: it simplifies the difference of the two sides and asks for
its sign under the hypotheses, for at most one second.
"""

import runpy
import statistics
import time
from pathlib import Path

import sympy as sp

from fastrates import check
from fastrates.proof.deadline import OutOfTime, deadline

claims = runpy.run_path(str(Path(__file__).parents[1] / "proof" / "claims.py"))


def plain_sympy(claim, where):
    try:
        with deadline(1):
            gap = sp.simplify(claim.lhs - claim.rhs)
            answer = sp.ask(sp.Rel(gap, 0, claim.rel_op), sp.And(*where))
    except (OutOfTime, ValueError, TypeError):
        answer = None
    return {True: "proved", False: "refuted", None: "undecided"}[answer]


def checker(claim, where):
    return check(claim, where).status


def run(decide, *tables):
    """Return the expected verdict, the verdict and the CPU time of every claim with an answer."""
    results = []
    for line in (line for name in tables for line in claims["table"](name)):
        expected, claim, where = claims["parse"](line)
        if expected in ("proved", "refuted"):
            sp.core.cache.clear_cache()
            start = time.process_time()
            results.append((expected, decide(claim, where), time.process_time() - start))
    return results


def row(case, measured, unit, target="", detail=""):
    return {"case": case, "measured": measured, "unit": unit, "target": target, "detail": detail}


def share(case, results, target=""):
    right = sum(expected == status for expected, status, _ in results)
    return row(case, 100 * right / len(results), "%", target, f"{right} of {len(results)} claims")


def measure():
    checker(sp.exp(sp.Symbol("x")) > 0, [])  # loads z3
    samples = run(checker, "samples")
    held_out = run(checker, "held out")
    results = samples + held_out + run(checker, "powers", "calculus", "hard")
    assert all(status in (expected, "undecided") for expected, status, _ in results)
    times = [seconds for _, _, seconds in results]
    quick = 100 * sum(seconds < 0.2 for seconds in times) / len(times)
    return [
        share("check: sample claims decided", samples, ">= 85"),
        share("plain SymPy: sample claims decided", run(plain_sympy, "samples")),
        share("check: held-out claims decided", held_out, ">= 85"),
        share("check: all claims decided", results, ">= 85"),
        row("check: median time", statistics.median(times), "s", "<= 0.2", f"{quick:.0f}% < 0.2 s"),
        row("check: worst time", max(times), "s", "<= 10"),
    ]
