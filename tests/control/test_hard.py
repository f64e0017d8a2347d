import math

import numpy as np
import pytest
from scipy import integrate, stats

from fastrates.control import formulas
from fastrates.control.hard import fair_coin_regret, hard_regret, worst_regret

STATES = (np.arange(1000)[:, None] + 0.5) / 1000


def law(theta, n):
    heads = np.arange(n + 1)
    return (2 * heads - n) / n, stats.binom.pmf(heads, n, (1 + theta) / 2)


def searched_regret(action_value, theta, n):
    """Maximise the estimate over the given actions in every state, sharing ties equally."""
    truth, total = action_value(theta), 0
    for mean, mass in zip(*law(theta, n), strict=True):
        estimate = action_value(mean)
        greedy = estimate >= estimate.max(axis=1, keepdims=True) - 1e-14
        total += mass * np.mean(truth.max(axis=1) - (truth * greedy).sum(1) / greedy.sum(1))
    return total


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("minus", 0.5, 5), 53 / 1024),
        (("minus", 0.5, 6), 53 / 1024),
        (("minus", -0.5, 2), 1 / 8),
        (("plus", 0.5, 5), 273 / 20480),
        (("plus", -0.5, 5), 133 / 10240),
    ],
)
def test_small_cases_in_fractions(arguments, expected):
    assert hard_regret(*arguments) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("family", ["plus", "minus", "joint"])
@pytest.mark.parametrize("theta", [-0.7, 0.6])
@pytest.mark.parametrize("n", [1, 6, 9])
def test_regret_agrees_with_a_search_over_actions(family, theta, n):
    p, q, m = 2.5, 0.5, 1.5
    width = {
        "plus": formulas.plus_width(theta, m),
        "minus": formulas.minus_width(theta, p, q),
        "joint": np.minimum(1, (abs(theta) / STATES**m) ** (1 / (p - q))),
    }[family] + 0 * STATES
    actions = np.hstack([np.linspace(-1, 1, 21) + 0 * STATES, width, -width])
    action_value = {
        "plus": lambda y: formulas.plus_action_value(STATES, actions, y, width, p, m),
        "minus": lambda y: formulas.minus_action_value(actions, y, width, p, q),
        "joint": lambda y: formulas.joint_action_value(STATES, actions, y, width, p, q, m),
    }[family]
    expected = searched_regret(action_value, theta, n)
    assert hard_regret(family, theta, n, p, q, m) == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("n", [100, 4097, 20_000, 300_001])
@pytest.mark.parametrize("margin", [0.1, 1, 7])
def test_blocks_agree_with_the_sum_term_by_term(n, margin):
    for theta in np.clip(np.array([-30, -1.3, 0.01, 2, 55]) / math.sqrt(n), -0.99, 0.99):
        means, mass = law(theta, n)
        level, top = means.clip(0, abs(theta) / 2), max(theta, 0) / 2
        best, gain = (t ** (1 / margin) * (theta - t / (margin + 1)) for t in (top, level))
        expected = mass @ np.where(level == top, 0, best - gain)
        found = hard_regret("plus", theta, n, margin=margin)
        assert found == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("n", [10**4 + 1, 10**6 - 1, 10**6 + 1, 10**8 + 1, 10**11 + 1, 10**13 + 1])
def test_minus_family_is_a_binomial_tail_and_a_tie_adds_nothing(n):
    # For odd n the tail is an incomplete beta integral. Older SciPy loses digits in its own.
    def beyond(start):
        def density(z):
            return math.exp(n // 2 * math.log1p(-z * z / n))

        return integrate.quad(density, start, 50, epsabs=0, epsrel=1e-11)[0]

    scaled = np.array([0.2, 1, 6, 25])
    theta = scaled / math.sqrt(n)
    expected = theta**2 * [beyond(start) / beyond(0) for start in scaled]
    for size in (n, n + 1):
        assert hard_regret("minus", -theta, size) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("n", [10**12 - 1, 10**12, 10**19 + 1, 1e100])
def test_huge_samples_meet_the_normal_limit(n):
    limit, _ = integrate.quad(lambda x: (1.5 - x**2) * stats.norm.cdf(x**2 - 1.5), 0, 0.75**0.5)
    found = hard_regret("plus", 1.5 / math.sqrt(n), n, margin=2)
    assert found * float(n) ** 0.75 == pytest.approx(limit, rel=1e-8)


@pytest.mark.parametrize("family", ["plus", "minus", "joint"])
def test_no_regret_when_the_coin_is_certain_or_irrelevant(family):
    regret = hard_regret(family, [[-1], [0], [1]], [1, 2, 77, 5000, 10**30])
    assert regret.tolist() == [[0] * 5] * 3


def test_joint_family_is_continuous_across_the_critical_line():
    on_line = 2 * 0.01**2 * (1 + math.log(100)) * stats.binom.cdf(50, 101, 0.505)
    for growth in (2 - 1e-13, 2, 2 + 1e-13):
        assert hard_regret("joint", 0.01, 101, growth) == pytest.approx(on_line, rel=1e-10)


@pytest.mark.parametrize("shape", [(2, 1, 1), (1, 1, 2), (1.5, 1, 3), (4, 0.5, 0.5)])
def test_fair_coin_regret_agrees_with_a_search_over_actions(shape):
    p, q, m = shape
    actions, total = np.linspace(0, 1, 1001), 0
    loss = STATES**m * actions**p
    for mean, mass in zip(*law(0, 6), strict=True):
        greedy = np.argmax(abs(mean) * actions**q - loss, axis=1)
        total += mass * loss[np.arange(len(STATES)), greedy].mean()
    assert fair_coin_regret(6, *shape) == pytest.approx(total, rel=2e-3)


@pytest.mark.parametrize("family", ["plus", "minus", "joint"])
@pytest.mark.parametrize(("n", "growth", "margin"), [(1, 2, 1), (4, 1.1, 0.2), (300, 5, 4)])
def test_worst_regret_tops_a_scan_of_theta(family, n, growth, margin):
    scanned = hard_regret(family, np.linspace(-1, 1, 301), n, growth, 1, margin).max()
    assert 1 - 1e-7 <= worst_regret(family, n, growth, 1, margin) / scanned <= 1.01


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"family": "+"}, "family"),
        ({"theta": 1.01}, "theta"),
        ({"theta": [0.1, np.nan]}, "theta"),
        ({"theta": [0.1, 0.2], "n": [1, 2, 3]}, "theta .2,., n .3,."),
        ({"n": 0}, "n must"),
        ({"n": 2.5}, "n must"),
        ({"n": 1e101}, "n must"),
        ({"growth": 1}, "growth"),
        ({"regularity": 1.5}, "regularity"),
        ({"margin": 0}, "margin"),
    ],
)
def test_bad_input_is_named(change, name):
    with pytest.raises(ValueError, match=name):
        hard_regret(**{"family": "minus", "theta": 0.1, "n": 11} | change)


def test_fair_coin_needs_a_continuous_estimate():
    with pytest.raises(ValueError, match="regularity"):
        fair_coin_regret(11, regularity=0)
