"""Sets of actions, each of which can find its own best member."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from fastrates.control import grid
from fastrates.control.optimise import MAX_SWEEPS, Objective, climb, crawl, pick
from fastrates.inputs import Array, count, rows

#: From states to the actions taken there, one a row.
Strategy = Callable[[Array], Array]

# By number of coordinates, the cells an axis of the first scan, and of a thorough one.
SCAN_CELLS = {1: 16, 2: 8, 3: 4}
THOROUGH_CELLS = {1: 512, 2: 32, 3: 12}
# Line searches settle a smooth function of several actions in about this many sweeps.
SMOOTH_SWEEPS = 6
# A simplex can collapse on a ridge, so the search starts again from where it stopped.
RESTARTS = 4
# Shares of a capacity that are added up in floating point may exceed it by this share.
OVERSHOOT = 1e-9
MAX_CHOICES = 100_000


class Actions(ABC):
    """What a solver needs of a set of actions. `flat` is the relative loss that it accepts."""

    #: The lowest and the highest value of each coordinate.
    bounds: Array
    #: Whether `rivals` gives all the actions.
    listed = True

    @abstractmethod
    def rivals(self, states: Array) -> Array:
        """For each state, a few actions that stand for all."""

    def best(
        self, objective: Objective, states: Array, guesses: list[Array], flat: float
    ) -> tuple[Array, Array]:
        """The action that maximises the objective in each state, and the maximum."""
        return pick(objective, states, self.rivals(states))[:2]

    def improve(
        self, objective: Objective, states: Array, actions: Array, flat: float
    ) -> tuple[Array, Array]:
        """As `best`, but free to look only near `actions`."""
        return self.best(objective, states, [], flat)

    def nudged(self, states: Array, actions: Array, shifts: Array) -> Array:
        """Actions near these, moved if they can be by `shifts`, in shares of the bounds."""
        return actions

    def room(self, actions: Array, directions: Array) -> Array:
        """How many steps in its direction each action can take and stay feasible."""
        return np.zeros(len(actions))

    def thorough(self) -> "Actions":
        """The same set, searched more closely."""
        return self


class Choices(Actions):
    """A list of the actions that a `Problem` may take.

    Parameters
    ----------
    options
        Numbers, or a table with one action a row.

    Examples
    --------
    >>> from fastrates import control
    >>> batches = control.Choices([0, 7, 11])
    >>> fit = control.Problem(lambda x, a, w: x, lambda x, a, w: -abs(a - w), (0, 1), batches, 0.9)
    >>> float(control.solve(fit, [6, 8, 20]).action(0))
    7.0
    """

    def __init__(self, options: ArrayLike) -> None:
        self.options = rows("options", options).copy()
        count("the number of options", len(self.options), at_most=MAX_CHOICES)
        self.bounds = np.array([self.options.min(axis=0), self.options.max(axis=0)])

    def rivals(self, states: Array) -> Array:
        return _for_each(states, self.options)

    def spread(self, size: int) -> Array:
        return self.options

    def feasible(self, name: str, actions: ArrayLike) -> Array:
        given = grid.inside(name, actions, self.bounds)
        listed = self.options[KDTree(self.options).query(given)[1]]
        if (other := (np.abs(given - listed) > grid.round_off(self.bounds)).any(axis=-1)).any():
            raise ValueError(f"{name} {grid.shown(given[other][0])} is not among the Choices")
        return listed


class Following(Actions):
    """No choice at all: solving a problem with these actions evaluates the strategy."""

    def __init__(self, strategy: Strategy, bounds: Array) -> None:
        self.strategy, self.bounds = strategy, bounds

    def rivals(self, states: Array) -> Array:
        return self.strategy(states)[:, None]

    def nudged(self, states: Array, actions: Array, shifts: Array) -> Array:
        return self.strategy(states)

    def best(
        self, objective: Objective, states: Array, guesses: list[Array], flat: float
    ) -> tuple[Array, Array]:
        return self.improve(objective, states, self.strategy(states), flat)

    def improve(
        self, objective: Objective, states: Array, actions: Array, flat: float
    ) -> tuple[Array, Array]:
        values = objective(states, actions)
        if np.isinf(values).any():
            x, a = (grid.shown(z[values.argmin()]) for z in (states, actions))
            raise ValueError(f"the policy's action {a} is not allowed in state {x}")
        return actions, values


class Box(Actions):
    """All actions between two corners whose coordinates add up to at most `total`."""

    listed = False

    def __init__(self, bounds: Array, total: float = np.inf, cells: int | None = None) -> None:
        self.bounds, self.total, self._cells = bounds, total, cells
        self._widths = bounds[1] - bounds[0]

    def feasible(self, name: str, actions: ArrayLike) -> Array:
        checked = grid.inside(name, actions, self.bounds)
        if (checked.sum(axis=-1) > self.total * (1 + OVERSHOOT)).any():
            raise ValueError(f"{name} adds up to more than the capacity {self.total}")
        return checked

    def project(self, actions: Array) -> Array:
        """Feasible actions near these. With a `total`, the lower corner must be 0."""
        clipped = actions.clip(*self.bounds)
        if self.total == np.inf:
            return clipped
        return clipped / np.maximum(clipped.sum(axis=-1, keepdims=True) / self.total, 1)

    def spread(self, size: int) -> Array:
        points = grid.spread(self.bounds, size)
        return points[points.sum(axis=1) <= self.total * (1 + OVERSHOOT)]

    def room(self, actions: Array, directions: Array) -> Array:
        gaps = np.where(directions > 0, self.bounds[1] - actions, actions - self.bounds[0])
        speeds = np.abs(directions)
        if self.total < np.inf:
            gaps = np.column_stack([gaps, self.total - actions.sum(axis=1)])
            speeds = np.column_stack([speeds, directions.sum(axis=1)])
        steps = np.divide(gaps, speeds, out=np.full(gaps.shape, np.inf), where=speeds > 0)
        return np.maximum(steps.min(axis=1), 0)

    def nudged(self, states: Array, actions: Array, shifts: Array) -> Array:
        return self.project(actions + shifts * self._widths)

    def thorough(self) -> "Box":
        if self._cells or not self._widths.any():
            return self
        return Box(self.bounds, self.total, THOROUGH_CELLS[len(self._widths)])

    def directions(self, steps: Array) -> Array:
        """A step along each axis; with a `total`, also from each coordinate to each other."""
        axes = np.eye(len(steps))[steps > 0]
        pairs = itertools.combinations(axes, 2) if self.total < np.inf else []
        swaps = [(one - other) * (steps * (one + other)).max() for one, other in pairs]
        return np.array([*(axes * steps), *swaps])

    @cached_property
    def _axes(self) -> list[Array]:
        return grid.even_axes(self.bounds, self._cells or SCAN_CELLS[len(self._widths)])

    def rivals(self, states: Array) -> Array:
        return _for_each(states, self.project(grid.lattice(self._axes)))

    def best(
        self, objective: Objective, states: Array, guesses: list[Array], flat: float
    ) -> tuple[Array, Array]:
        """Climb from the best of a scan and the guesses, and from the scan's second peak."""
        options = self.rivals(states)
        actions, values, table = pick(objective, states, options)
        landscape = table.reshape(len(states), *map(len, self._axes))
        around = ndimage.maximum_filter(landscape, (1,) + (3,) * len(self._axes), mode="nearest")
        lesser = (landscape == around).reshape(table.shape) & (table < values[:, None])
        peaks = np.where(lesser, table, -np.inf)
        others = np.flatnonzero(np.isfinite(peaks).any(axis=1))
        seconds = options[others, peaks[others].argmax(axis=1)]
        if guesses:
            trials = np.stack([actions, *map(self.project, guesses)], axis=1)
            actions, values, _ = pick(objective, states, trials)
        # Where the scan has hardly entered the allowed set, no line from it need lead inside.
        if (
            lost := np.isfinite(table).sum(axis=1) < max(len(self.directions(self._widths)), 1) ** 2
        ).any():
            nooks = _for_each(states[lost], self._nooks())
            trials = np.stack([actions[lost], pick(objective, states[lost], nooks)[0]], axis=1)
            actions[lost], values[lost], _ = pick(objective, states[lost], trials)
        if np.isinf(values).any():
            return actions, values
        starts = np.vstack([states, states[others]]), np.vstack([actions, seconds])
        actions, values = self.improve(objective, *starts, flat)
        wins = len(states) + np.flatnonzero(values[len(states) :] > values[others])
        winners = others[wins - len(states)]
        actions[winners], values[winners] = actions[wins], values[wins]
        return actions[: len(states)], values[: len(states)]

    def _nooks(self) -> Array:
        """A close scan that also crowds towards the bounds and 0, where narrow sets tend to lie."""
        cells, axes = THOROUGH_CELLS[len(self._widths)], []
        for low, high in self.bounds.T:
            gaps = (high - low) * np.geomspace(grid.ROUND_OFF, 0.1, cells // 4)
            points = [np.linspace(low, high, cells + 1), low + gaps, high - gaps, gaps, -gaps, [0]]
            axes.append(np.unique(np.concatenate(points).clip(low, high)))
        return self.project(grid.lattice(axes))

    def improve(
        self, objective: Objective, states: Array, actions: Array, flat: float
    ) -> tuple[Array, Array]:
        steps = self._widths / (max(map(len, self._axes)) - 1 or 1)
        ways = self.directions(steps)
        sweeps = SMOOTH_SWEEPS if len(ways) > 1 else MAX_SWEEPS

        def within(x: Array, a: Array) -> Array:
            """The objective at the nearest feasible action, as a search may step outside."""
            return objective(x, self.project(a))

        actions, values, settled = climb(
            within, states, actions, ways, self.room, flat, sweeps=sweeps
        )
        rough = np.flatnonzero(~settled & (len(ways) > 1))
        for restart in range(RESTARTS):
            if not len(rough):
                break
            inward = np.where(actions[rough] > self.bounds.mean(axis=0), -1, 1) / (-3) ** restart
            edges = np.vstack([0 * steps, np.diag(steps)[steps > 0] / 2])
            corners = actions[rough, None] + inward[:, None] * edges
            found, worth = crawl(within, states[rough], corners, flat)
            gained = worth - values[rough] > flat * np.abs(worth)
            rough = rough[gained]
            actions[rough], values[rough] = self.project(found[gained]), worth[gained]
        return self.project(actions), values


def _for_each(states: Array, actions: Array) -> Array:
    return np.broadcast_to(actions, (len(states), *actions.shape))
