"""The Bellman steps when the next state is ``x - a + w``, clipped, for independent smooth noises.

The mean of a tensor spline is then taken one axis at a time, and is a spline in ``x - a``. So an
action value costs one evaluation, where a rule would need hundreds to follow the clipping.
"""

from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np
from scipy.sparse.linalg import LinearOperator

from fastrates.control.bellman import Bellman, Primitives, Values
from fastrates.control.grid import Grid, Spline
from fastrates.control.quadrature import Quadrature, cloud_of
from fastrates.inputs import Array
from fastrates.laws import Marginal, Mixture

# Around each end of the box, the spline in x - a has a node at each of these quantiles.
LEVELS = np.array([1e-5, 1e-3, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999, 1 - 1e-5])
# On a line, this many points give the mean of a kinked function to five digits.
POINTS = 2**10


class Shifted(Bellman):
    """The steps for such dynamics under a `Mixture`, given the mean reward under a law."""

    exact = True

    def __init__(self, reward: Callable[..., Array], problem: Primitives, rule: Quadrature) -> None:
        super().__init__(problem, rule)
        self.mean_reward = problem.payoff or partial(reward, rule.law)

    def q(self, future: Values, states: Array, actions: Array) -> Array:
        if not isinstance(future, Spline):
            return super().q(future, states, actions)
        self.work += 4 * len(states)
        later = _mean_spline(future, self.rule.law, tuple(self.problem.actions.bounds[1]))
        return self.mean_reward(states, actions) + self.problem.discount * later(states - actions)

    def transitions(self, grid: Grid, actions: Array) -> tuple[Array, LinearOperator]:
        net, mean = _mean_operator(grid, self.rule.law, tuple(self.problem.actions.bounds[1]))
        basis = net.basis(grid.nodes - actions)
        moves = LinearOperator((grid.size,) * 2, lambda table: basis @ mean(table), dtype=float)
        return self.mean_reward(grid.nodes, actions), moves


@lru_cache(maxsize=4)
def _mean_spline(future: Spline, law: Mixture, most: tuple[float, ...]) -> Spline:
    net, mean = _mean_operator(future.grid, law, most)
    return Spline(net, mean(future.coefficients))


@lru_cache(maxsize=4)
def _mean_operator(
    grid: Grid, law: Mixture, most: tuple[float, ...]
) -> tuple[Grid, Callable[[Array], Array]]:
    """A grid of x - a, and the map from a spline's coefficients to those of its mean on it."""
    nets = list(map(_net_axis, grid.axes, law.marginals, most))
    lines = [Grid([axis], grid.degree) for axis in grid.axes]
    factors = [list(map(_mean_matrix, lines, nets, parts)) for parts in law.parts]

    def mean(coefficients: Array) -> Array:
        table = coefficients.reshape(grid.shape)
        parts = [reduce(lambda t, m: np.tensordot(t, m, (0, 1)), each, table) for each in factors]
        return np.tensordot(law.weights, parts, 1).ravel()

    return Grid([net.axes[0] for net in nets], 2), mean


def _net_axis(nodes: Array, noise: Marginal, most: float) -> Grid:
    """Nodes for x - a: twice as close as those for x, and close where the clipping sets in."""
    halved = np.interp(np.arange(0, len(nodes) - 0.5, 0.5), np.arange(len(nodes)), nodes)
    wanted = [*(nodes[[0, -1], None] - noise.quantile(LEVELS)), halved - noise.mean]
    axis = np.linspace(nodes[0] - most, nodes[-1], 4)
    # Halving cells, and not adding the points themselves, leaves no slivers.
    while True:
        counts = [np.histogram(points, axis)[0] for points in wanted]
        if not (crowded := np.max(counts, axis=0) > 1).any():
            return Grid([axis], 2).joined([np.empty(0)])
        axis = np.union1d(axis, (axis[:-1] + np.diff(axis) / 2)[crowded])


def _mean_matrix(line: Grid, net: Grid, noise: Marginal) -> Array:
    """On one axis, the matrix from a spline's coefficients to those of its mean."""
    cloud = cloud_of(Mixture([noise.law]), POINTS)
    landing = (net.nodes + cloud.points.T).clip(*line.axes[0][[0, -1]])
    basis = line.basis(landing.reshape(-1, 1)).toarray().reshape(net.size, -1, line.size)
    return np.linalg.solve(net.collocation.toarray(), cloud.weights @ basis)
