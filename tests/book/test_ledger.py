import json
from dataclasses import replace

import pytest

import execution
import ledger_pages
from composition import compose_prose
from fastrates.proof.chain import results
from ledger import PAPERS, Ledger, Step, equations, steps_of, theorems


def step(item, evidence, anchor):
    return Step("trade", [item], evidence, "Says.", "", "", "", "book/trade/a", anchor)


@pytest.fixture(scope="module")
def stored():
    """The ledger of the stored outputs, which nbval compares with fresh ones."""
    return Ledger(
        step
        for path in execution.chapters()
        for _, step in steps_of(path.stem, execution.read(path))
    )


def test_the_papers_number_33_and_88_equations():
    assert [len(set(equations(paper))) for paper in PAPERS] == [33, 88]


@pytest.mark.parametrize("paper", PAPERS)
def test_every_item_is_covered(stored, paper):
    assert not [item for item in stored.items(paper) if not stored.on(paper, item)]


def test_the_main_results_are_derived_end_to_end(stored):
    results = [(paper, item) for paper in PAPERS for item in theorems(paper)]
    derived = {result for result in results if stored.is_derived(*result)}
    main = {("trade", "Lemma 1"), ("trade", "Theorem 2"), ("trade", "Theorem 3")}
    main |= {("control", f"Theorem {number}") for number in range(1, 5)}
    assert len(results) == 21 and len(derived) >= 16 and main <= derived
    assert all(stored.derivations(*result) for result in results)


def test_each_stored_result_is_derived_by_a_chapter(stored):
    derived = {s.name: s.chain["result"] for s in stored.steps if s.evidence == "derived"}
    files = {name: results.path_of(name).read_text(encoding="utf-8") for name in results.names()}
    assert files == derived


def chained(item, evidence, anchor, *rests_on, **chain):
    rests_on = [pair.split(": ") for pair in rests_on]
    return replace(step(item, evidence, anchor), chain={"rests_on": rests_on, **chain})


@pytest.fixture
def theorem():
    below = ["argued: a leap", "assumption: small", "textbook: layer cake", "step: trade (3)"]
    return Ledger(
        [
            chained("Assumption 1", "definition", "a", premise="small"),
            chained("(3)", "proved", "b", "assumption: small"),
            chained("(4)", "argued", "c", "argued: a leap", gap="a leap"),
            chained("Theorem 2", "derived", "d", "definition: definition of R", *below),
        ]
    )


def test_a_conclusion_lists_what_it_rests_on(theorem):
    *others, record = json.loads(theorem.to_json())
    assert not any("rests_on" in other for other in others)
    assert [list(entry.values()) for entry in record["rests_on"]] == [
        ["assumption", "definition of R", "book/trade/a.html#d"],
        ["argued", "a leap", "book/trade/a.html#c"],
        ["assumption", "small", "book/trade/a.html#a"],
        ["textbook", "layer cake", "book/reference/rules.html#textbook-layer-cake"],
    ]


def test_a_gap_keeps_a_result_from_counting_as_derived(theorem):
    assert not theorem.is_derived("trade", "Theorem 2")
    assert theorem.is_fact("trade", "(3)") and not theorem.is_fact("trade", "(4)")
    box = ":::{admonition} T\n:class: result\n:name: trade-theorem-2\nText.\n:::"
    page = compose_prose(box, theorem, html=True)
    assert "partly argued" in page and "**Gaps:** [a leap](#c)" in page
    assert page.count("<rect") == 4 and page.count("<path") == 3


def test_a_stale_stored_result_stops_the_build():
    lemma = chained("Lemma 1", "derived", "a", part="(i)", result="something else")
    user = chained("Theorem 2", "derived", "b", "result: trade Lemma 1 (i)", result="")
    with pytest.raises(ValueError, match="stored trade Lemma 1"):
        Ledger([lemma, user]).require_stored_results()


def test_a_faulty_deduction_is_told_from_a_false_statement():
    faulty = replace(step("(8)", "refuted", "a"), fault="deduction", erratum="Add a term.")
    ledger = Ledger([faulty])
    assert "`deduction refuted`](#a) [erratum](#erratum-a)" in ledger_pages.tables(ledger, "trade")
    assert "**(8).** Add a term." in ledger_pages.errata(ledger, "trade")
    assert json.loads(ledger.to_json())[0]["fault"] == "deduction"


def test_an_item_with_no_step_shows_as_such():
    table = ledger_pages.tables(Ledger([step("(1)", "tested", "a")]), "trade")
    assert "[**(1)**]{#row-trade-1} | [{evidence}`tested`](#a) |" in table
    assert "{#row-trade-2} | {evidence}`not covered` |" in table


def test_the_json_links_each_step_to_its_cell():
    (record,) = json.loads(Ledger([step("(11)", "refuted", "a")]).to_json())
    assert (record["item"], record["page"]) == ("(11)", "book/trade/a.html#a")


def test_a_misspelt_item_stops_the_build():
    with pytest.raises(ValueError, match="Lemma 9"):
        Ledger([step("Lemma 9", "argued", "a")])
