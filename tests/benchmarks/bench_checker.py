"""The checker beside plain SymPy, on the tables of claims in tests/proof.

claims.txt has steps of the two papers, inequalities and thin mutants of both. textbook.txt has
steps of standard regret proofs, with thinly false twins. The checker was developed against both.
blind.txt was written after its rules were fixed. Each claim is run once, in this process, with
SymPy's cache cleared. Plain SymPy gets the 24 sample claims: it simplifies the difference of the
two sides and asks for its sign under the hypotheses, for at most one second.
"""

import runpy
import signal
import statistics
import time
from contextlib import contextmanager
from pathlib import Path

import sympy as sp

from fastrates.proof import worker
from fastrates.proof.checker import SECONDS
from fastrates.proof.question import ask
from fastrates.proof.supervisor import GRACE, Job

TABLES = Path(__file__).parents[1] / "proof"
claims = runpy.run_path(str(TABLES / "claims.py"))


class Late(BaseException):
    pass


@contextmanager
def cpu_limit(seconds):
    def stop(*_):
        raise Late

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def plain_sympy(claim, where):
    try:
        with cpu_limit(1):
            gap = sp.simplify(claim.lhs - claim.rhs)
            answer = sp.ask(sp.Rel(gap, 0, claim.rel_op), sp.And(*where))
    except (Late, ValueError, TypeError):
        answer = None
    return {True: "proved", False: "refuted", None: "undecided"}[answer]


def checker(*arguments):
    question = ask(*arguments)
    try:
        with cpu_limit(SECONDS + GRACE):
            return worker.work(Job(question.claim, question.where, question.symbols, SECONDS))[0]
    except Late:
        return "undecided"


def run(decide, read, tables):
    """Return the expected verdict, the verdict and the CPU time of every claim with an answer."""
    results = []
    for line in (line for table in tables for line in table):
        expected, *arguments = read(line)
        if expected in ("proved", "refuted"):
            sp.core.cache.clear_cache()
            start = time.process_time()
            results.append((expected, decide(*arguments), time.process_time() - start))
    return results


def row(case, measured, unit, target="", detail=""):
    return {"case": case, "measured": measured, "unit": unit, "target": target, "detail": detail}


def share(case, results, target=""):
    right = [expected for expected, status, _ in results if expected == status]
    true = sum(expected == "proved" for expected, _, _ in results)
    detail = f"{len(right)} of {len(results)} claims; {right.count('proved')} of {true} true ones"
    return row(case, 100 * len(right) / len(results), "%", target, detail)


def measure():
    checker("exp(x) > x", [])  # loads z3
    typed, parse, text = claims["tables"]("claims.txt"), claims["parse"], claims["as_text"]
    samples = [typed.pop("samples")]
    del typed["traps"]
    groups = {
        "sample claims": run(checker, parse, samples),
        "other claims from the papers": run(checker, parse, typed.values()),
        "textbook steps": run(checker, text, claims["tables"]("textbook.txt").values()),
    }
    if (TABLES / "blind.txt").exists():
        groups["blind steps"] = run(checker, text, claims["tables"]("blind.txt").values())
    results = [result for group in groups.values() for result in group]
    wrong = sum(status not in (expected, "undecided") for expected, status, _ in results)
    times = [seconds for _, _, seconds in results]
    quick = 100 * sum(seconds < 0.2 for seconds in times) / len(times)
    return [
        share("plain SymPy: sample claims decided", run(plain_sympy, parse, samples)),
        *(share(f"check: {name} decided", group, ">= 90") for name, group in groups.items()),
        row("check: wrong verdicts", wrong, "claims", "<= 0", f"of {len(results)}"),
        row("check: median time", statistics.median(times), "s", "<= 0.1", f"{quick:.0f}% < 0.2 s"),
        row("check: worst time", max(times), "s", "<= 10"),
    ]
