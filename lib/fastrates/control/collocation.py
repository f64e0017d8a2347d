"""Solve a Bellman equation at the nodes of one grid, and estimate the error at any state."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fastrates.control.bellman import ACTION_LOSS, Bellman, Primitives, Values
from fastrates.control.grid import ROUND_OFF, Grid, representatives
from fastrates.control.quadrature import Quadrature
from fastrates.control.residuals import Chain, Probe, Residuals
from fastrates.inputs import Array

# By the degree of the spline, the most rounds of policy iteration. With degree 1 it converges,
# though news may spread by one node a round. With degree 2 it need not; a finer grid helps.
MAX_ROUNDS = {1: 2000, 2: 10}
# So many states that are really reached join the test points.
SCOUTS = 32


@dataclass(eq=False)
class Collocation:
    """Policy iteration on a grid, until the values are within `precision` of its fixed point.

    The first of the `rules` gives V, and the last gives Q. The quadrature is checked most closely
    in the states that follow those of `focus`. The error of a `fixed` grid is not counted.
    """

    problem: Primitives
    grid: Grid
    rules: list[Quadrature]
    focus: Array
    fixed: bool
    precision: float = 2 * ACTION_LOSS
    start: "Collocation | None" = None

    def __post_init__(self) -> None:
        self.bellmans = [(self.problem.steps or Bellman)(self.problem, rule) for rule in self.rules]
        bellman, nodes, patience = self.bellmans[0], self.grid.nodes, 1 - self.problem.discount
        if self.start:
            self.actions, _ = bellman.greedy(self.start.future, nodes, self.start.guesses(nodes))
        else:
            self.actions, _ = bellman.greedy(lambda x: np.zeros(len(x)), nodes, [])
        blind, self.start = not self.start, None
        for _ in range(MAX_ROUNDS[self.grid.degree]):
            self.values, self.sizes = bellman.evaluate(self.grid, self.actions)
            self.future: Values = self.grid.interpolate(self.values)
            if self.grid.degree == 1 or blind:
                self.actions, best = bellman.greedy(self.future, nodes, [self.actions])
            else:
                q = partial(bellman.q, self.future)
                self.actions, best = self.problem.actions.improve(
                    q, nodes, self.actions, bellman.flat
                )
            self.unsolved = np.abs(best - self.values)
            self.round_off = ROUND_OFF * np.abs(self.values).max()
            if (self.unsolved <= self.precision * patience * self.sizes + self.round_off).all():
                break

    @cached_property
    def cost(self) -> int:
        """The evaluations of the dynamics and the reward up to the first time that this is read."""
        return sum(bellman.work for bellman in self.bellmans)

    def guesses(self, states: Array) -> list[Array]:
        """Actions worth trying: that of the nearest node, and a blend of those around."""
        blend = self.grid.linear.basis(states) @ self.actions
        return [self.actions[self.grid.nearest(states)], blend]

    def q(self, states: Array, actions: Array) -> Array:
        return self.bellmans[-1].q(self.future, states, actions)

    def greedy(self, states: Array) -> Array:
        return self.bellmans[-1].greedy(self.future, states, self.guesses(states))[0]

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.bellmans[0], self.grid, self.grid.nodes, self.actions)

    @cached_property
    def mass(self) -> Array:
        """The discounted visits to each node from the states of `focus`."""
        return self.chain.visits(self.grid.linear.basis(self.focus).sum(axis=0))

    @cached_property
    def probes(self) -> list[Probe]:
        """For each rule, its error at the nodes."""
        nodes = self.grid, self.grid.nodes, self.actions, self.mass
        return [Probe(bellman, self.future, *nodes) for bellman in self.bellmans]

    @cached_property
    def residuals(self) -> Residuals:
        bellman, grid = self.bellmans[0], self.grid
        tables = np.zeros((len(grid.axes), np.prod(grid.place_shape)))
        if not self.fixed:
            groups = [*map(grid.test_points, range(len(tables))), self._scouts()]
            ends = np.cumsum([len(group) for group in groups[:-1]])
            *tested, scouted = np.split(self.residual(np.vstack(groups)), ends)
            tables = np.array([grid.by_place(*pair) for pair in enumerate(tested)])
            places = grid.places(groups[-1])
            unexpected = np.maximum(scouted - self.expected(groups[-1], tables.sum(axis=0)), 0)
            in_cell = np.array(np.unravel_index(places, grid.place_shape)) % 2
            for table, inside in zip(tables, in_cell, strict=True):
                np.maximum.at(table, places, unexpected * inside)
        own = self.unsolved + sum(probe.of_rule + probe.of_cloud for probe in self.probes)
        return Residuals(bellman, self.future, self.chain, self.actions, tables, own)

    def residual(self, states: Array) -> Array:
        """By how much the Bellman equation fails in these states."""
        _, best = self.bellmans[0].greedy(self.future, states, self.guesses(states))
        return np.abs(best - self.future(states))

    def expected(self, states: Array, table: Array) -> Array:
        """The most that the test points, and the nodes, lead us to expect of `residual`."""
        return 2 * (
            table[self.grid.places(states)] + self.grid.linear.interpolate(self.unsolved)(states)
        )

    def _scouts(self) -> Array:
        """States that are really reached, as a cell may hide what its test point does not show."""
        rule, some = self.rules[0], np.unique(representatives(self.mass, SCOUTS))
        _, landing = self.problem.outcomes(
            self.grid.nodes[some], self.actions[some], rule.points, rule.weights
        )
        chances = np.outer(self.mass[some], rule.weights).ravel()
        return landing[np.unique(representatives(np.sqrt(chances), SCOUTS))]


class Estimate:
    """The values of some pairs, or of some states under their best actions, and their errors."""

    def __init__(self, solution: Collocation, states: Array, actions: Array | None) -> None:
        self.solution, self.states = solution, states
        residuals, grid, bellman = solution.residuals, solution.grid, solution.bellmans[-1]
        discount = solution.problem.discount
        self.actions = solution.greedy(states) if actions is None else actions
        self.values = solution.q(states, self.actions)
        self.step = Chain(bellman, grid, states, self.actions)
        later = np.abs(grid.interpolate(solution.sizes)(states))
        self.sizes = np.where(np.isfinite(self.values), later, 0)
        self.probe = Probe(
            bellman, solution.future, grid, states, self.actions, np.ones(len(states))
        )
        self.errors = residuals.after(self.step)
        self.surprise = np.zeros(len(states))
        if actions is None and not solution.fixed:
            hopeful, loss = residuals.hopeful(states, self.actions)
            if loss.any():
                self.step = Chain(bellman, grid, states, hopeful)
                self.errors = np.maximum(self.errors, residuals.after(self.step) - loss)
            same = len(solution.rules) == 1
            own = (
                np.abs(self.values - solution.future(states)) if same else solution.residual(states)
            )
            # A residual here that the test points did not lead us to expect may well recur.
            unexpected = own - solution.expected(states, residuals.table)
            self.surprise = np.maximum(unexpected, 0) * discount / (1 - discount)
        self.errors += self.surprise + self.probe.of_rule + self.probe.of_cloud
        self.errors[np.isinf(self.values)] = 0
