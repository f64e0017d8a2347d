import pytest
import sympy as sp

from fastrates import Verdict, page
from fastrates.proof import Steps, steps, typeset
from fastrates.proof.steps import StepFailed

x, y = sp.symbols("x y", real=True)
paper = Steps("trade")


@pytest.fixture
def shown(monkeypatch):
    records = []

    def publish(data, **metadata):
        records.extend([metadata["fastrates"]["step"]] if metadata else [])

    monkeypatch.setattr(page, "publish", publish)
    return records


def test_a_proved_step_shows_its_claim_and_hypotheses(shown):
    paper.proved(["(1)", "(2)"], "Squares shrink.", x**2 <= x, [x > 0, x <= 1])
    (step,) = shown
    assert (step["items"], step["claim"]) == (["(1)", "(2)"], r"x^{2} \leq x")
    assert r"$0 < x \leq 1$" in step["detail"]


@pytest.mark.parametrize("claim", [x**2 <= x, True, sp.true, sp.Eq(x, x, evaluate=False)])
def test_a_false_or_empty_claim_stops_the_chapter(claim, shown):
    with pytest.raises(StepFailed):
        paper.proved("(1)", "", claim)
    assert not shown


def test_a_claim_that_collapsed_to_false_is_not_a_refutation():
    with pytest.raises(StepFailed, match="as text"):
        paper.refuted("(1)", "", sp.Integer(2) < 1, erratum="e")


def test_undecided_is_neither_proved_nor_refuted(monkeypatch):
    undecided = Verdict(status="undecided", witness=None, method="", claim=x > 0, where=())
    monkeypatch.setattr(steps, "check", lambda *_, **__: undecided)
    with pytest.raises(StepFailed):
        paper.proved("(1)", "", x > 0)
    with pytest.raises(StepFailed):
        paper.refuted("(1)", "", x > 0, erratum="e")


def test_a_given_witness_is_verified(shown):
    paper.refuted("(1)", "", x**2 <= x, [x > 0], witness={x: 3}, erratum="e")
    assert "$x = 3$" in shown[0]["detail"]
    for useless in (1, -1):
        with pytest.raises(StepFailed):
            paper.refuted("(1)", "", x**2 <= x, [x > 0], witness={x: useless}, erratum="e")


@pytest.mark.parametrize(
    ("limits", "passes", "fails"),
    [
        ({"close_to": 2, "atol": 0.1}, [1.95, 2.05], [2, 2.15]),
        ({"close_to": -100, "rtol": 0.01}, -100.9, -101.1),
        ({"at_least": 1, "at_most": 2}, [1, 2], 2.1),
        ({"at_least": 1, "at_most": 2}, 1.5, 0.9),
    ],
)
def test_tolerances_bite(limits, passes, fails):
    paper.tested("(1)", "", passes, **limits)
    with pytest.raises(StepFailed):
        paper.tested("(1)", "", fails, **limits)


@pytest.mark.parametrize(
    ("measured", "limits"), [(1, {}), ([], {"at_most": 1}), (float("nan"), {"at_most": 1})]
)
def test_a_test_that_cannot_fail_is_refused(measured, limits):
    with pytest.raises(ValueError, match="measured"):
        paper.tested("(1)", "", measured, **limits)


def test_no_hypothesis_is_lost_in_a_chain():
    text = typeset.hypotheses([x > 0, x < y, x < 2, y >= 1, sp.Ne(y, 3)])
    assert text == r"$0 < x < y$, $x < 2$, $y \geq 1$, $y \neq 3$"
