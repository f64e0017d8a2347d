"""At default settings an answer is accurate, or the call says that it is not."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from fastrates import control
from fastrates.control import adaptive

known = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("panel.py"))))
QUICK = {name: case for name, case in known.PANEL.items() if case.quick}
NORMAL = stats.norm()


@pytest.mark.parametrize("name", QUICK)
def test_a_problem_with_a_known_answer(name):
    found, truth = QUICK[name].run()
    np.testing.assert_allclose(found, truth, rtol=QUICK[name].tolerance)


def test_the_error_is_estimated_state_by_state_on_a_fixed_grid():
    problem, noise, value = known.regulator(1, 1, 1, 0.95, 30, 30)
    policy, states = control.solve(problem, noise, cells=60), np.array([0, 0.5, 9])
    error = np.abs(policy.value(states) - [value(x) for x in states])
    assert policy.nodes[:, 0] == pytest.approx(np.arange(-30, 31))
    assert (error > 1).all()
    assert policy.error(states) == pytest.approx(1.5 * error, rel=0.5)


def test_a_state_that_is_asked_about_later_is_refined_for():
    problem = control.Problem(
        lambda x, a, w: x / 2, lambda x, a, w: np.sqrt(x), (0, 1), (0, 0), 0.5
    )
    policy = control.solve(problem, [0])
    for x in (0.9, 1e-3, 1e-7, 0.9):
        truth = x**0.5 / (1 - 0.5**1.5)
        assert abs(policy.value(x) - truth) <= 2 * policy.error(x) <= 0.005 * truth


@pytest.mark.parametrize("tolerance", [0.05, 1e-4])
def test_the_tolerance_is_the_callers(tolerance):
    problem = known.static(lambda x, a, w: -(np.abs(w - x) ** 0.5))
    found = control.solve(problem, stats.uniform(), tolerance=tolerance).value(0.3)
    assert found == pytest.approx(-10 * (0.3**1.5 + 0.7**1.5) / 1.5, rel=tolerance)


def test_a_rare_penalty_moves_the_action_and_shows_in_any_action_value():
    problem = known.static(lambda x, a, w: -a - 2000 * (w > a), (0, 8))
    policy, actions = control.solve(problem, NORMAL), np.array([1, 3.176, 5])
    assert policy.action(0) == pytest.approx(3.656, abs=0.02)
    cost = actions + 2000 * NORMAL.sf(actions)
    assert policy.q(0, actions) == pytest.approx(-cost - 0.9 * 39.12, rel=0.005)
    found = control.regret(problem, lambda x: 3.176, NORMAL, optimum=policy)
    assert found == pytest.approx(10 * cost[1] - 39.12, rel=0.05)


def test_an_event_that_is_too_narrow_to_measure_is_refused():
    problem = known.static(lambda x, a, w: np.abs(w - 0.3) < 5e-5)
    with pytest.raises(control.AccuracyError, match="estimated error of .* quadrature"):
        control.solve(problem, stats.uniform()).value(0)


def test_a_spent_budget_is_reported_with_the_state(monkeypatch):
    monkeypatch.setattr(adaptive, "MAX_WORK", 10**6)
    problem, _ = known.lead_time()
    with pytest.raises(control.AccuracyError, match=r"state \[5.0, 5.0\] .* error of .* cells="):
        control.solve(problem, stats.norm(5)).value([5, 5])


def test_a_long_sample_of_two_noises_keeps_its_rare_row():
    samples = np.random.default_rng(0).normal(size=(20_000, 2))
    samples[-1] = 4

    def reward(x, a, w):
        return 1e4 * (w.min(axis=1) > 3.9) + np.abs(w).sum(axis=1)

    first, second = (reward(0, 0, half).mean() for half in np.split(samples, 2))
    found = control.learn(known.static(reward), samples).value(0)
    assert found == pytest.approx(second + 9 * first, rel=0.005)


def test_an_atom_of_stock_at_a_jump_of_the_policy():
    # From 10, a demand of 5 leaves exactly the stock at which the policy orders.
    def exact(x, days):
        stock = 10 if x <= 5 else x
        left = np.maximum(stock - demand, 0)
        cost = stock - x + 0.5 * left + 4 * (demand - stock + left)
        return -cost.mean() + (0.3 * np.mean([exact(y, days - 1) for y in left]) if days else 0)

    demand, shop = np.array([5, np.pi]), control.Inventory(100, 1, 0.5, 4, 0.3)
    found = control.evaluate(shop, lambda x: np.where(x <= 5, 10 - x, 0), demand)
    assert found == pytest.approx(exact(0, 9), rel=0.005)


def test_a_server_agrees_with_the_same_problem_written_by_hand():
    server, arrivals = control.ServiceAllocation(40, 10.2, 0.1, 1, 0.9), stats.norm(10, 0.5)
    by_hand = control.Problem(
        lambda x, a, w: (x + w - a).clip(0, 40),
        lambda x, a, w: -0.1 * a - np.maximum(x + w - a, 0) ** 2,
        (0, 40),
        (0, 10.2),
        0.9,
    )
    ours, theirs = (control.solve(p, arrivals).value([0, 3, 40]) for p in (server, by_hand))
    assert ours == pytest.approx(theirs, rel=0.005)


def test_a_fixed_grid_in_the_plane_gets_a_rule_that_it_can_afford():
    problem, noise, value = known.regulator(np.eye(2) / 2, np.eye(2), 0.3, 0.9, 2, 1)
    policy = control.solve(problem, noise, cells=24)
    assert 0.02 < abs(policy.value(0) - value(0)) < policy.error(0) < 0.3
