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


def test_a_step_in_text_keeps_its_order_and_its_source(shown):
    paper.proved("(1)", "", "n + 1 - 1 <= n^2", "n >= 1", integers="n")
    paper.refuted("(2)", "", "x^2 <= x", ["x > 0"], witness={"x": "3/2"}, erratum="e")
    assert shown[0]["claim"] == r"n + 1 - 1 \leq n^{2}"
    assert shown[0]["source"] == {"claim": "n + 1 - 1 <= n^2", "where": ["n >= 1"], "integers": "n"}
    assert r"$x = \frac{3}{2}$" in shown[1]["detail"]


def test_a_named_formula_is_written_out_in_the_source(shown):
    Steps("trade", names={"loss": x**2}).proved("(1)", "", "loss >= -gap", names={"gap": y**2})
    assert shown[0]["source"]["claim"] == "x**2 >= -y**2"


def test_a_failed_step_shows_its_verdict_first(monkeypatch):
    outputs = []
    monkeypatch.setattr(page, "publish", lambda data: outputs.append(data["text/markdown"]))
    with pytest.raises(StepFailed, match=r"\(1\) should be proved, but is refuted at x = 0"):
        paper.proved("(1)", "", "x^2 > 0", "x >= 0")
    (markdown,) = outputs
    assert all(part in markdown for part in ("x^{2} > 0", r"For $x \geq 0$", "False at $x = 0$"))


def test_a_step_in_sympy_has_a_source_too(shown):
    paper.refuted("(1)", "", x**2 <= x, [x > 0], witness={x: 3}, erratum="e")
    assert shown[0]["source"] == {
        "claim": "x**2 <= x",
        "where": ["x > 0"],
        "integers": "",
        "witness": {"x": "3"},
    }
