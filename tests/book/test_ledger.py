import json

import pytest

import execution
import ledger_pages
from composition import compose_prose
from ledger import MACHINE, PAPERS, Ledger, Step, equations, steps_of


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


@pytest.mark.parametrize(("paper", "proved"), [("trade", 22), ("control", 40)])
def test_most_equations_are_checked(stored, paper, proved):
    kinds = [stored.kinds(paper, item) for item in equations(paper)]
    assert sum("proved" in kind for kind in kinds) >= proved
    assert sum(not kind & {*MACHINE, "definition"} for kind in kinds) <= 10


def test_a_theorem_inherits_the_weak_links_under_its_lemma():
    ledger = Ledger([step("Theorem 2", "proved", "a"), step("(25)", "cited", "b")])
    # Theorem 2 rests on ten equations and on Lemma 1, which rests on twelve.
    assert ledger.mix("trade", "Theorem 2") == {"proved": 1, "cited": 1, "not covered": 22}
    box = ":::{admonition} T\n:class: result\n:name: trade-theorem-2\nText.\n:::"
    assert "{evidence}`1 cited`" in compose_prose(box, ledger, html=True)


def test_an_item_with_no_step_shows_as_such():
    table = ledger_pages.tables(Ledger([step("(1)", "tested", "a")]), "trade")
    assert "| (1) | [{evidence}`tested`](#a) |" in table
    assert "| (2) | {evidence}`not covered` |" in table


def test_the_json_links_each_step_to_its_cell():
    (record,) = json.loads(Ledger([step("(11)", "refuted", "a")]).to_json())
    assert (record["item"], record["page"]) == ("(11)", "book/trade/a.html#a")


def test_a_misspelt_item_stops_the_build():
    with pytest.raises(ValueError, match="Lemma 9"):
        Ledger([step("Lemma 9", "argued", "a")])
