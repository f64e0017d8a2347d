"""The parts of the solver, each against its own oracle."""

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import NdBSpline

from fastrates import control
from fastrates.control.actions import Box
from fastrates.control.bellman import Bellman
from fastrates.control.grid import Grid
from fastrates.control.model import Model, Solution, Visits
from fastrates.control.quadrature import Quadrature
from fastrates.laws import as_joint


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("width", [1, 3])
def test_splines_agree_with_scipy_and_reproduce_polynomials(degree, width):
    rng = np.random.default_rng(width)
    grid = Grid([np.sort([0, 1, *rng.random(3 + axis)]) for axis in range(width)], degree)
    points, table = np.vstack([rng.random((50, width)), grid.nodes]), rng.random(grid.shape)
    theirs = NdBSpline(grid.knots, table, degree)(points)
    assert grid.basis(points) @ table.ravel() == pytest.approx(theirs)
    spline = grid.interpolate((grid.nodes**degree).prod(axis=1))
    assert spline(points) == pytest.approx((points**degree).prod(axis=1))


def test_a_rule_keeps_the_moments_and_the_support_of_a_sample():
    table = np.random.default_rng(0).poisson([3, 40, 9], (5000, 3)).cumsum(axis=1)
    rule = Quadrature.of(as_joint(table), size=30, whole=0)
    assert 30 <= len(rule.points) < 45 and (rule.weights > 0).all()
    assert set(map(tuple, rule.points)) <= set(map(tuple, table))
    assert rule.weights @ rule.points == pytest.approx(table.mean(axis=0))
    assert rule.points.T * rule.weights @ rule.points == pytest.approx(table.T @ table / 5000)


def test_policy_iteration_from_the_public_steps():
    problem = control.Problem(
        lambda x, a, w: a, lambda x, a, w: 3 * x - 2 * a, (0, 1), control.Choices([0, 1]), 0.9
    )
    steps = Bellman(problem.primitives, Quadrature.of(as_joint([0]), 1, 1))
    grid = Grid([np.array([0.0, 1.0])], 1)
    idle = grid.interpolate(steps.evaluate(grid, np.zeros((2, 1)))[0])
    assert steps.q(idle, grid.nodes, grid.nodes) == pytest.approx([0, 3.7])
    actions, values = steps.greedy(idle, grid.nodes, [])
    assert actions.tolist() == [[1], [1]] and values == pytest.approx([0.7, 3.7])
    assert steps.evaluate(grid, actions)[0] == pytest.approx([7, 10])


@pytest.mark.parametrize(
    ("objective", "best"),
    [
        (lambda a: -np.abs(a[:, 0] - 2 * a[:, 1]) * 9 - (a[:, 0] - 0.613) ** 2, [0.613, 0.3065]),
        (lambda a: np.where(a @ [3, 1] <= 1, a.prod(axis=1), -np.inf), [1 / 6, 1 / 2]),
        (lambda a: np.where(a.max(axis=1) <= 1e-7, a.min(axis=1) ** 0.5, -np.inf), [1e-7, 1e-7]),
    ],
)
def test_the_search_follows_ridges_and_walls(objective, best):
    box = Box(np.array([[0.0, 0], [1, 1]]))
    found, _ = box.best(lambda x, a: 1 + objective(a), np.zeros((1, 1)), [], 1e-12)
    assert found[0] == pytest.approx(best, rel=1e-3)


def test_a_new_model_needs_only_the_protocol():
    class Guess(Solution):
        cells, bellman_error, nodes, values = 1, 0.0, np.zeros((1, 1)), np.zeros(1)

        def __init__(self, mean):
            self.mean = mean

        def q(self, states, actions):
            return -((actions[:, 0] - self.mean) ** 2)

        def greedy(self, states):
            return np.full_like(states, self.mean)

        def error(self, states):
            return np.zeros(len(states))

    class GuessTheMean(Model):
        def solve(self, first, second, cells, tolerance=None):
            return Guess(second.marginals[0].mean)

        def visits(self, law, strategy, start, cells):
            return Visits(start, strategy(start), np.ones(1))

        def total(self, law, strategy, start, cells, tolerance, payoff=None):
            visits = self.visits(law, strategy, start, cells)
            each = (payoff or self.solve(law, law, cells).q)(visits.states, visits.actions)
            return each[0] / (1 - self.discount), visits

    box = np.array([[0.0], [9]])
    model = GuessTheMean(box, Box(box), 0.5)
    policy = control.learn(model, [0, 0, 4, 6])
    assert control.regret(model, policy, stats.gamma(2)) == pytest.approx(2 * 3**2)
    assert control.growth_exponent(policy, 0, [0.1, 1]) == pytest.approx(2)
