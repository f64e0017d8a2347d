"""What every control problem provides, and the greedy policy that solving one returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, finite, number
from fastrates.laws import Joint

Rule = Callable[[Array], Array]
Visits = tuple[Array, Array, Array]


def parameters(**named: ArrayLike) -> Array:
    """Stack non-negative parameters, one a row; a single number serves every coordinate."""
    columns = {name: column(name, value) for name, value in named.items()}
    width = max(map(len, columns.values()))
    for name, values in columns.items():
        if len(values) not in (1, width) or not width:
            raise ValueError(f"{name} must be one number or {width or 'more'}, got {len(values)}")
        number(name, values.min(), at_least=0)
    return np.array(np.broadcast_arrays(*columns.values()))


def inside(name: str, points: ArrayLike, box: Array) -> Array:
    """Return points of `box` with their coordinates on a last axis, or refuse them."""
    array, (low, high) = finite(name, points), box
    if not array.ndim or (len(low) == 1 and not hasattr(points, "columns")):
        array = array[..., None].repeat(len(low), axis=-1)
    if array.shape[-1] != len(low):
        raise ValueError(f"{name} must have {len(low)} coordinates, got shape {array.shape}")
    clipped = array.clip(low, high)
    round_off = 1e-12 * (high - low + np.abs(box).max(axis=0))
    outside = (np.abs(array - clipped) > round_off).any(axis=-1)
    if outside.any():
        found, corner, opposite = (p.squeeze().tolist() for p in (array[outside][0], low, high))
        raise ValueError(f"{name} {found} is outside the box from {corner} to {opposite}")
    return clipped


def plain(points: Array) -> Array:
    """Drop a last axis that holds a single coordinate."""
    return points[..., 0] if points.shape[-1] == 1 else points


def check_workload(name: str, law: Joint, moments: int) -> None:
    """Refuse noise that can be negative, or that makes the expected cost infinite."""
    for part in law.marginals:
        # A normal law far above zero is let through.
        if (chance := float(part.cdf(-1e-300))) > (0 if part.discrete else 1e-6):
            raise ValueError(f"{name} must not be negative, but is with probability {chance:.2g}")
        moment, word = (part.mean, "mean") if moments == 1 else (part.mean_square, "variance")
        if not np.isfinite(moment):
            raise ValueError(f"{name} must have a finite {word}, but its law gives {moment}")


class Model(ABC):
    """A discounted control problem on boxes. Its methods take states and actions one a row."""

    _noise_width: int | None = None
    _action_total = np.inf
    # A grid with more cells than this is as good a judge of regret as the default one.
    _fine: float = np.inf

    def __init__(self, states: Array, actions: Array, discount: float) -> None:
        self._states, self._actions = states, actions
        self._discount = number("discount", discount, above=0, below=1)

    @property
    def discount(self) -> float:
        r"""The discount factor :math:`\gamma`."""
        return self._discount

    @abstractmethod
    def _solve(self, first: Joint, second: Joint, cells: int | None) -> Policy:
        """Solve (5.2) under `first`, and form (5.3) under `second`."""

    @abstractmethod
    def _reward(self, law: Joint, states: Array, actions: Array) -> Array:
        """The mean reward."""

    @abstractmethod
    def _visits(
        self, law: Joint, rule: Rule, start: Array, cells: int | None, jumps: bool
    ) -> Visits:
        """The occupancy measure: states, starting with `start`; the actions there; masses.

        `jumps` says that the rule may be discontinuous.
        """

    def _split(self, law: Joint) -> list[tuple[Model, Joint]]:
        """Independent problems whose values add up to this one's."""
        return [(self, law)]

    def _state_rows(self, name: str, states: ArrayLike) -> Array:
        return inside(name, states, self._states).reshape(-1, self._states.shape[1])

    def _one_state(self, name: str, state: ArrayLike) -> Array:
        if len(found := self._state_rows(name, state)) != 1:
            raise ValueError(f"{name} must be one state, got {len(found)}")
        return found

    def _feasible(self, name: str, actions: ArrayLike) -> Array:
        checked = inside(name, actions, self._actions)
        if (checked.sum(axis=-1) > self._action_total * (1 + 1e-9)).any():
            raise ValueError(f"{name} adds up to more than the capacity {self._action_total}")
        return checked

    def _room(self, actions: Array, direction: Array) -> Array:
        """How many steps in `direction` each action can take and stay feasible."""
        room = np.full(len(actions), np.inf)
        for axis in np.flatnonzero(direction):
            wall = self._actions[int(direction[axis] > 0), axis]
            room = np.minimum(room, (wall - actions[:, axis]) / direction[axis])
        if (rise := direction.sum()) > 0:
            room = np.minimum(room, (self._action_total - actions.sum(axis=1)) / rise)
        return np.maximum(room, 0)


@dataclass(frozen=True, eq=False)
class Policy:
    """An action-value function :math:`Q` and its greedy policy (2.6), from `solve` or `learn`.

    States and actions are numbers or arrays. With several coordinates, those go on the last axis,
    and a single number stands for all of them.

    Attributes
    ----------
    problem
        The problem that was solved.
    cells : int
        Cells on each axis of the grid.
    bellman_error : float
        A bound on the distance of `node_values` from the exact solution of the Bellman equation on
        this grid. For the error of the grid itself, see `grid_error`.
    nodes, node_values : ndarray
        The grid, one state a row, and the solution :math:`V` on it. Nested grids follow each other.
    items : tuple of Policy
        For an `Inventory` of several items, the policy of each. They hold the grids.
    """

    problem: Model = field(repr=False)
    cells: int
    bellman_error: float
    nodes: Array = field(repr=False)
    node_values: Array = field(repr=False)
    _q: Callable[[Array, Array], Array] = field(repr=False)
    _greedy: Rule = field(repr=False)
    items: tuple[Policy, ...] = field(default=(), repr=False)

    def action(self, state: ArrayLike) -> Any:
        """The action that maximises :math:`Q(x, a)`; it is not confined to the grid."""
        x = inside("state", state, self.problem._states)
        actions = self._greedy(x.reshape(-1, x.shape[-1]))
        return plain(actions.reshape(*x.shape[:-1], actions.shape[1]))[()]

    def value(self, state: ArrayLike) -> Any:
        r"""The value :math:`\max_a Q(x, a)`: a reward, so minus the cost."""
        return self.q(state, self.action(state))

    def q(self, state: ArrayLike, action: ArrayLike) -> Any:
        """The action value :math:`Q(x, a)` of (2.3) or (5.3); the arguments broadcast."""
        x = inside("state", state, self.problem._states)
        a = self.problem._feasible("action", action)
        try:
            shape = np.broadcast_shapes(x.shape[:-1], a.shape[:-1])
        except ValueError:
            shapes = f"state {np.shape(state)}, action {np.shape(action)}"
            raise ValueError(f"the shapes do not broadcast: {shapes}") from None
        x, a = (np.broadcast_to(z, (*shape, z.shape[-1])).reshape(-1, z.shape[-1]) for z in (x, a))
        return self._q(x, a).reshape(shape)[()]
