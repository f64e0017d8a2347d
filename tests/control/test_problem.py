import numpy as np
import pytest
from scipy import linalg, stats

from fastrates import control

UNIT = (0, 1)


def test_putermans_two_state_example():
    problem = control.Problem(
        lambda x, a, w: np.where((x < 0.5) & (a < 0.5) & (w < 0.5), 0, 1),
        lambda x, a, w: np.where(x < 0.5, np.where(a < 0.5, 5, 10), -1),
        UNIT,
        UNIT,
        0.95,
    )
    assert control.solve(problem, stats.uniform()).value(UNIT) == pytest.approx([-60 / 7, -20])
    assert control.regret(problem, lambda x: 1, stats.uniform()) == pytest.approx(9 - 60 / 7)


@pytest.mark.parametrize("discount", [0.999, 0.999999])
def test_a_periodic_chain_at_a_long_horizon(discount):
    problem = control.Problem(lambda x, a, w: 1 - x, lambda x, a, w: x, UNIT, UNIT, discount)
    assert control.solve(problem, [0]).value(1) == pytest.approx(1 / (1 - discount**2))


def test_a_distant_reward_is_found():
    problem = control.Problem(
        lambda x, a, w: np.minimum(x + a, 64), lambda x, a, w: (x == 64) - a, (0, 64), UNIT, 0.999
    )
    exact = (2 * 0.999**64 - 1) / 0.001
    assert control.solve(problem, [0], cells=64).value(0) == pytest.approx(exact)


def test_the_tent_map_matches_its_orbits():
    problem = control.Problem(
        lambda x, a, w: 1 - abs(2 * x - 1), lambda x, a, w: x - 0.5, UNIT, (0, 0), 0.8
    )
    x = states = np.arange(0, 4097, 7) / 4096
    total = 0
    for time in range(200):
        total, x = total + 0.8**time * (x - 0.5), 1 - abs(2 * x - 1)
    assert control.solve(problem, [0], cells=4096).value(states) == pytest.approx(total)


def test_inventory_written_by_hand():
    def reward(x, a, w):
        over = np.minimum(x + a, 10) - w
        return -a - np.where(over > 0, 0.5, -4) * over

    problem = control.Problem(
        lambda x, a, w: (np.minimum(x + a, 10) - w).clip(0), reward, (0, 10), (0, 10), 0.95
    )
    built_in, states = control.Inventory(10, 1, 0.5, 4, 0.95), [0, 2.1, 9]
    samples = stats.gamma(2).rvs(6000, random_state=0)
    for fit, data in [(control.solve, stats.gamma(2)), (control.learn, samples)]:
        ours, theirs = fit(problem, data), fit(built_in, data)
        assert ours.value(states) == pytest.approx(theirs.value(states), rel=1e-3)
        assert ours.action(states) == pytest.approx(theirs.action(states), abs=0.03)


def test_a_fine_grid_finds_a_reward_that_the_default_grid_misses():
    problem = control.Problem(
        lambda x, a, w: a,
        lambda x, a, w: (abs(x - 1 / 512) < 1e-3) + a / 100,
        UNIT,
        (0, 1 / 8),
        0.5,
    )
    assert control.solve(problem, [0], cells=512).value(0) == pytest.approx(1 + 2 / 51_200)


def test_two_dimensions_against_the_riccati_equation():
    drift, push, discount = np.array([[0.5, 0.2], [0, 0.6]]), np.array([[0.3], [1]]), 0.8
    problem = control.Problem(
        lambda x, a, w: (x @ drift.T + np.outer(a, push) + w).clip(-2, 2),
        lambda x, a, w: -(x**2).sum(axis=1) - a**2,
        ([-2, -2], [2, 2]),
        (-1, 1),
        discount,
    )
    shocks = 0.5 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
    cost = linalg.solve_discrete_are(discount**0.5 * drift, discount**0.5 * push, np.eye(2), 1)
    state = np.array([0.5, -1])
    exact = -state @ cost @ state - discount / (1 - discount) * np.trace(cost) / 4
    error = abs(control.solve(problem, shocks).value(state) - exact)
    assert error < control.grid_error(problem, shocks) < 0.1 * abs(exact)


def test_grid_error_sees_the_quadrature_of_two_noises():
    problem = control.Problem(
        lambda x, a, w: x, lambda x, a, w: np.exp(-w).sum(axis=1), UNIT, (0, 0), 0.5
    )
    noise = [stats.expon()] * 2
    error = abs(control.solve(problem, noise).value(0) - 2)
    assert error < control.grid_error(problem, noise) < 0.1


def test_actions_are_refined_off_the_scan_and_tiny_regret_is_kept():
    problem = control.Problem(
        lambda x, a, w: x,
        lambda x, a, w: -((a[:, 0] - w) ** 2) - (a[:, 0] + a[:, 1] - x) ** 2,
        UNIT,
        ([-1, -1], [1, 1]),
        0.5,
    )
    noise = [0.1, 0.5142]
    assert control.solve(problem, noise, 8).action(0.7) == pytest.approx([0.3071, 0.3929], abs=1e-5)
    found = control.regret(problem, lambda x: [0.3071, x - 0.3081], noise, 0.7, cells=8)
    assert found == pytest.approx(2e-6, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": lambda x, a, w: x * np.nan}, "reward must be finite"),
        ({"reward": lambda x, a, w: x[:2]}, "reward must return shape"),
        ({"reward": lambda x, a, w: max(x, a)}, "reward must accept arrays"),
        ({"dynamics": lambda x, a: x}, "dynamics must accept arrays"),
        ({"dynamics": lambda x, a, w: x + 1}, "next state .* outside the box"),
        ({"states": (1, 0)}, "states"),
        ({"states": (1, 1)}, "states"),
        ({"actions": (0, 1, 2)}, "actions"),
        ({"discount": 0}, "discount"),
    ],
)
def test_bad_input(changes, message):
    good = {"dynamics": lambda x, a, w: x, "reward": lambda x, a, w: a, "discount": 0.5}
    with pytest.raises(ValueError, match=message):
        control.solve(control.Problem(**good | {"states": UNIT, "actions": UNIT} | changes), [0])


def test_a_reward_with_no_mean_is_refused_but_heavy_noise_is_not():
    def worth(reward, noise):
        problem = control.Problem(lambda x, a, w: x, lambda x, a, w: reward(w), (0, 1), (0, 0), 0.5)
        return control.solve(problem, noise).value(0)

    for reward, noise in [(np.abs, stats.cauchy()), (np.square, stats.t(1.5))]:
        with pytest.raises(ValueError, match="reward must have a finite mean"):
            worth(reward, noise)
    assert worth(np.abs, stats.pareto(1.5)) == pytest.approx(2 * 3, rel=1e-3)
    assert worth(lambda w: 1 / (1 + w**2), stats.cauchy()) == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("demand", [stats.gamma(2), stats.lognorm(0.8)])
def test_two_continuous_demands_give_each_item_its_newsvendor_level(demand):
    def reward(x, a, w):
        return -np.maximum(a - w, 5 * (w - a)).sum(axis=1)

    problem = control.Problem(lambda x, a, w: x, reward, UNIT, ([0, 0], [8, 8]), 0.5)
    levels = control.solve(problem, [demand, demand]).action(0)
    np.testing.assert_allclose(levels, demand.ppf(5 / 6), atol=0.03 * demand.std())


def test_continuous_and_discrete_noises_stay_independent_and_in_order():
    def reward(x, a, w):
        assert np.isin(w[:, 1], [0, 1]).all()
        return w.prod(axis=1) + w[:, 2] ** 2

    problem = control.Problem(lambda x, a, w: x, reward, UNIT, (0, 0), 0.5)
    noise = [stats.gamma(2), stats.bernoulli(0.3), stats.norm(1, 2)]
    assert control.solve(problem, noise).value(0) == pytest.approx(2 * (0.6 + 5), rel=5e-3)


def eat(actions, utility=np.sqrt):
    def dynamics(x, a, w):
        assert (a <= x).all(), "a forbidden action has no next state"
        return x - a

    def reward(x, a, w):
        return np.where(a <= x, utility(a), -np.inf)

    return control.Problem(dynamics, reward, (0, 3), actions, 0.5)


def test_listed_and_forbidden_actions():
    problem = eat(control.Choices([0, 1, 2, 3]))
    policy = control.solve(problem, [0])
    assert policy.action([0, 1, 2, 3]).tolist() == [0, 1, 1, 2]
    assert policy.value(3) == pytest.approx(2**0.5 + 0.5)
    assert policy.q(1, [1, 2]).tolist() == [pytest.approx(1), -np.inf]
    assert control.regret(problem, np.floor, [0], 3) == pytest.approx(2**0.5 + 0.5 - 3**0.5)
    with pytest.raises(ValueError, match="action 1.5 is not among the Choices"):
        policy.q(3, 1.5)
    for measure in (control.evaluate, control.regret):
        with pytest.raises(ValueError, match="action 1.0 is not allowed in state 0.0"):
            measure(problem, lambda x: 1, [0], 3)


def test_choices_may_have_any_number_of_coordinates():
    options = control.Choices(np.eye(5))
    problem = control.Problem(lambda x, a, w: x, lambda x, a, w: a[:, 3] * w, UNIT, options, 0.5)
    assert control.solve(problem, stats.expon()).action(0.2).tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("actions", [(0, 3), control.Choices([0, 1])])
def test_a_state_with_no_allowed_action_is_named(actions):
    with pytest.raises(ValueError, match="no allowed action was found in state 0.0"):
        control.solve(eat(actions, np.log), [0])


def test_an_action_is_forbidden_if_any_outcome_forbids_it():
    def reward(x, a, w):
        return np.where(w <= a, -a, -np.inf)

    problem = control.Problem(lambda x, a, w: x, reward, UNIT, (0, 2), 0.5)
    assert control.solve(problem, stats.uniform()).action(0) == pytest.approx(1, abs=1e-3)
