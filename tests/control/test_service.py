import itertools

import numpy as np
import pytest
from scipy import stats

from fastrates import control

CALM, BUSY = stats.gamma(2, scale=0.3), stats.gamma(2, scale=0.7)
ARRIVALS = control.Mixture([[CALM, CALM], [BUSY, BUSY]])
SERVER = control.ServiceAllocation(6, 2.5, 4, [1, 2], 0.9)


def brute_force(buffer, capacity, price, holding, discount, arrivals):
    """Value iteration over whole numbers, with no use of the post-decision structure."""
    states = np.array(list(itertools.product(range(buffer + 1), repeat=len(holding))))
    actions = states[states.sum(axis=1) <= capacity]
    backlog = np.maximum(states[:, None, None] - actions[:, None] + arrivals, 0)
    reward = -actions @ price - (backlog**2 @ holding).mean(axis=2)
    landing = np.minimum(backlog, buffer) @ (buffer + 1) ** np.arange(len(holding))[::-1]
    values = np.zeros(len(states))
    for _ in range(120):
        values = (reward + discount * values[landing].mean(axis=2)).max(axis=1)
    return values


@pytest.mark.parametrize(("classes", "capacity"), list(itertools.product([1, 2, 3], [1, 3, 6])))
def test_the_grid_problem_matches_brute_force(classes, capacity):
    rng = np.random.default_rng(10 * classes + capacity)
    price, holding = 4 * rng.random((2, classes))
    arrivals = rng.poisson(rng.exponential(size=(9, 1)), (9, classes))
    problem = control.ServiceAllocation(4, capacity, price, holding, 0.8)
    policy = control.solve(problem, arrivals, cells=4)
    exact = brute_force(4, capacity, price, holding, 0.8, arrivals)
    assert np.abs(policy.node_values - exact).max() <= policy.bellman_error + 1e-9 < 1e-4


def test_values_converge_faster_than_the_step_and_the_estimate_covers_the_error():
    coarse, middle, fine = (control.solve(SERVER, ARRIVALS, n).value(0) for n in (24, 48, 96))
    limit = fine + (fine - middle) / 3
    assert limit == pytest.approx(-130.04, abs=0.01)
    assert (coarse - middle) / (middle - fine) > 2.5
    assert abs(middle - limit) < control.grid_error(SERVER, ARRIVALS, 48) < 10 * abs(middle - limit)


@pytest.mark.parametrize(
    ("classes", "buffer", "arrivals"),
    [(1, 1000, BUSY), (2, 300, BUSY), (2, 100, stats.poisson(1)), (3, 20, stats.uniform(0, 2))],
)
def test_a_vast_buffer_matches_separate_classes_on_an_even_grid(classes, buffer, arrivals):
    alone = control.solve(control.ServiceAllocation(buffer, buffer, 4, 1, 0.9), arrivals, 20_000)
    problem = control.ServiceAllocation([buffer] * classes, classes * buffer, 4, 1, 0.9)
    policy = control.solve(problem, [arrivals] * classes)
    states = buffer * np.random.default_rng(0).random((20, classes)) ** 4
    assert policy.value(states).ravel() == pytest.approx(alone.value(states).sum(axis=1), rel=2e-3)


@pytest.mark.parametrize("capacity", [1, 3])
def test_nested_grids_keep_the_coupling(capacity):
    arrivals = np.array([[0, 0], [0, 1], [2, 0], [1, 2]])
    problem = control.ServiceAllocation([40, 40], capacity, 0, [1, 2], 0.8)
    nested, even = control.solve(problem, arrivals), control.solve(problem, arrivals, cells=240)
    states = [[0, 0], [3, 1], [5, 9], [0, 20], [40, 40]]
    error = np.abs(nested.value(states) - even.value(states))
    assert (error <= 5e-3 * np.abs(even.value(states))).all()
    assert (error < 2 * (nested.error(states) + even.error(states))).all()


def test_a_backlog_that_grows_through_the_nested_grids():
    # Unserved, the backlog after t periods is t: the cost is the sum of discount**(t - 1) t**2.
    problem, exact = control.ServiceAllocation(9000, 4, 0, 1, 0.95), 1.95 / 0.05**3
    assert control.evaluate(problem, lambda x: 0, [1]) == pytest.approx(-exact, rel=2e-3)
    assert control.regret(problem, lambda x: 0, [1]) == pytest.approx(exact, rel=2e-3)


def test_the_grid_covers_an_outlier_in_the_second_half():
    problem, samples = control.ServiceAllocation(100, 1, 1, 1, 0.9), [0.1, 0.2, 0.1, 30]
    even = control.learn(problem, samples, cells=10_000).value(0)
    assert control.learn(problem, samples).value(0) == pytest.approx(even, rel=2e-3)


def test_ample_capacity_uncouples_unequal_classes():
    both = control.solve(control.ServiceAllocation([3, 7], 10, [4, 1], [1, 2], 0.9), [CALM, BUSY])
    first = control.solve(control.ServiceAllocation(3, 3, 4, 1, 0.9), CALM)
    second = control.solve(control.ServiceAllocation(7, 7, 1, 2, 0.9), BUSY)
    assert both.value([1, 2]) == pytest.approx(first.value(1) + second.value(2), rel=5e-4)
    assert both.action([1, 2]) == pytest.approx([first.action(1), second.action(2)], abs=2e-3)


def test_a_capacity_between_nodes_is_used_in_full():
    problem = control.ServiceAllocation([6, 5], 2.37, 4, [1, 2], 0.9)
    coarse, fine = (control.solve(problem, ARRIVALS, n) for n in (40, 120))
    assert coarse.value(0) == pytest.approx(fine.value(0), rel=3e-3)
    assert coarse.action([4, 4]).sum() == pytest.approx(2.37)


@pytest.mark.parametrize("classes", [2, 3])
def test_no_feasible_action_beats_the_greedy_one(classes):
    rng = np.random.default_rng(classes)
    problem = control.ServiceAllocation([6, 4, 5][:classes], 3, 4, [1, 2, 3][:classes], 0.9)
    policy = control.learn(problem, rng.gamma(2, 0.4, (200, classes)), cells=16)
    states = 4 * rng.random((100, 1, classes)) ** 2
    nearby = (policy.action(states) + 0.003 * rng.normal(size=(200, classes))).clip(0)
    nearby /= np.maximum(nearby.sum(axis=2, keepdims=True) / 3, 1)
    for rivals in (nearby, 3 * rng.dirichlet([0.5] * (classes + 1), 500)[:, 1:]):
        assert (policy.q(states, rivals) <= policy.value(states) + 1e-6).all()


def test_evaluation_and_regret_match_simulation():
    def rule(x):
        return np.minimum(x + 0.5, 1.25)

    x, total = np.ones((10_000, 2)), 0
    for time in range(100):
        a = rule(x)
        backlog = np.maximum(x + ARRIVALS.sample(len(x), rng=time) - a, 0)
        total -= 0.9**time * (4 * a.sum(axis=1) + backlog**2 @ [1, 2])
        x = np.minimum(backlog, 6)
    value = control.evaluate(SERVER, rule, ARRIVALS, 1)
    assert value == pytest.approx(total.mean(), abs=4 * stats.sem(total))
    best = control.solve(SERVER, ARRIVALS).value(1)
    assert control.regret(SERVER, rule, ARRIVALS, 1) == pytest.approx(best - value, rel=5e-3)


@pytest.mark.parametrize(("arrival", "value"), [(0, 0), (1, -1000 + 0.001 / 4)])
def test_deterministic_arrivals_at_a_long_horizon(arrival, value):
    # With one unit a period, the best plan leaves a backlog of (1 - discount) / 2 for ever.
    policy = control.solve(control.ServiceAllocation(6, 1, 1, 1, 0.999), [arrival])
    assert policy.value(0) == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: control.ServiceAllocation([6] * 4, 1, 1, 1, 0.9), "number of classes"),
        (lambda: control.ServiceAllocation([6] * 3, 1, [1, 2], 1, 0.9), "service_cost"),
        (lambda: control.ServiceAllocation(6, 0, 1, 1, 0.9), "capacity"),
        (lambda: control.solve(SERVER, [CALM, stats.pareto(1.5)]), "finite variance"),
        (lambda: control.solve(SERVER, ARRIVALS, cells=1000), "grid size"),
        (lambda: control.solve(SERVER, CALM), "2 coordinates"),
        (lambda: control.regret(SERVER, lambda x: [2, 2], ARRIVALS), "policy's action.*capacity"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
