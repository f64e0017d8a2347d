"""The steps of a chapter: each is checked, displayed, and left in the output for the ledger."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from fastrates import page
from fastrates.inputs import finite
from fastrates.proof import typeset
from fastrates.proof.checker import Verdict, check, refutation
from fastrates.proof.source import as_text
from fastrates.proof.text import Integers, Names, write

Items = str | Sequence[str]


class StepFailed(AssertionError):
    """A step did not come out as its chapter says."""


class Steps:
    """Record evidence for the items of one paper.

    Every method takes the `item` (or a list of items) that the step supports, spelt as in the
    paper, and one sentence of Markdown. It displays the step, or raises if the evidence is not what
    its name says. An `erratum` gives the corrected statement, and says whether the result survives.

    Parameters
    ----------
    paper
        The name under which the ledger files the steps.
    names
        SymPy expressions, or functions that return them, for every claim to use by name. A step's
        own `names` add to these.

    Examples
    --------
    >>> from fastrates.proof import Steps
    >>> Steps("trade").proved("(17)", "Split the square.", "(a + b)^2 <= 2*(a^2 + b^2)")
    proved (17): Split the square.
    """

    def __init__(self, paper: str, names: Names | None = None) -> None:
        self.paper, self.names = paper, dict(names or {})

    def proved(
        self,
        item: Items,
        says: str,
        claim: str | sp.Basic,
        where: Any = (),
        *,
        integers: Integers = (),
        names: Names | None = None,
        erratum: str = "",
    ) -> None:
        """Require that `check` proves `claim` for all values that satisfy `where`."""
        _require_content(item, claim)
        verdict = check(claim, where, integers, names={**self.names, **(names or {})})
        self._decided(item, says, "proved", verdict, erratum)

    def refuted(
        self,
        item: Items,
        says: str,
        claim: str | sp.Basic,
        where: Any = (),
        *,
        integers: Integers = (),
        names: Names | None = None,
        erratum: str,
        witness: Mapping[Any, Any] | None = None,
        fault: Literal["statement", "deduction"] = "statement",
    ) -> None:
        """Require that `claim` is false at `witness`, or at a point that `check` finds.

        The `fault` is in the "statement" if the item is false as printed, and in the "deduction"
        if the item is true and `claim` is a step that the paper takes to or from it.
        """
        if fault not in ("statement", "deduction"):
            raise ValueError(f'fault must be "statement" or "deduction", not {fault!r}')
        _require_content(item, claim)
        names = {**self.names, **(names or {})}
        verdict = (
            check(claim, where, integers, names=names)
            if witness is None
            else refutation(claim, where, witness, integers, names=names)
        )
        if verdict is None:
            raise StepFailed(f"{item}: {witness} does not refute {claim}")
        self._decided(item, says, "refuted", verdict, erratum, witness is not None, fault=fault)

    def tested(
        self,
        item: Items,
        says: str,
        measured: ArrayLike,
        *,
        close_to: ArrayLike | None = None,
        atol: float = 0,
        rtol: float = 0,
        at_most: ArrayLike | None = None,
        at_least: ArrayLike | None = None,
        erratum: str = "",
    ) -> None:
        """Require that every `measured` value is within a tolerance of `close_to`, or in bounds."""
        values = finite("measured", measured)
        tests = []
        if close_to is not None:
            target = finite("close_to", close_to)
            slack = " plus ".join(
                text for text, used in [(f"{atol:g}", atol), (_relative(rtol), rtol)] if used
            )
            holds = np.abs(values - target) <= atol + rtol * np.abs(target)
            tests.append((f"within {slack} of" if slack else "equal to", target, holds))
        if at_least is not None:
            tests.append(("at least", floor := finite("at_least", at_least), values >= floor))
        if at_most is not None:
            tests.append(("at most", ceiling := finite("at_most", at_most), values <= ceiling))
        if not tests or not all(holds.size for _, _, holds in tests):
            raise ValueError("tested needs measured values, and close_to, at_most or at_least")
        for words, target, holds in tests:
            if not holds.all():
                if page.excused(f"{says} It must be {words} {_summary(target, 0)}.", values):
                    return
                raise StepFailed(f"{item}: {says} Measured {values}, not {words} {target}")
        # Round-off differs between machines, so digits far below the tolerance are not shown.
        noise = 1e-11 if close_to is None else atol / 1000
        required = " and ".join(f"{words} {_summary(target, 0)}" for words, target, _ in tests)
        detail = f"Measured {_summary(values, max(noise, min(atol, 1e-9)))}; required {required}."
        self._show(item, says, "tested", erratum, detail=detail)

    def cited(self, item: Items, says: str, *, erratum: str = "") -> None:
        """Mark a step that rests on a textbook theorem."""
        self._show(item, says, "cited", erratum)

    def argued(self, item: Items, says: str, *, erratum: str = "") -> None:
        """Mark a step that rests on prose alone."""
        self._show(item, says, "argued", erratum)

    def definition(self, item: Items, says: str, *, erratum: str = "") -> None:
        """Mark an item that has nothing to check."""
        self._show(item, says, "definition", erratum)

    def _decided(
        self,
        item: Items,
        says: str,
        wanted: str,
        verdict: Verdict,
        erratum: str,
        with_witness: bool = False,
        **extra: Any,
    ) -> None:
        if verdict.status != wanted:
            raise failure(f"{_label(item)} should be {wanted}", verdict)
        if isinstance(verdict.claim, sp.Rel) and verdict.claim.lhs == verdict.claim.rhs:
            raise StepFailed(f"{item}: both sides are the same expression, so nothing is checked")
        claim, detail = typeset.verdict_tex(verdict), typeset.evidence_text(verdict)
        source = _source(verdict, with_witness)
        self._show(item, says, wanted, erratum, claim, detail, source=source, **extra)

    def _show(
        self,
        item: Items,
        says: str,
        evidence: str,
        erratum: str,
        claim: str = "",
        detail: str = "",
        **extra: Any,
    ) -> None:
        items = [item] if isinstance(item, str) else list(item)
        record = {"paper": self.paper, "items": items, "evidence": evidence, "says": says}
        record |= {"claim": claim, "detail": detail, "erratum": erratum}
        publish(record | {name: value for name, value in extra.items() if value})


def publish(record: dict[str, Any]) -> None:
    """Display a step, and leave its record in the output."""
    evidence, label, says = record["evidence"], _label(record["items"]), record["says"]
    blocks = [
        f"**{evidence}** · {label} · {says}",
        record["claim"] and f"$$\n{record['claim']}\n$$",
        record["detail"],
        record["erratum"] and f"**Erratum.** {record['erratum']}",
    ]
    page.publish(
        {
            "text/markdown": "\n\n".join(filter(None, blocks)),
            "text/plain": f"{evidence} {label}: {says}",
        },
        fastrates={"step": record},
    )


def failure(expected: str, verdict: Verdict) -> StepFailed:
    """Display the verdict that a step did not expect, and return the error to raise."""
    page.publish({"text/markdown": f"{expected}.\n\n{typeset.verdict_markdown(verdict)}"})
    where = "; ".join(map(write, verdict.where)) or "no hypotheses"
    return StepFailed(
        f"{expected}, but is {verdict!r}\n  claim: {write(verdict.claim)}\n  where: {where}"
    )


def _source(verdict: Verdict, with_witness: bool) -> dict[str, Any]:
    """Return the step as text for a reader to edit: the author's own, if it stands alone."""
    witness = verdict.witness if with_witness else None
    claim, *where = typeset.shown(verdict)
    return as_text(claim, where, witness) | (verdict.source or {})


def _label(item: Items) -> str:
    return item if isinstance(item, str) else ", ".join(item)


def _require_content(item: Items, claim: str | sp.Basic) -> None:
    if isinstance(claim, bool | sp.logic.boolalg.BooleanAtom):
        raise StepFailed(f"{item}: the claim is already {claim}; write it as text")


def _relative(rtol: float) -> str:
    return f"{100 * rtol:g}%" if rtol >= 1e-3 else f"a relative {rtol:g}"


def _summary(values: np.ndarray, noise: float) -> str:
    shown = np.where(np.abs(values) <= noise, 0.0, values).ravel()
    if len(shown) <= 6:
        return ", ".join(f"{value:.3g}" for value in shown)
    return f"{len(shown)} values from {shown.min():.3g} to {shown.max():.3g}"
