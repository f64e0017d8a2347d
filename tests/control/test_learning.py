import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fastrates import control
from fastrates.control import walk
from fastrates.experiment import replicate

SHOP = control.Inventory(10, 1, 0.5, 4, 0.95)
SERVER = control.ServiceAllocation(6, 2.5, 4, [1, 2], 0.9)
GAMMA = stats.gamma(2)
DAYS = [3, 0, 4, 4, 1, 6, 2]


@pytest.mark.parametrize("container", [list, tuple, pd.Series, pd.DataFrame, np.uint8])
def test_every_container_gives_the_same_policy(container):
    clean, policy = (control.learn(SHOP, days) for days in (np.array(DAYS, float), container(DAYS)))
    assert policy.value(container(DAYS)).tolist() == clean.value(DAYS).tolist()
    assert control.regret(SHOP, policy, container(DAYS)) == control.regret(SHOP, clean, DAYS)


def test_a_policy_does_not_change_with_the_array_it_came_from():
    days = np.array(DAYS, float)
    policy = control.learn(SHOP, days)
    before = policy.value(0)
    days *= 2
    assert policy.value(0) == before


def test_policies_and_laws_reach_other_processes():
    demand = pickle.loads(pickle.dumps(control.Mixture([GAMMA, stats.expon()])))
    policy = control.solve(SHOP, demand)

    def task(rng):
        return policy.value(demand.sample(3, rng=rng).clip(0, 10))

    assert replicate(task, 2, workers=2).tolist() == replicate(task, 2).tolist()


def test_shapes_follow_the_states():
    one, two = control.solve(SHOP, GAMMA), control.solve(SERVER, [GAMMA, GAMMA], cells=8)
    assert isinstance(one.action(1), float) and isinstance(two.value([1, 2]), float)
    assert one.q(np.ones((3, 1)), np.ones(4)).shape == (3, 4)
    assert two.action(np.ones((3, 4, 2))).shape == (3, 4, 2)
    assert one.value([]).shape == two.value(np.ones((0, 2))).shape == (0,)


def test_a_rule_written_for_one_state_is_not_misread_on_an_array():
    def single(x):
        return 2.5 * x / (1 + x.sum())

    def batched(x):
        return 2.5 * x / (1 + x.sum(axis=1, keepdims=True))

    values = [control.evaluate(SERVER, f, [GAMMA, GAMMA], cells=12) for f in (single, batched)]
    assert values[0] == pytest.approx(values[1])


def test_occupancy_of_a_cycle():
    visits = control.occupancy(SHOP, lambda x: 3 * (x < 0.5), [1])
    mass = [visits.mass[visits.states == stock].sum() for stock in (0, 2, 1)]
    assert mass == pytest.approx(0.05 * 0.95 ** np.arange(3) / (1 - 0.95**3))


def test_the_optimal_policy_has_no_regret():
    assert control.regret(SHOP, control.solve(SHOP, GAMMA), GAMMA, start=7) == 0


def test_the_solver_raises_rather_than_stop_early(monkeypatch):
    monkeypatch.setattr(walk, "MAX_SWEEPS", 3)
    with pytest.raises(RuntimeError, match="no convergence"):
        control.solve(SERVER, [GAMMA, GAMMA], cells=12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: control.learn(SHOP, [1, 2, 3, -1]), "demand must not be negative"),
        (lambda: control.solve(SHOP, stats.norm(2, 1)), "demand must not be negative"),
        (lambda: control.solve(SHOP, stats.pareto(0.9)), "finite mean"),
        (lambda: control.learn(SHOP, [1, np.nan]), "samples must be finite"),
        (lambda: control.learn(SHOP, [1]), "number of samples"),
        (lambda: control.learn(SHOP, np.ones((9, 2))), "samples must have shape"),
        (lambda: control.solve(SHOP, []), "no observations"),
        (lambda: control.solve(SHOP, GAMMA, cells=10**9), "cells"),
        (lambda: control.solve(SHOP, GAMMA).action(11), "state 11.0 is outside"),
        (lambda: control.solve(SHOP, GAMMA).q(1, -1), "action -1.0 is outside"),
        (lambda: control.regret(SHOP, lambda x: 0, GAMMA, start=-1), "start"),
        (lambda: control.regret(SHOP, lambda x: 0, GAMMA, start=[0, 1]), "one state"),
        (lambda: control.regret(SHOP, lambda x: np.nan, GAMMA), "policy's action"),
        (lambda: control.regret(SHOP, lambda x: [1, 2], GAMMA), "policy must return"),
        (lambda: control.regret(SHOP, 3, GAMMA), "policy must be"),
        (lambda: control.regret(SHOP, lambda x: 3 - x, GAMMA, 8), "policy's action -5.0"),
        (lambda: control.regret(SERVER, control.solve(SHOP, [1]), [[1, 1]]), "policy is for"),
        (lambda: control.solve(SHOP, GAMMA).q([1, 2], [1, 2, 3]), r"state \(2,\), action"),
        (lambda: control.solve(GAMMA, SHOP), "problem must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("problem", "noise"),
    [
        (SHOP, GAMMA),
        (control.Inventory([10, 5], 1, 0.5, 4, 0.95), [[1, 2], [3, 1]]),
        (control.ServiceAllocation(6, 2.5, 4, 1, 0.9), GAMMA),
        (control.ServiceAllocation([50, 50], 30, 0.1, 1, 0.9), [stats.norm(10, 0.5)] * 2),
        (
            control.Problem(lambda x, a, w: x / 2, lambda x, a, w: w * x**0.5, (0, 1), (0, 0), 0.5),
            GAMMA,
        ),
    ],
)
def test_a_pickled_policy_answers_new_questions_alike(problem, noise):
    policy = control.solve(problem, noise)
    copy = pickle.loads(pickle.dumps(policy))
    assert copy.value(1e-4) == pytest.approx(policy.value(1e-4), rel=1e-9)


SALES = pd.DataFrame({"tea": [1, 2, 2, 1], "jam": [7, 5, 6, 8]})
SHORTAGE = pd.Series({"jam": 1.2, "tea": 40})


def test_stocks_and_costs_are_matched_to_demand_by_label():
    in_order = control.Inventory(10, 1, 0.5, [40, 1.2], 0.95)
    clean, labelled = (control.learn(in_order, days) for days in (SALES.to_numpy(), SALES))
    stock = pd.Series({"jam": 3, "tea": 0})
    assert labelled.action(stock).tolist() == clean.action([0, 3]).tolist()
    assert labelled.q(stock, stock) == clean.q([0, 3], [0, 3])
    loss = control.regret(in_order, clean, SALES.to_numpy(), [0, 3])
    assert control.regret(in_order, labelled, SALES[["jam", "tea"]], stock) == loss

    costs = control.Inventory(pd.Series({"jam": 10, "tea": 10}), 1, 0.5, SHORTAGE[::-1], 0.95)
    policy = control.learn(costs, SALES)
    assert policy.labels == ("jam", "tea")
    assert policy.value(stock[::-1]) == pytest.approx(clean.value([0, 3]))
    assert control.regret(costs, policy, SALES, stock) == pytest.approx(loss)


def test_a_policy_function_may_label_its_actions():
    problem = control.Inventory(10, 1, 0.5, SHORTAGE, 0.95)
    labelled = control.evaluate(problem, lambda x: pd.Series({"tea": 1, "jam": 6}), SALES, cells=8)
    assert labelled == control.evaluate(problem, lambda x: [6, 1], SALES, cells=8)


def test_labels_that_cannot_be_matched_are_refused():
    problem = control.Inventory(10, 1, 0.5, SHORTAGE, 0.95)
    with pytest.raises(ValueError, match="only one has .*'ham'"):
        control.learn(problem, SALES.rename(columns={"jam": "ham"}))
    other = control.learn(control.Inventory([10, 10], 1, 0.5, 4, 0.95), SALES)
    with pytest.raises(ValueError, match="policy has the items"):
        control.regret(problem, other, SALES)
