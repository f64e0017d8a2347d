"""Each stated rule and textbook fact is true of seeded models, and its conclusion can fail."""

import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy as sp
from finite_models import GRID, Law, any_function, any_law, samples, value

from fastrates.proof.chain import rules, terms
from fastrates.proof.chain.matching import opened

HALF = Fraction(1, 2)
TRIALS = 40


def stepped(rng):
    steps = any_function(rng.random())
    return lambda x: steps((x * 2) // 1)


def unit_vectors(rng):
    plane = product([Fraction(n, 5) for n in range(-5, 6)], repeat=2)
    return {"d": 2, "all v": [v for v in plane if 0.8 < v[0] ** 2 + v[1] ** 2 <= 1]}


def converging(rng):
    limit, size = rng.choice(GRID), rng.choice(GRID)
    return {"f": lambda n: limit + size * HALF**n, "limit": limit, "size": abs(size)}


def centred(rng):
    law, f = any_law(rng), any_function(rng.random())
    return drawing(law) | {"f": lambda w: f(w) - law.mean(f), "p": rng.choice([1, 1.5, 2])}


def drawing(law):
    return {"nu": law, "chance": samples(law, 3)}


def likelihoods(rng):
    nu, weight = any_law(rng), Fraction(rng.randint(1, 9), 10)
    mu = Law(zip((x for x, _ in nu), (weight, 1 - weight), strict=True))
    ratio = {x: above / below for (x, above), (_, below) in zip(mu, nu, strict=True)}
    f = any_function(rng.random(), [0, 1])
    return {"mu": mu, "nu": nu, "r": lambda w: ratio.get(w, 1), "f": f}


def distance_apart(rng):
    model = likelihoods(rng)
    masses = zip(model["mu"], model["nu"], strict=True)
    distance = sum(max(above - below, 0) for (_, above), (_, below) in masses)
    best_test = {"f": lambda s: int(model["r"](s[0]) > 1), "all s": [(x,) for x in GRID]}
    return model | best_test | {"c": 1, "e": distance}


def three_coins(rng):
    """The loss is any function, and g is the least that it adds up to over a pair."""
    corners = list(product([0, 1], repeat=3))
    loss, coin = any_function(rng.random(), [1, 2]), any_function(rng.random(), [1, 2, 3])

    def flipped(s, j):
        return tuple(1 - side if i == j else side for i, side in enumerate(s, 1))

    def least(x):
        return min(loss(s, x) + loss(flipped(s, coin(x)), x) for s in corners)

    ranges = {"all s": corners, "all t": corners, "all j": [1, 2, 3]}
    return ranges | {"f": loss, "J": coin, "g": least, "c": 2}


def conditioned(rng):
    law = any_law(rng)
    own = {
        "U": lambda o: o[0] + o[1],
        "V": lambda o: o[2],
        "f": any_function(rng.random(), GRID[4:]),
    }
    return drawing(law) | own


def in_the_ball(rng):
    rows = [(Fraction(3, 5), Fraction(-4, 5)), (1, 0), (0, HALF)]
    row = any_function(rng.random(), rows)
    return unit_vectors(rng) | {"f": lambda w, j: row(w)[j - 1], "s": rng.choice([HALF / 4, HALF])}


def with_cluster(rng):
    """The grid is finite, so a constant sequence stands for each that has a cluster point."""
    points = {"all s": [(x,) * 3 for x in GRID], "all n": [1], "cluster": lambda s: s[0]}
    return points | {"d": lambda a, b: abs(a - b), "index": lambda *_: 1, "c": 8, "alpha": 1}


def two_states(rng):
    """Two states and two actions. A policy is its pair of actions, and values are solved for."""
    reward, move = any_function(rng.random()), any_function(rng.random(), [0, 1])
    law, policies = any_law(rng), list(product([0, 1], repeat=2))

    def worth(policy):
        moves = [
            [law.mean(lambda w, z=z, y=y: move(z, w) == y) for y in (0, 1)]
            for z in enumerate(policy)
        ]
        rewards = [law.mean(lambda w, z=z: reward(z, w)) for z in enumerate(policy)]
        return np.linalg.solve(np.eye(2) - np.array(moves, float) / 2, np.array(rewards, float))

    values = {policy: worth(policy) for policy in policies}
    best = [0, 0]
    for _ in range(50):
        best = [
            max(
                law.mean(lambda w, z=(x, a), v=best: reward(z, w) + v[move(z, w)] / 2)
                for a in (0, 1)
            )
            for x in (0, 1)
        ]
    ranges = {"all x": [0, 1], "all a": [0, 1], "all pol": policies, "all z": policies}
    rules_of = {"all h": [policy.__getitem__ for policy in policies], "act": lambda pol, x: pol[x]}
    model = {
        "r": reward,
        "f": move,
        "psi": law,
        "gamma": HALF,
        "K": 4,
        "c": 4,
        "V": best.__getitem__,
    }
    model |= {"pair": lambda *z: z, "next": lambda pol, *_: pol, "U": lambda pol, x: values[pol][x]}
    return ranges | rules_of | model


# What a statement needs beyond random numbers and functions, for its hypotheses to hold.
MODELS = {
    "series": lambda rng: {"f": lambda i: HALF**i},
    "squeeze": lambda rng: (m := converging(rng)) | {"c": m["limit"], "g": lambda n: 2 * HALF**n},
    "shifted limit": converging,
    "geometric convergence": lambda rng: (m := converging(rng)) | {"g": HALF, "c": m["size"] / 2},
    "extreme value": with_cluster,
    "Bellman": two_states,
    "conditioning": lambda rng: (m := conditioned(rng)) | {"nu": lambda o: m["nu"]},
    "conditioning, nonnegative": lambda rng: (m := conditioned(rng)) | {"nu": lambda o: m["nu"]},
    "law": conditioned,
    "later draws": lambda rng: {"W": lambda i, o: o[(i - 1) % 3]},
    "mix": lambda rng: {"mu": any_law(rng)},
    "layer cake": lambda rng: {"X": any_function(rng.random(), GRID[4:])},
    "Pinsker": likelihoods,
    "coupling": distance_apart,
    "Assouad": three_coins,
    "operator norm": lambda rng: unit_vectors(rng) | {"a": 3, "b": 3},
    "matrix Hoeffding": in_the_ball,
    "thinning": lambda rng: {
        "c": any_function(rng.random(), [0, 1]),
        "a": 1,
        "f": any_function(rng.random(), [-2, -1, -1, Fraction(1, 4)]),
    },
    "von Bahr-Esseen": centred,
    **dict.fromkeys(
        ["uniform", "narrowed integral", "split integral", "split tail"],
        lambda rng: {"f": stepped(rng)},
    ),
}


def model_of(name, variables, statement, rng):
    called = {call.args[0] for call in statement.atoms(terms.Call)}
    model = {
        x.name: any_function(rng.random())
        if x in called
        else rng.randint(1, 3)
        if x.is_integer
        else rng.choice(GRID)
        for x in variables
    }
    model |= drawing(any_law(rng)) | {"W": lambda i, outcome: outcome[i - 1]}
    return model | MODELS.get(name, lambda rng: {})(rng)


@pytest.mark.parametrize("name", [*rules.RULES, *rules.TEXTBOOK])
def test_it_holds_wherever_its_hypotheses_do(name):
    variables, statement = opened(rules.stated(name).formula)
    guard, conclusion = (
        statement.args if isinstance(statement, sp.Implies) else (sp.true, statement)
    )
    rng, met = random.Random(name), 0
    for _ in range(TRIALS):
        model = model_of(name, variables, statement, rng)
        if value(guard, model):
            assert value(conclusion, model), f"false in {model}"
            if (met := met + 1) == 6:
                break
    assert met >= 2, "its hypotheses were hardly ever met"


def test_the_list_is_short_and_sourced():
    assert len(rules.TEXTBOOK) <= 20
    assert all(entry["says"] and entry["source"] for entry in rules.TEXTBOOK.values())


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("Pinsker", "2 * (Mean", "8 * (Mean"),
        ("coupling", "c * n * e", "c * n * e / 2"),
        ("Assouad", "nu) / 2", "nu)"),
        ("von Bahr-Esseen", "2 * n", "1/2 * n"),
        ("last term", "+ f(b)", "+ f(a)"),
        ("one draw", "i <= b", "i <= b + 1"),
        ("layer cake", "X > t", "X > 2 * t"),
    ],
)
def test_the_models_catch_a_false_version(name, right, wrong, monkeypatch):
    entries = rules.RULES if name in rules.RULES else rules.TEXTBOOK
    formal = entries[name]["formal"]
    assert right in formal["then"]
    monkeypatch.setitem(formal, "then", formal["then"].replace(right, wrong))
    with pytest.raises(AssertionError, match="false in"):
        test_it_holds_wherever_its_hypotheses_do(name)
