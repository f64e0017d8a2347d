"""What the page's worker runs: a claim in, a verdict to display out, both as JSON."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fastrates.proof import checker, typeset


def answer(request: str, seconds: float) -> str:
    """Decide the claim. A step's own witness is tried first, as in the chapter."""
    checker.SECONDS = seconds
    try:
        verdict = _verdict(json.loads(request))
    except (ValueError, TypeError) as mistake:
        return json.dumps({"status": "mistake", "method": str(mistake)})
    return json.dumps(
        {
            "status": verdict.status,
            "claim": typeset.verdict_tex(verdict),
            "values": typeset.values_text(verdict),
            "method": verdict.method,
        }
    )


def _verdict(source: dict[str, Any]) -> checker.Verdict:
    claim, where, integers = source["claim"], source["where"], source["integers"]
    if witness := source.get("witness"):
        # After an edit, the claim may have a symbol that the witness lacks.
        with suppress(ValueError):
            if (verdict := checker.refutation(claim, where, witness, integers)) is not None:
                return verdict
    if not source.get("vacuous"):
        return checker.check(claim, where, integers)
    # A link of a chain needs no point of its hypotheses, until a reader changes them.
    verdict = checker.follows(claim, where, integers)
    if verdict and source.get("edited") and not (point := checker.check("0 < 1", where, integers)):
        return replace(verdict, method=f"{verdict.method}; but {point.method}")
    return verdict
