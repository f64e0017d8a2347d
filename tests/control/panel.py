"""Problems whose answers are known without the solver: by a closed form, or by brute force.

Each case returns what the library finds at default settings, and the truth. The tests run the quick
ones, and the benchmark runs all. `BLIND` was written once the method was fixed.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import integrate, linalg, optimize, stats

from fastrates import control

UNIT, NORMAL = (0, 1), stats.norm()
PANEL, BLIND = {}, {}


class Case(NamedTuple):
    run: object
    dimension: int
    quick: bool
    tolerance: float


def case(dimension, quick=True, tolerance=0.005, among=PANEL):
    def register(run):
        among[run.__name__.replace("_", " ")] = Case(run, dimension, quick, tolerance)
        return run

    return register


def regulator(drift, push, deviation, discount, box, reach):
    """A linear system with quadratic costs, clipped to a box; and Riccati's value of it."""
    drift, push = np.atleast_2d(drift, push)
    size, inputs = push.shape

    def dynamics(x, a, w):
        x, a, w = (z.reshape(len(z), -1) for z in (x, a, w))
        return (x @ drift.T + a @ push.T + w).clip(-box, box)

    def reward(x, a, w):
        return -sum((z.reshape(len(z), -1) ** 2).sum(axis=1) for z in (x, a))

    root = discount**0.5
    cost = linalg.solve_discrete_are(root * drift, root * push, np.eye(size), np.eye(inputs))

    def value(x):
        x = np.broadcast_to(x, size)
        return -x @ cost @ x - discount / (1 - discount) * deviation**2 * np.trace(cost)

    states, actions = np.outer([-box, box], np.ones(size)), np.outer([-reach, reach], [1] * inputs)
    problem = control.Problem(dynamics, reward, states, actions, discount)
    return problem, [stats.norm(0, deviation)] * size, value


def static(reward, actions=(0, 0), discount=0.9):
    return control.Problem(lambda x, a, w: x, reward, UNIT, actions, discount)


def finite_values(dynamics, reward, states, actions, noise, chances, discount):
    """Value iteration on a list of states that the dynamics never leave."""
    index = {tuple(np.ravel(x)): i for i, x in enumerate(states)}
    cases = [
        np.array(z, float) for z in zip(*itertools.product(states, actions, noise), strict=True)
    ]
    shape = len(states), len(actions), len(noise)
    rewards = reward(*cases).reshape(shape) @ chances
    landing = np.reshape([index.get(tuple(np.ravel(y)), 0) for y in dynamics(*cases)], shape)
    values = np.zeros(len(states))
    for _ in range(int(20 / (1 - discount))):
        values = (rewards + discount * values[landing] @ chances).max(axis=1)
    return values


def normal_cost(level, periods):
    """Holding at 1 and backlog at 9, when `level` must meet so many periods of N(5, 1) demand."""
    z = (level - 5 * periods) / periods**0.5
    return periods**0.5 * (z + 10 * (NORMAL.pdf(z) - z * NORMAL.sf(z)))


def lead_time():
    """An order arrives two periods later. Return the problem, and the value of a base stock."""

    def dynamics(x, a, w):
        return np.column_stack([(x[:, 0] - w + x[:, 1]).clip(-20, 40), a])

    def reward(x, a, w):
        return -np.maximum(x[:, 0] - w, 9 * (w - x[:, 0]))

    def value(level):
        return -normal_cost(5, 1) - 0.95 * normal_cost(10, 2) - 0.95**2 * 20 * normal_cost(level, 3)

    return control.Problem(dynamics, reward, ([-20, 0], [40, 20]), (0, 20), 0.95), value


BASE_STOCK = 15 + 3**0.5 * NORMAL.ppf(0.9)


def base_stock(level):
    return lambda x: (level - x.sum(axis=-1)).clip(0, 20)


def cake_value(x):
    return (np.log(0.05 * x) + 19 * np.log(0.95)) / 0.05


@case(1)
def regulator_on_a_line():
    problem, noise, value = regulator(1, 1, 1, 0.95, 1000, 10)
    return control.solve(problem, noise).value([0, 7]), [value(0), value(7)]


@case(2)
def regulator_in_the_plane():
    problem, noise, value = regulator([[1, 0.5], [0, 1]], [[0], [1]], 0.2, 0.9, 5, 5)
    return control.solve(problem, noise).value(0), value(0)


@case(2, quick=False)
def regulator_in_a_vast_plane():
    problem, noise, value = regulator([[1, 0.5], [0, 1]], [[0], [1]], 0.2, 0.9, 100, 5)
    return control.solve(problem, noise).value([1, -1]), value([1, -1])


@case(3, quick=False)
def three_regulators():
    problem, noise, value = regulator(np.eye(3), np.eye(3), 1, 0.9, 10, 10)
    return control.solve(problem, noise).value(0), value(0)


@case(3)
def three_regulators_evaluated():
    problem, noise, value = regulator(np.eye(3), np.eye(3), 1, 0.9, 10, 10)
    return control.evaluate(problem, lambda x: -0.5884 * x, noise), value(0)


@case(3, quick=False)
def triple_integrator():
    drift = np.eye(3) + 0.5 * np.eye(3, k=1)
    problem, noise, value = regulator(drift, [[0], [0], [1]], 0.2, 0.9, 10, 10)
    return control.solve(problem, noise).value(0), value(0)


@case(1, tolerance=0.05)
def regret_of_a_timid_regulator():
    problem, noise, value = regulator(1, 1, 1, 0.95, 1000, 10)
    timid = -19 * (1 + 0.5**2) / (1 - 0.95 * 0.5**2)
    found = control.regret(problem, lambda x: np.clip(-0.5 * x, -10, 10), noise)
    return found, value(0) - timid


@case(2)
def inventory_with_a_lead_time():
    problem, value = lead_time()
    return control.solve(problem, stats.norm(5)).value([5, 5]), value(BASE_STOCK)


@case(2, quick=False, tolerance=0.05)
def regret_with_a_lead_time():
    problem, value = lead_time()
    found = control.regret(problem, base_stock(18), stats.norm(5), [5, 5])
    return found, value(BASE_STOCK) - value(18)


@case(2, quick=False, tolerance=1e-4)
def no_regret_with_a_lead_time():
    """The regret is zero, so it is compared with the value."""
    problem, value = lead_time()
    found = control.regret(problem, base_stock(BASE_STOCK), stats.norm(5), [5, 5])
    return value(BASE_STOCK) - found, value(BASE_STOCK)


@case(1)
def cake_eaten_by_shares():
    problem = control.Problem(
        lambda x, a, w: np.maximum((1 - a) * x, 1e-6),
        lambda x, a, w: np.log(a * x),
        (1e-6, 1),
        UNIT,
        0.95,
    )
    return control.solve(problem, [0]).value(0.01), cake_value(0.01)


@case(1)
def cake_eaten_by_amounts():
    problem = control.Problem(
        lambda x, a, w: np.maximum(x - a, 1e-6),
        lambda x, a, w: np.where(a <= x, np.log(a), -np.inf),
        (1e-6, 1),
        UNIT,
        0.95,
    )
    return control.solve(problem, [0]).value([0.01, 1]), cake_value(np.array([0.01, 1]))


@case(1)
def stochastic_growth():
    problem = control.Problem(
        lambda x, a, w: (w * (x - a) ** 0.4).clip(1e-3, 10),
        lambda x, a, w: np.where(a < x, np.log(a), -np.inf),
        (1e-3, 10),
        (0, 10),
        0.96,
    )
    saved, states = 0.4 * 0.96, np.array([0.01, 0.5, 8])
    constant = (np.log(1 - saved) + saved * np.log(saved) / (1 - saved)) / 0.04
    return control.solve(problem, stats.lognorm(0.1)).value(states), constant + np.log(states) / (
        1 - saved
    )


def searching_value(offers, benefit, discount):
    """McCall's value of turning an offer down."""

    def excess(wage):
        gain = integrate.quad(offers.sf, wage, offers.support()[1])[0]
        return wage - benefit - discount / (1 - discount) * gain

    return optimize.brentq(excess, benefit, offers.isf(1e-9)) / (1 - discount)


@case(1)
def job_search_by_offers():
    """The state is the offer in hand, or -1 once a job has been taken for life."""
    problem = control.Problem(
        lambda x, a, w: np.where((a == 1) | (x < 0), -1, w),
        lambda x, a, w: np.where(x < 0, 0, np.where(a == 1, x / 0.05, 2)),
        (-1, 10),
        control.Choices([0, 1]),
        0.95,
    )
    offers = stats.beta(2, 3, scale=10)
    return control.solve(problem, offers).value([1, 9]), [searching_value(offers, 2, 0.95), 180]


@case(1)
def job_search_by_reservation_wage():
    problem = control.Problem(
        lambda x, a, w: np.where(w >= a, 1, x),
        lambda x, a, w: np.where(x > 0.5, 0, np.where(w >= a, w / 0.05, 1)),
        UNIT,
        (0, 20),
        0.95,
    )
    offers = stats.lognorm(0.7)
    return control.solve(problem, offers).value(0), (searching_value(offers, 1, 0.95) - 1) / 0.95


@case(1)
def fixed_order_cost_in_whole_units():
    def dynamics(x, a, w):
        return (x + a - w).clip(0, 37)

    def reward(x, a, w):
        cost = 20 * (a > 0) + np.maximum(x + a - w, 9 * (w - x - a))
        return np.where(x + a <= 37, -cost, -np.inf)

    problem = control.Problem(dynamics, reward, (0, 37), control.Choices(range(38)), 0.95)
    chances = stats.poisson(6).pmf(range(40))
    truth = finite_values(dynamics, reward, range(38), range(38), range(40), chances, 0.95)
    return control.solve(problem, stats.poisson(6)).value([0, 11]), truth[[0, 11]]


@case(1)
def fixed_order_cost_with_backlog():
    """With exponential demand, renewal theory gives the cost of each (s, S) in closed form."""

    def reward(x, a, w):
        return -10 * (a > 0) - np.maximum(x + a - w, 9 * (w - x - a))

    def cost(levels):
        def daily(y):
            return y - 1 + 10 * np.exp(-y)

        low, high = levels
        later = integrate.quad(lambda t: 0.9 * np.exp(-0.1 * t) * daily(high - t), 0, high - low)[0]
        return (10 + daily(high) + later) / (1 - 0.9 * np.exp(-0.1 * (high - low)))

    problem = control.Problem(
        lambda x, a, w: (x + a - w).clip(-30, 30), reward, (-30, 30), (0, 40), 0.9
    )
    return control.solve(problem, stats.expon()).value(0), -optimize.minimize(cost, [1, 5]).fun


@case(1)
def batches_of_7_or_11():
    def dynamics(x, a, w):
        return (x + a - w).clip(0, 30)

    def reward(x, a, w):
        return 3 * np.minimum(x + a, w) - a - 4 * (a > 0) - 0.2 * x - 5 * (x + a > 20)

    problem = control.Problem(dynamics, reward, (0, 30), control.Choices([0, 7, 11]), 0.9)
    truth = finite_values(dynamics, reward, range(31), [0, 7, 11], [2, 5, 9], [1 / 3] * 3, 0.9)
    return control.solve(problem, [2, 5, 9]).value([0, 13]), truth[[0, 13]]


@case(1)
def a_value_with_jumps():
    """Walk at speed 0.1 at most, to a prize for every period beyond 0.73."""
    problem = control.Problem(
        lambda x, a, w: np.minimum(x + a, 1), lambda x, a, w: x >= 0.73, UNIT, (0, 0.1), 0.9
    )
    return control.solve(problem, [0]).value([0, 0.329, 0.331]), 10 * 0.9 ** np.array([8, 5, 4])


@case(1)
def rare_penalty():
    problem = static(lambda x, a, w: -a - 2000 * (w > a), (0, 8))
    best = np.sqrt(2 * np.log(2000 / np.sqrt(2 * np.pi)))
    return control.solve(problem, NORMAL).value(0), -10 * (best + 2000 * NORMAL.sf(best))


@case(1)
def rare_event():
    problem = static(lambda x, a, w: w > NORMAL.isf(1e-4))
    return control.solve(problem, NORMAL).value(0), 1e-3


@case(1, quick=False)
def rare_penalty_on_two_noises():
    problem = static(lambda x, a, w: -a - 500 * (w.sum(axis=1) > a), (0, 10))
    best = 2 * np.sqrt(np.log(500 / np.sqrt(4 * np.pi)))
    return control.solve(problem, [NORMAL] * 2).value(0), -10 * (
        best + 500 * NORMAL.sf(best / 2**0.5)
    )


@case(1)
def stop_loss_under_a_heavy_tail():
    problem = static(lambda x, a, w: np.maximum(w - 30, 0))
    return control.solve(problem, stats.pareto(2.5)).value(0), 10 * 30**-1.5 / 1.5


@case(1)
def three_skewed_noises():
    problem = static(lambda x, a, w: w.prod(axis=1), discount=0.5)
    return control.solve(problem, [stats.gamma(2)] * 3).value(0), 16


@case(1)
def two_goods_on_a_budget():
    def reward(x, a, w):
        return np.where(a @ [1, 2] <= x, a[:, 0] ** 0.3 * a[:, 1] ** 0.6, -np.inf)

    problem = control.Problem(lambda x, a, w: x, reward, (1, 3), ([0, 0], [3, 3]), 0.9)
    return control.solve(problem, [0]).value(2.2), 10 * (2.2 / 3) ** 0.9


def steady_server():
    return control.ServiceAllocation([100] * 3, 30.3, 0.1, 1, 0.9), [stats.norm(10, 0.5)] * 3


@case(3)
def steady_arrivals_split_equally():
    """By Spitzer's identity, the backlog at a geometric time is a compound Poisson sum."""
    periods = np.arange(1, 400)
    mean, deviation = -0.1 * periods, 0.5 * periods**0.5
    above, density = NORMAL.cdf(mean / deviation), NORMAL.pdf(mean / deviation)
    first = 0.9**periods / periods @ (mean * above + deviation * density)
    second = (
        0.9**periods / periods @ ((mean**2 + deviation**2) * above + mean * deviation * density)
    )
    problem, arrivals = steady_server()
    found = control.evaluate(problem, lambda x: [10.1] * 3, arrivals)
    return found, -30.3 - 3 * (second + first**2) / 0.09


@case(3, quick=False)
def steady_arrivals_served_amply():
    """With capacity to spare, each class keeps the net backlog that minimises a period's cost."""

    def cost(net):
        z = (net + 10) / 0.5
        square = 0.25 * ((z**2 + 1) * NORMAL.cdf(z) + z * NORMAL.pdf(z))
        return -0.1 * net + square + 0.09 * 0.5 * (z * NORMAL.cdf(z) + NORMAL.pdf(z))

    problem = control.ServiceAllocation([100] * 3, 60, 0.1, 1, 0.9)
    found = control.solve(problem, steady_server()[1]).value(0)
    return found, -30 * optimize.minimize_scalar(cost, (-12, -10)).fun


@case(1, tolerance=1e-4)
def shop_with_demand_of_2_or_5():
    def values(choices):
        def dynamics(x, a, w):
            return np.maximum(np.minimum(x + choices(x, a), 20) - w, 0)

        def reward(x, a, w):
            left = dynamics(x, a, w)
            return -choices(x, a) - 0.5 * left - 4 * (w + left - np.minimum(x + choices(x, a), 20))

        return finite_values(dynamics, reward, range(21), range(21), [2, 5], [0.5, 0.5], 0.95)[0]

    def rule(x):
        return np.where(x <= 5, 10 - x, 0)

    found = control.regret(control.Inventory(100, 1, 0.5, 4, 0.95), rule, [2, 5])
    return found, values(lambda x, a: a) - values(lambda x, a: rule(x))


@case(1, among=BLIND)
def engine_replacement():
    def value(limit):
        running = integrate.quad(lambda t: 0.95 * np.exp(-0.05 * t) * 0.3 * t, 0, limit)[0]
        wait = 0.95 * np.exp(-0.05 * limit)
        return -(running + 12 * wait) / (1 - wait)

    problem = control.Problem(
        lambda x, a, w: np.minimum((1 - a) * x + w, 200),
        lambda x, a, w: -np.where(a == 1, 12, 0.3 * x),
        (0, 200),
        control.Choices([0, 1]),
        0.95,
    )
    best = -optimize.minimize_scalar(lambda limit: -value(limit), bounds=(1, 50)).fun
    return control.solve(problem, stats.expon()).value([0, 100]), [best, best - 12]


@case(1, among=BLIND)
def consumption_and_portfolio():
    returns = stats.lognorm(0.3, scale=1.0)

    def loss(share):
        return -returns.expect(lambda w: (1.02 + share * (w - 1.02)) ** 0.5)

    problem = control.Problem(
        lambda x, a, w: np.minimum(x * (1 - a[:, 0]) * (1.02 + a[:, 1] * (w - 1.02)), 1000),
        lambda x, a, w: np.sqrt(a[:, 0] * x),
        (0, 1000),
        ([0, 0], [1, 1]),
        0.9,
    )
    growth = 0.9 * optimize.minimize_scalar(loss, bounds=UNIT).fun
    return control.solve(problem, returns).value(1), (1 - growth**2) ** -0.5


@case(1, among=BLIND)
def perpetual_put():
    """The price moves by a factor of 1.1; exercise sends it to 0, where nothing is paid."""
    problem = control.Problem(
        lambda x, a, w: np.minimum((1 - a) * x * w, 5000),
        lambda x, a, w: a * (x > 0) * (100 - x),
        (0, 5000),
        control.Choices([0, 1]),
        0.98,
    )
    fall, steps = (1 - np.sqrt(1 - 0.98**2)) / 0.98, np.arange(30)
    truth = (100 * (1 - 1.1**-steps) * fall**steps).max()
    return control.solve(problem, [1.1, 1 / 1.1]).value(100), truth


@case(2, among=BLIND)
def routing_to_two_queues():
    def dynamics(x, a, w):
        return (x + w[:, :1] * np.column_stack([1 - a, a]) - w[:, 1:]).clip(0, 15)

    def reward(x, a, w):
        return -x @ [1, 1.5]

    rates, queues = np.array([0.8, 0.3, 0.6]), list(itertools.product(range(16), repeat=2))
    events = np.array(list(itertools.product((0, 1), repeat=3)))
    chances = np.where(events, rates, 1 - rates).prod(axis=1)
    truth = finite_values(dynamics, reward, queues, [0, 1], events, chances, 0.97)
    problem = control.Problem(dynamics, reward, ([0, 0], [15, 15]), control.Choices([0, 1]), 0.97)
    policy = control.solve(problem, list(map(stats.bernoulli, rates)))
    return policy.value([[0, 0], [7, 2]]), truth[[0, 7 * 16 + 2]]


@case(1, among=BLIND)
def regulator_with_a_random_gain():
    problem = control.Problem(
        lambda x, a, w: (w[:, 0] * x + a + w[:, 1]).clip(-500, 500),
        lambda x, a, w: -(x**2) - a**2,
        (-500, 500),
        (-500, 500),
        0.9,
    )
    cost = optimize.brentq(lambda p: 1 + 0.9 * p * (0.125 + 1 / (1 + 0.9 * p)) - p, 1, 10)
    policy = control.solve(problem, [stats.gamma(8, scale=1 / 8), stats.laplace()])
    return policy.value([0, 20]), -cost * (np.array([0, 400]) + 18)


@case(2, among=BLIND)
def growth_in_two_sectors():
    """Each good is saved at its own rate, and both savings enter the output of each."""
    shares = np.array([[0.3, 0.2], [0.1, 0.5]])
    problem = control.Problem(
        lambda x, a, w: (w * np.exp(np.log(a * x) @ shares.T)).clip(1e-3, 5),
        lambda x, a, w: np.log((1 - a) * x).sum(axis=1),
        ([1e-3] * 2, [5, 5]),
        ([0.01] * 2, [0.99] * 2),
        0.95,
    )
    slopes = np.linalg.solve(np.eye(2) - 0.95 * shares.T, [1, 1])
    constant = (-np.log(slopes) + (slopes - 1) * np.log(1 - 1 / slopes)).sum() / 0.05
    policy = control.solve(problem, [stats.lognorm(0.2)] * 2)
    return policy.value([1, 0.2]), constant + slopes @ np.log([1, 0.2])


@case(1, among=BLIND)
def retention_of_a_heavy_tailed_loss():
    def reward(x, a, w):
        kept = np.minimum(w, a)
        return -1.3 * (w - kept) - kept - 0.05 * kept**2

    loss = stats.lomax(1.6)
    saved = integrate.quad(lambda t: (0.3 - 0.1 * t) * loss.sf(t), 0, 3)[0]
    return control.solve(static(reward, (0, 50)), loss).value(0), 10 * (saved - 1.3 / 0.6)


@case(1, among=BLIND)
def bold_play():
    """In an unfair game it is best to stake all that is useful, and the value is a fractal."""
    problem = control.Problem(
        lambda x, a, w: (x + a * (2 * w - 1)).clip(0, 1),
        lambda x, a, w: np.where(a <= np.minimum(x, 1 - x), (x < 1) * w * (x + a >= 1), -np.inf),
        UNIT,
        (0, 0.5),
        0.9,
    )
    truth = [0.4, 0.9 * 0.4**2, 0.4 + 0.9 * 0.6 * 0.4]
    return control.solve(problem, stats.bernoulli(0.4)).value([0.5, 0.25, 0.75]), truth


@case(1, among=BLIND)
def harvest_down_to_an_escapement():
    problem = control.Problem(
        lambda x, a, w: w * 3 * (x - a) / (1 + (x - a) / 100),
        lambda x, a, w: np.where(a <= x, a, -np.inf),
        (0, 500),
        (0, 500),
        0.95,
    )
    left = 100 * (2.85**0.5 - 1)
    truth = 200 - left + 19 * (3 * left / (1 + left / 100) - left)
    return control.solve(problem, stats.uniform(0.7, 0.6)).value(200), truth


@case(3, among=BLIND)
def inventory_with_a_longer_lead_time():
    problem = control.Problem(
        lambda x, a, w: np.column_stack([(x[:, 0] - w + x[:, 1]).clip(-20, 40), x[:, 2], a]),
        lambda x, a, w: -np.maximum(x[:, 0] - w, 9 * (w - x[:, 0])),
        ([-20, 0, 0], [40, 20, 20]),
        (0, 20),
        0.9,
    )
    first = sum(0.9**k * normal_cost(5 * k + 5, k + 1) for k in range(3))
    truth = -first - 0.9**3 * 10 * normal_cost(20 + 2 * NORMAL.ppf(0.9), 4)
    return control.solve(problem, stats.norm(5)).value([5, 5, 5]), truth
