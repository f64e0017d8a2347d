"""Estimate the error of an approximate value function, and find where it comes from.

By Proposition 2.1 the error in a value is the Bellman residual, summed over the states that follow
it. The residual has three sources: interpolation along each axis, quadrature, and iteration that
has not finished. Each is measured, and summed in absolute value along a Markov chain on the nodes.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from fastrates.control.bellman import Bellman, Values, inverse
from fastrates.control.grid import Grid, representatives
from fastrates.control.optimise import pick
from fastrates.control.quadrature import Quadrature
from fastrates.inputs import Array

# A check of a rule against its cloud may evaluate this many cases, or cost as much as trying this
# many actions at every pair; but it looks at no fewer pairs than this.
PROBE_WORK, PROBE_ACTIONS, FEWEST_PROBES = 2**16, 8, 4
# So many rivals of the measured actions are tried, between these shares of the box away.
RIVALS, RIVAL_REACH = 32, (1e-3, 0.2)


class Chain:
    """Where pairs of a state and an action lead: to which nodes, linearly, and to which places."""

    def __init__(self, bellman: Bellman, grid: Grid, states: Array, actions: Array) -> None:
        def basis(points: Array) -> Any:
            layout = np.ones(len(points)), grid.places(points), np.arange(len(points) + 1)
            places = sparse.csr_array(layout, (len(points), np.prod(grid.place_shape)))
            return sparse.hstack([grid.linear.basis(points), places], format="csr")

        self.rewards, both = bellman.step(basis, states, actions)
        both = bellman.problem.discount * both
        self.grid, self.nodes, self.places = grid, both[:, : grid.size], both[:, grid.size :]

    def sum(self, each: Array) -> Array:
        """For a chain on the nodes, the discounted sum of `each` from every node on."""
        return inverse(self.grid.linear, self.nodes)(each)

    def visits(self, arrivals: Array) -> Array:
        """For a chain on the nodes, the discounted number of visits that follow these arrivals."""
        return np.maximum(inverse(self.grid.linear, self.nodes.T)(arrivals), 0)


@dataclass(eq=False)
class Probe:
    """The error of one period's mean at each pair: measured at some, and lent to their neighbours.

    Half of those that are measured follow `mass`, and half are spread over all the pairs.
    """

    bellman: Bellman
    future: Values
    grid: Grid
    states: Array
    actions: Array
    mass: Array

    def __post_init__(self) -> None:
        rule, size = self.bellman.rule, len(self.states)
        self.of_rule, self.of_cloud = np.zeros((2, size))
        if self.bellman.exact or not size:
            return
        work = max(PROBE_WORK, PROBE_ACTIONS * size * len(rule.points))
        self._count = count = max(work // len(rule.cloud.points), FEWEST_PROBES)
        self._chosen = self._owners = np.arange(size)
        if size > count:
            mixed = self.mass / self.mass.sum() + 1 / size
            # A shuffle keeps the even steps from falling in line with the rows of a grid.
            order = np.random.default_rng(len(rule.points)).permutation(size)
            self._chosen = np.unique(order[representatives(mixed[order], count)])
            scaled = self.actions / np.where(
                widths := np.ptp(self.bellman.problem.actions.bounds, axis=0), widths, 1
            )
            marks = np.hstack([self.grid.positions(self.states) / self.grid.shape, scaled])
            self._owners = KDTree(marks[self._chosen]).query(marks)[1]
        self._table = self._tabulate(self.states[self._chosen], self.actions[self._chosen])
        self.of_rule = rule.error(self._table)[self._owners]
        self.of_cloud = rule.cloud.error(self._table)[self._owners]

    def _tabulate(self, states: Array, actions: Array) -> Array:
        cloud = self.bellman.rule.cloud
        table = self.bellman.returns(self.future, states, actions, cloud.points, cloud.weights)
        allowed = np.isfinite(table)
        if allowed.all():
            return table
        # An outcome that forbids the action must be found by the rule, however rare it is.
        size = np.abs(table).max(axis=1, where=allowed, initial=1, keepdims=True)
        rarity = np.maximum(~allowed @ cloud.weights, np.finfo(float).eps)
        return np.where(allowed, table, -size / rarity[:, None]) * allowed.any(
            axis=1, keepdims=True
        )

    def evidence(self, mass: Array) -> tuple[Array, Array, Array]:
        """Integrands for `Quadrature.refined`, with their importance and the error to excuse.

        Nearby pairs join the measured ones, or else the rule would suit only those. An error at
        such a rival does no harm unless it could make the rival look best.
        """
        importance: Any = np.bincount(self._owners, mass, len(self._chosen))
        rng, rule = np.random.default_rng(len(self.bellman.rule.points)), self.bellman.rule
        some = representatives(importance, min(self._count, RIVALS))
        x, a = self.states[self._chosen[some]], self.actions[self._chosen[some]]
        reach = rng.permutation(np.geomspace(*RIVAL_REACH, len(x)))[:, None]
        moved = self.grid.points(self.grid.positions(x) + rng.uniform(-0.5, 0.5, x.shape))
        moved[::2] = x[::2]
        others = self.bellman.problem.actions.nudged(moved, a, reach * rng.uniform(-1, 1, a.shape))
        rivals = self._tabulate(moved, others)
        loss = (
            (self._table[some] - rivals) @ rule.cloud.weights + self.future(moved) - self.future(x)
        )
        return (
            np.vstack([self._table, rivals]),
            np.append(importance, np.full(len(x), importance.sum() / len(x))),
            np.append(np.zeros(len(importance)), np.maximum(loss, 0) / 4),
        )


def refined_rule(
    rule: Quadrature, probes: list[tuple[Probe, Array]], goal: float, hope: float, size: int
) -> Quadrature:
    """The rule, cut until its error at these probes, weighted by their masses, is within `goal`."""
    evidence = [probe.evidence(mass) for probe, mass in probes if mass.any()]
    table, importance, excused = map(np.concatenate, zip(*evidence, strict=True))
    return rule.refined(table, importance, excused, goal, hope, size)


class Residuals:
    """The error at each node of a value function, given what it takes from each period.

    `tables` has, for each axis, the residual that interpolation along it leaves at each place.
    `own` is the residual at the nodes. The greedy policy may shun states only because their values
    are too low, so the chain takes other actions wherever the errors could hide a gain.
    """

    def __init__(
        self,
        bellman: Bellman,
        future: Values,
        chain: Chain,
        actions: Array,
        tables: Array,
        own: Array,
    ) -> None:
        self.bellman, self.future, self.chain, self.tables = bellman, future, chain, tables
        self.grid, self.table = chain.grid, tables.sum(axis=0)
        self.errors = np.maximum(chain.sum(own + chain.places @ self.table), 0)
        if self.table.any():
            hopeful, loss = self.hopeful(self.grid.nodes, actions)
            if loss.any():
                self.chain = Chain(bellman, self.grid, self.grid.nodes, hopeful)
                more = self.chain.sum(own - loss + self.chain.places @ self.table)
                self.errors = np.maximum(self.errors, more)

    def hopeful(self, states: Array, actions: Array) -> tuple[Array, Array]:
        """The actions that are best if every value is too low by its error, and what they lose."""
        errors = self.grid.linear.interpolate(self.errors)

        def raised(points: Array) -> Array:
            return self.future(points) + errors(points) + self.table[self.grid.places(points)]

        rivals = self.bellman.problem.actions.rivals(states)
        if rivals.shape[1] == 1:
            return actions, np.zeros(len(states))
        q = partial(self.bellman.q, raised)
        found, worth, _ = pick(q, states, rivals)
        rows = np.flatnonzero(worth > q(states, actions))
        result, loss = actions.copy(), np.zeros(len(states))
        result[rows] = found[rows]
        usual, hopeful = (
            self.bellman.q(self.future, states[rows], a[rows]) for a in (actions, found)
        )
        loss[rows] = np.maximum(usual - hopeful, np.finfo(float).tiny)
        return result, loss

    def after(self, step: Chain) -> Array:
        """The error that the pairs of `step` inherit from the states that follow them."""
        return step.nodes @ self.errors + step.places @ self.table
