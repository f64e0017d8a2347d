import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from fastrates import control
from fastrates.control import formulas

COSTS = (1, 0.5, 4, 0.95)
SHOP = control.Inventory(10, *COSTS)
GAMMA = stats.gamma(2)


def gamma_daily(y, shape, scale, c, h, l, discount):
    left = y * stats.gamma.cdf(y / scale, shape) - shape * scale * stats.gamma.cdf(
        y / scale, shape + 1
    )
    return c * y + (h - discount * c) * left + l * (shape * scale - y + left)


def gamma_value(x, shape, scale, costs, level=None):
    """Add up the days until stock falls to the level; total demand so far is again Gamma."""
    c, h, l, discount = costs
    if level is None:
        level = stats.gamma.ppf(max(l - c, 0) / (l + h - discount * c), shape, scale=scale)
    floor = gamma_daily(level, shape, scale, *costs)
    total = c * x - floor / (1 - discount)
    if x <= level:
        return total
    roots, weights = np.polynomial.legendre.leggauss(400)
    days = np.arange(1, 400)[:, None]
    reach = stats.gamma.cdf(x - level, days * shape, scale=scale)
    # The substitution gathers points at both ends, where the quantile function is steep.
    share, weights = (1 + np.sin(np.pi * roots / 2)) / 2, weights * np.cos(np.pi * roots / 2)
    live = reach[:, 0] > 1e-14
    sold = stats.gamma.ppf(reach[live] * share, days[live] * shape, scale=scale)
    extra = (gamma_daily(x - sold, shape, scale, *costs) - floor) @ weights * np.pi / 4
    later = (discount**days * reach)[live, 0] @ extra
    return total - (gamma_daily(x, shape, scale, *costs) - floor) - later


def two_point_value(x, atoms, costs):
    """The same sum when demand takes two values with equal chances."""
    c, h, l, discount = costs

    def daily(y):
        over = np.subtract.outer(y, atoms)
        return c * y + np.where(over > 0, (h - discount * c) * over, -l * over).mean(axis=-1)

    level = min([0, *atoms], key=daily)
    total = c * x - daily(level) / (1 - discount)
    for day in range(400):
        high = np.arange(day + 1)
        stock = np.maximum(x - high * atoms[1] - (day - high) * atoms[0], level)
        total -= discount**day * stats.binom.pmf(high, day, 0.5) @ (daily(stock) - daily(level))
        if stock.max() == level:
            break
    return total


def integer_tables(pmf, capacity, c, h, l):
    """Daily costs by state and order-up-to level, and transitions by level."""
    stock, demand = np.arange(capacity + 1), np.arange(len(pmf))
    over = np.subtract.outer(stock, demand)
    moves = np.array([np.bincount(row.clip(0), pmf, capacity + 1) for row in over])
    order = stock - stock[:, None]
    return np.where(order < 0, np.inf, c * order + np.where(over > 0, h, -l) * over @ pmf), moves


@pytest.mark.parametrize(
    ("problem", "demand", "level", "value"),
    [
        (SHOP, GAMMA, 3.3304578886, -68.1751838638),
        (SHOP, stats.uniform(0, 4), 240 / 71, -4160 / 71),
        (control.Inventory(20, 0, 1, 4, 0.95), stats.poisson(6), 8, -71.402138915),
        (SHOP, [0, 0], 0, 0),
        (SHOP, [3], 3, -60),
        (SHOP, [25, 35], 10, -(10 + 4 * 20) * 20),
        (SHOP, stats.uniform(25, 10), 10, -(10 + 4 * 20) * 20),
        (control.Inventory(10, 5, 0.5, 4, 0.95), GAMMA, 0, -160),
        (control.Inventory(10, 0, 0, 4, 0.95), stats.expon(), 10, -80 * np.exp(-10)),
    ],
)
def test_known_answers(problem, demand, level, value):
    policy = control.solve(problem, demand)
    assert policy.action(0) == pytest.approx(level, abs=1e-8)
    assert policy.value(0) == pytest.approx(value, rel=1e-8, abs=1e-9)
    assert policy.bellman_error < 1e-7


@pytest.mark.parametrize(
    ("shape", "scale"), [(2, 1), (2, 1e-7), (2, 1e9), (0.3, 1), (100, 1), (1e6, 1e-3)]
)
@pytest.mark.parametrize("costs", [COSTS, (0, 1, 50, 0.9), (5, 0.01, 1, 0.95)])
def test_continuous_demand_at_any_state_and_in_any_units(shape, scale, costs):
    mean = shape * scale
    policy = control.solve(control.Inventory(100 * mean, *costs), stats.gamma(shape, scale=scale))
    states = mean * np.array([0, 1.001, 2.002, 3.003, 9.7, 100])
    exact = [gamma_value(x, shape, scale, costs) for x in states]
    assert policy.value(states) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("atoms", [(1, 2**0.5), (np.pi, np.pi), (0, 0.3), (100, 100.01)])
@pytest.mark.parametrize("costs", [COSTS, (0, 1, 4, 0.9), (5, 0.01, 1, 0.95)])
def test_discrete_demand_at_any_state(atoms, costs):
    policy = control.solve(control.Inventory(100 * atoms[1], *costs), atoms)
    states = np.array([[0, 0], [0, 1], [1, 1], [0, 2], [1, 2], [0, 3], [3.3, 4], [0, 100]]) @ atoms
    exact = [two_point_value(x, np.array(atoms), costs) for x in states]
    assert policy.value(states) == pytest.approx(exact, rel=3e-4, abs=1e-9)


@pytest.mark.parametrize(
    "demand",
    [stats.pareto(1.2), stats.lognorm(2.5), stats.norm(1e4, 1), stats.beta(0.5, 0.5, scale=7)],
)
def test_awkward_laws_match_quadrature(demand):
    c, h, l, discount = COSTS
    level = demand.ppf((l - c) / (l + h - discount * c))
    left = integrate.quad(demand.cdf, demand.ppf(1e-15), level)[0]
    daily = c * level + (h - discount * c) * left + l * (demand.mean() - level + left)
    policy = control.solve(control.Inventory(100 * demand.mean(), *COSTS), demand)
    assert policy.action(0) == pytest.approx(level, rel=1e-8)
    assert policy.value(0) == pytest.approx(-daily / (1 - discount), rel=1e-7)


def test_a_vast_capacity_changes_nothing_near_the_level():
    samples = GAMMA.rvs(40, random_state=3)
    small, vast = (control.learn(control.Inventory(b, *COSTS), samples) for b in (20, 1e12))
    assert vast.value([0, 7]) == pytest.approx(small.value([0, 7]), rel=1e-9)
    regrets = [
        control.regret(control.Inventory(b, 1, 0.5, 4, 0.7), lambda x: 2, GAMMA) for b in (50, 1e12)
    ]
    assert regrets[1] == pytest.approx(regrets[0], rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_learning_matches_brute_force_on_integer_data(seed):
    rng = np.random.default_rng(seed)
    capacity, (c, h, l), discount = int(rng.integers(3, 15)), rng.random(3) * [1, 1, 5], 0.8
    samples = rng.poisson(rng.uniform(0.5, 6), 11)
    (cost, moves), (fresh_cost, fresh_moves) = (
        integer_tables(np.bincount(half) / len(half), capacity, c, h, l)
        for half in (samples[:5], samples[5:])
    )
    values = np.zeros(capacity + 1)
    for _ in range(200):
        values = (discount * moves @ values - cost).max(axis=1)
    q = discount * fresh_moves @ values - fresh_cost
    policy = control.learn(control.Inventory(capacity, c, h, l, discount), samples)
    stock = np.arange(capacity + 1)
    assert policy.q(0, stock) == pytest.approx(q[0])
    assert policy.value(stock) == pytest.approx(q.max(axis=1))
    assert policy.action(0) == q[0].argmax()


@pytest.mark.parametrize("seed", range(5))
def test_the_learnt_action_beats_every_other(seed):
    policy = control.learn(SHOP, GAMMA.rvs(30, random_state=seed))
    assert policy.q(1, np.linspace(0, 10, 20_001)).max() <= policy.value(1) + 1e-12


def test_without_the_split_all_samples_serve_both_steps():
    samples = GAMMA.rvs(101, random_state=0)
    level = np.quantile(samples, 3 / 3.55, method="inverted_cdf")
    assert control.learn(SHOP, samples, split=False).action(0) == level


def test_a_coarse_grid_does_not_confine_the_action():
    policy = control.solve(SHOP, GAMMA, cells=25)
    assert policy.nodes[:, 0] == pytest.approx(np.linspace(0, 10, 26))
    assert policy.action(0) == pytest.approx(3.3304578886, abs=0.01)


@pytest.mark.parametrize("miss", [0.7, -0.7, 1e-4, -1e-4])
@pytest.mark.parametrize("capacity", [10, 200])
def test_regret_of_a_wrong_level_even_when_tiny(miss, capacity):
    problem, level = control.Inventory(capacity, *COSTS), 3.3304578886 + miss
    for start in (0, 9):
        exact = gamma_value(start, 2, 1, COSTS) - gamma_value(start, 2, 1, COSTS, level)
        found = control.regret(problem, lambda x: np.maximum(level - x, 0), GAMMA, start)
        assert found == pytest.approx(exact, rel=1e-3, abs=0)


@pytest.mark.parametrize("rule", [lambda x: 12 - x if x <= 3 else 0, lambda x: 5, lambda x: 20])
def test_own_rules_on_integer_demand_match_a_linear_solve(rule):
    cost, moves = integer_tables(stats.poisson.pmf(range(60), 6), 20, *COSTS[:3])
    stock = np.arange(21)
    orders = np.array([rule(x) for x in stock])
    levels = np.minimum(stock + orders, 20)
    daily = cost[stock, levels] + (stock + orders - levels)
    exact = -np.linalg.solve(np.eye(21) - 0.95 * moves[levels], daily)[2]
    problem, demand = control.Inventory(20, *COSTS), stats.poisson(6)
    assert control.evaluate(problem, rule, demand, 2) == pytest.approx(exact, rel=1e-6)
    best = control.solve(problem, demand).value(2)
    assert control.regret(problem, rule, demand, 2) == pytest.approx(best - exact, rel=1e-6)


def test_items_add_up_whatever_their_correlation():
    table = np.random.default_rng(0).poisson(8, (60, 1)) * np.arange(1, 8)
    shortages = np.arange(2, 9)
    problem = control.Inventory(100, 1, 0.5, shortages, 0.95)
    policy = control.learn(problem, pd.DataFrame(table[:20]))
    singles = [control.Inventory(100, 1, 0.5, l, 0.95) for l in shortages]
    alone = list(map(control.learn, singles, table[:20].T))
    assert policy.action(0).tolist() == [p.action(0) for p in alone]
    assert policy.value([5] * 7) == pytest.approx(sum(p.value(5) for p in alone))
    total = sum(map(control.regret, singles, alone, table.T))
    assert control.regret(problem, policy, table) == pytest.approx(total)
    levels = policy.action(0)
    assert control.regret(problem, lambda x: (levels - x).clip(0), table) == pytest.approx(total)
    with pytest.raises(ValueError, match="stock of another"):
        control.regret(problem, lambda x: x[..., ::-1], table)


def test_the_formulas_give_the_known_constants():
    assert formulas.critical_ratio(*COSTS) == pytest.approx(60 / 71)
    assert formulas.regret_limit(*COSTS, 1 / 4) == pytest.approx(1320 / 71)
    assert formulas.regret_limit(*COSTS, GAMMA.pdf(3.3304578886)) == pytest.approx(39.00777)


@pytest.mark.parametrize(
    ("position", "value"), [*itertools.product(range(5), [-1, np.nan]), (4, 1)]
)
def test_bad_parameters_are_named(position, value):
    names = ["capacity", "order_cost", "holding_cost", "shortage_cost", "discount"]
    with pytest.raises(ValueError, match=names[position]):
        control.Inventory(**dict(zip(names, (10, *COSTS), strict=True)) | {names[position]: value})
