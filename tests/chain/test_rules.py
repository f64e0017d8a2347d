"""Seeded terms with clashing names, evaluated exactly: no rule makes a false fact."""

import random
from contextlib import suppress

import pytest
import sympy as sp
from finite_models import GRID, any_function, any_law, holds, value

from fastrates.proof import Proof, StepFailed
from fastrates.proof.chain import rules
from fastrates.proof.chain.binding import key, substitute
from fastrates.proof.chain.expansion import pieces
from fastrates.proof.chain.reading import Language
from fastrates.proof.chain.terms import Function

NAMES = ["x", "x'", "y", "outcome"]
LANGUAGE = Language({"i", "n"}, {"X", "Y"})


def any_text(rng, depth):
    if not depth:
        return rng.choice([*NAMES, "X", "Y", "i", "2", "1/2"])
    a, b, x = any_text(rng, depth - 1), any_text(rng, rng.randrange(depth)), rng.choice(NAMES[:3])
    return rng.choice(
        [
            *[f"({a} + {b})", f"({a} - {b})", f"{a}*{b}", f"({a})/({b})", f"({a})**2"],
            *[f"f({a})", f"abs({a})", f"indicator({a} < {b})", f"Expect({a})"],
            *[f"Mean({a}, {x}, mu)", f"Sum({a}, (i, 1, n))", f"Sup({a}, {x})"],
        ]
    )


def any_term(rng, depth=3):
    return LANGUAGE.term(any_text(rng, depth))


def any_model(rng):
    numbers = {name: rng.choice(GRID) for name in [*NAMES, "a"]}
    functions = {name: any_function(rng.random()) for name in "fXY"}
    laws = {"mu": any_law(rng), "chance": any_law(rng, 3)}
    chosen = {"i": rng.randint(0, 2), "n": rng.randint(0, 3), "outcome": laws["chance"][0][0]}
    return numbers | functions | laws | chosen


@pytest.mark.parametrize("seed", range(3))
def test_substitution_captures_nothing(seed):
    rng = random.Random(seed)
    for _ in range(100):
        term, put, model = any_term(rng), any_term(rng, 2), any_model(rng)
        x, f = LANGUAGE.symbol(rng.choice(NAMES)), LANGUAGE.symbol("f")
        changed = model | {x.name: value(put, model)}
        assert value(substitute(term, {x: put}), model) == value(term, changed)
        changed = model | {
            "f": lambda u, x=x, put=put, model=model: value(put, model | {x.name: u})
        }
        assert value(substitute(term, {f: Function((x,), put)}), model) == value(term, changed)


def test_terms_with_one_key_have_one_value():
    rng, seen, matches = random.Random(0), {}, 0
    models = [any_model(rng) for _ in range(3)]
    for term in (any_term(rng, rng.randint(1, 2)) for _ in range(2500)):
        twin = seen.setdefault(key(term), term)
        matches += twin != term
        assert twin == term or all(value(twin, model) == value(term, model) for model in models)
    assert matches > 100


@pytest.mark.parametrize("operator", ["Expect({})", "Mean({}, x, mu)", "Sum({}, (i, 1, n))"])
def test_the_operator_rules_make_true_facts(operator):
    rng = random.Random(operator)
    for _ in range(50):
        term, other = LANGUAGE.term(operator.format(any_text(rng, 2))), any_term(rng, 1)
        x, statement = LANGUAGE.symbol("x"), sp.Le(term, other, evaluate=False)
        facts = [
            rules.monotone(term, other),
            rules.congruent(term, other),
            rules.linear(term, pieces(term, multiply_out=True)),
            rules.equals(statement, x, other, any_term(rng, 0)),
        ]
        for model in (any_model(rng), any_model(rng)):
            assert not [fact for fact in facts if not value(fact.formula, model)]


def test_the_rules_of_suprema_make_true_facts():
    rng = random.Random(0)
    for _ in range(50):
        term, point = LANGUAGE.term(f"Sup({any_text(rng, 2)}, x, x >= 0)"), LANGUAGE.term("a")
        facts = [rules.upper_bound(term, point), rules.least_bound(term, LANGUAGE.term("y"), point)]
        assert all(value(fact.formula, any_model(rng)) for fact in facts)


@pytest.mark.parametrize("seed", range(3))
def test_random_derivations_stay_true(seed):
    """Try steps at random, most of them invalid, and evaluate each fact that comes out."""
    rng, proof = random.Random(seed), Proof(integers="i n")
    proof.random("X Y")
    sides = ["X", "Y", "X*Y", "X**2", "a", "a*X", "0", "1", "abs(X)", "indicator(X > a)", "f(i)"]
    sides += ["Expect(X)", "Expect(Y)", "Prob(X > a)", "Sum(f(i), (i, 1, n))", "Expect(X)**2"]

    def claim():
        return f"{rng.choice(sides)} <= {rng.choice(sides)} + {rng.choice(sides)}"

    means = proof.assume("means", "finite(Expect(X)) and finite(Expect(Y))")
    facts = [proof.assume("one", claim()), proof.suppose(claim()), proof.suppose("X > a")]
    moves = [
        lambda: proof.have(claim(), using=[means, *rng.sample(facts, 2)]),
        lambda: proof.have(f"{claim()} implies {claim()}", using=rng.sample(facts, 1)),
        lambda: proof.expect(rng.choice(facts)),
        lambda: proof.sum(rng.choice(facts), ("i", 1, "n")),
        lambda: proof.at(rng.choice(facts), a=rng.choice(["X", "Y", "1"])),
    ]
    for _ in range(60):
        with suppress(StepFailed, ValueError):
            facts.append(rng.choice(moves)())
    tested = 0
    for model in (any_model(rng) for _ in range(60)):
        for premises_hold, formula_holds in (holds(fact, model) for fact in facts[3:]):
            assert formula_holds or not premises_hold
            tested += premises_hold
    assert tested > 50
