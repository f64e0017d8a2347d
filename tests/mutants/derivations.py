"""Drop each assumption of each derived result, and strengthen each conclusion. Both must fail.

A chapter runs once. Its proof cells then run again for each assumption, with that one replaced by
"true". A strengthened conclusion is tried from the very facts that gave the real one. The checker
remembers its answers, so only the steps that a mutant changes are decided again.
"""

import os
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[2] / "book" / "_ext"))
import execution

os.environ.update(execution.kernel_environment(), MPLBACKEND="agg")

import sympy as sp  # noqa: E402

from fastrates import page  # noqa: E402
from fastrates.proof import Proof, StepFailed, checker  # noqa: E402
from fastrates.proof.chain import results  # noqa: E402
from fastrates.proof.chain.reading import surely, written  # noqa: E402
from fastrates.proof.chain.report import Report  # noqa: E402
from fastrates.proof.chain.tactics import Tactics  # noqa: E402
from fastrates.proof.chain.terms import ForAll  # noqa: E402
from fastrates.proof.verbatim import build  # noqa: E402

NUDGE = sp.Rational(1, 100)


def strengthened(formula):
    """Yield the formula with one asserted comparison tightened by a little."""
    if isinstance(formula, sp.Eq | sp.Le | sp.Lt | sp.Ge | sp.Gt):
        left, right = formula.args
        shift = NUDGE if ">" in formula.rel_op else -NUDGE
        moved = build(sp.Mul, shift, build(sp.Add, build(sp.Abs, right), NUDGE))
        yield build(formula.func, left, build(sp.Add, right, moved))
    elif isinstance(formula, ForAll | sp.Implies):
        yield from (build(formula.func, formula.args[0], s) for s in strengthened(formula.args[1]))
    elif isinstance(formula, sp.And):
        yield from (stronger for part in formula.args for stronger in strengthened(part))


def first_run(sources, namespace):
    """Run the cells. Return each conclusion with its tactics and the facts that gave it."""
    reasons, conclusions = {}, []
    prove, conclusion = Tactics.prove, Report.conclusion

    def noting_prove(tactics, goal, facts):
        reasons[(fact := prove(tactics, goal, facts)).formula] = reasons.get(goal, facts)
        return fact

    def noting_conclusion(report, item, part, says, fact, erratum):
        name = f"{item if isinstance(item, str) else item[0]} {part}".strip()
        conclusions.append((name, fact, report.tactics, reasons.get(fact.formula, [fact])))
        return conclusion(report, item, part, says, fact, erratum)

    with (
        patch.object(Tactics, "prove", noting_prove),
        patch.object(Report, "conclusion", noting_conclusion),
    ):
        for source in sources:
            exec(source, namespace)
    return conclusions


def fails_without(dropped, sources, namespace):
    premise, assume = Proof._premise, Proof.assume

    def emptied(proof, name, claim, **options):
        stated = ("assumption", name, surely(proof._language.formula(claim)))
        return assume(proof, name, sp.true if stated == dropped else claim, **options)

    def weakened(proof, kind, name, formula):
        return premise(proof, kind, name, sp.true if (kind, name, formula) == dropped else formula)

    with patch.multiple(Proof, _premise=weakened, assume=emptied), patch.dict(results.DERIVED):
        try:
            for source in sources:
                exec(source, namespace)
        except (StepFailed, ValueError):
            return True
    return False


def mutate(path):
    """Yield whether each mutant of a chapter was caught, and what it was."""
    os.chdir(path.parent)
    sources = [cell.source for cell in execution.code_cells(execution.read(path))]
    if not any(".conclude(" in source for source in sources):
        return
    namespace = {"__name__": "__main__", "print": lambda *_, **__: None}
    with patch.object(Report, "gap", autospec=True, side_effect=Report.gap) as gaps:
        conclusions = first_run(sources, namespace)
    argued_from = {premise for call in gaps.call_args_list for premise in call.args[-1].premises}
    proofs = "|".join(name for name, value in namespace.items() if isinstance(value, Proof))
    # An example fails when an assumption goes, as it gives a value to a symbol that has gone too.
    chain = [s for s in sources if re.search(rf"\b({proofs})\b", s) and ".example(" not in s]
    if fails_without(None, chain, dict(namespace)):
        sys.exit(f"the proof cells of {path.name} fail with no mutant in place")
    premises = (p for _, fact, _, _ in conclusions for p in sorted(fact.premises, key=str))
    for premise in dict.fromkeys(p for p in premises if p.kind == "assumption"):
        caught = fails_without(premise, chain, dict(namespace))
        if not caught and premise in argued_from:
            print(f"{path.stem}: only a gap uses {premise.name}, so no machine can miss it")
        else:
            yield caught, f"without {premise.name}"
    for name, fact, tactics, reasons in conclusions:
        for stronger in strengthened(fact.formula):
            try:
                tactics.prove(stronger, reasons)
            except StepFailed:
                yield True, name
            else:
                yield False, f"{name}, as {written(stronger)}"


def main():
    follows = cache(checker.follows)
    checker.follows = lambda claim, where: follows(claim, tuple(where))
    page.publish = lambda *_, **__: None
    totals = Counter()
    for path in execution.chapters():
        if sys.argv[1:] and path.stem not in sys.argv[1:]:
            continue
        for caught, mutant in mutate(path):
            totals[caught] += 1
            if not caught:
                print(f"{path.stem}: SURVIVED {mutant}", flush=True)
    print(f"{totals[True]} of {totals.total()} mutants of the derivations were caught")
    sys.exit(1 if totals[False] else 0)


if __name__ == "__main__":
    main()
