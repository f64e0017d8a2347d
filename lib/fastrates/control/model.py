"""What a control model provides. A new one subclasses `Model`, and needs no other file changed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastrates.control.actions import Box, Choices, Strategy
from fastrates.control.grid import inside
from fastrates.control.optimise import Objective
from fastrates.inputs import Array, column, in_order, labels_of, number, same_rows
from fastrates.laws import Joint

Labels = Sequence[Any] | None

# The relative error of a value, unless the caller asks for another.
TOLERANCE = 0.005
# Near a value of zero no relative error can be met. It then counts against this share of the
# rewards' absolute sum, which has gains and losses that do not cancel.
CANCELLATION = 0.01
# A solution is a second opinion on another if its error is this many times as large.
ROUGHER = 2
# A normal law far above zero is let through as a workload, if it is negative no more often.
RARELY_NEGATIVE = 1e-6


class AccuracyError(RuntimeError):
    """The tolerance was not reached. The message has the estimated error, and what to try."""


@dataclass(frozen=True)
class Tolerance:
    """The error allowed in a value: `relative` to it or a `share` of its rewards; or `absolute`."""

    relative: float = TOLERANCE
    share: float = CANCELLATION
    absolute: float = 0.0

    def allowed(self, values: Any, sizes: Any = 0) -> Any:
        scale = np.maximum(np.abs(values), self.share * sizes)
        return np.maximum(self.relative * scale, self.absolute)


class Answer(NamedTuple):
    """Actions and their values, with the solution that gave them."""

    solution: "Solution"
    actions: Array
    values: Array


class Visits(NamedTuple):
    """An occupancy measure: states, the first being the start; the actions there; masses."""

    states: Array
    actions: Array
    mass: Array


class Solution(ABC):
    """An approximation of Q, which never changes. States and actions come one a row."""

    cells: int
    bellman_error: float
    nodes: Array
    values: Array
    #: Whether no question can lead to a finer solution.
    final = True

    @abstractmethod
    def q(self, states: Array, actions: Array) -> Array:
        """The action values."""

    @abstractmethod
    def greedy(self, states: Array) -> Array:
        """The actions that maximise `q`."""

    @abstractmethod
    def error(self, states: Array) -> Array:
        """An estimate of the error in the values of these states."""

    def answer(self, states: Array, actions: Array | None, tolerance: Tolerance) -> Answer:
        """The values of these actions, or of the best ones; from a finer solution if need be."""
        actions = self.greedy(states) if actions is None else actions
        return Answer(self, actions, self.q(states, actions))

    def rougher(self, states: Array, actions: Array) -> tuple["Solution", float]:
        """A less accurate solution that is at hand, and how many times this one's error it has."""
        return self, 1

    def finer(self, states: Array, actions: Array, enough: float) -> "Solution":
        """A solution that is much more accurate at these pairs, unless `enough` is already met."""
        return self


class Model(ABC):
    """A discounted control problem. Its methods take states and actions one a row.

    Attributes
    ----------
    states : ndarray
        The lowest and the highest value of each coordinate of the state.
    actions : Box or Choices
        The feasible actions.
    noise_width : int or None
        The number of coordinates that the noise must have, if that is known.
    labels
        The names of the items or classes, if the parameters had any.
    """

    noise_width: int | None = None
    labels: Labels = None

    def __init__(self, states: Array, actions: Box | Choices, discount: float) -> None:
        self.states, self.actions = states, actions
        self._discount = number("discount", discount, above=0, below=1)

    @property
    def discount(self) -> float:
        r"""The discount factor :math:`\gamma`."""
        return self._discount

    @abstractmethod
    def solve(
        self, first: Joint, second: Joint, cells: int | None, tolerance: float = TOLERANCE
    ) -> Solution:
        """Solve (5.2) under `first`, and form (5.3) under `second`.

        Questions will come with this `tolerance`, so there is no need to do better.
        """

    @abstractmethod
    def visits(self, law: Joint, strategy: Strategy, start: Array, cells: int | None) -> Visits:
        """The occupancy measure of a strategy."""

    @abstractmethod
    def total(
        self,
        law: Joint,
        strategy: Strategy,
        start: Array,
        cells: int | None,
        tolerance: Tolerance,
        payoff: Objective | None = None,
    ) -> tuple[float, Visits]:
        """The discounted sum of `payoff`, or of the reward; and where the strategy goes."""

    def optimum(self, law: Joint, cells: int | None) -> Solution:
        """The solution by which regret is judged."""
        return self.solve(law, law, cells)

    def parts(self, law: Joint) -> list[tuple["Model", Joint]]:
        """Check the law, and return independent problems whose values add up to this one's."""
        return [(self, law)]

    def labels_for(self, noise: Any) -> Labels:
        """The labels of a state's coordinates. One for each noise, they may come from the noise."""
        return self.labels or (labels_of(noise) if (self.noise_width or 0) > 1 else None)

    def state_rows(self, name: str, states: ArrayLike, labels: Labels) -> Array:
        """Check states, and return them one a row."""
        return inside(name, by_label(name, states, labels), self.states).reshape(
            -1, self.states.shape[1]
        )

    def one_state(self, name: str, state: ArrayLike, labels: Labels) -> Array:
        """Check a single state, and return it as a row."""
        if len(found := self.state_rows(name, state, labels)) != 1:
            raise ValueError(f"{name} must be one state, got {len(found)}")
        return found


def by_label(name: str, values: Any, labels: Labels) -> Any:
    """Put the coordinates of a pandas object in the order of the problem's items."""
    return in_order(name, values, labels, "the problem's items")


def parameters(**named: Any) -> tuple[Array, Labels]:
    """Stack non-negative parameters, one a row; a single number serves every coordinate."""
    named = dict(zip(named, same_rows(**named), strict=True))
    columns = {name: column(name, value) for name, value in named.items()}
    width = max(map(len, columns.values()))
    for name, values in columns.items():
        if len(values) not in (1, width) or not width:
            raise ValueError(f"{name} must be one number or {width or 'more'}, got {len(values)}")
        number(name, values.min(), at_least=0)
    indexes = [tuple(v.index) for v in named.values() if labels_of(v) and len(v) == width > 1]
    return np.array(np.broadcast_arrays(*columns.values())), indexes[0] if indexes else None


def check_workload(name: str, law: Joint, moments: int) -> None:
    """Refuse noise that can be negative, or that makes the expected cost infinite."""
    for part in law.marginals:
        chance = float(part.cdf(-np.finfo(float).tiny))
        if chance > (0 if part.discrete else RARELY_NEGATIVE):
            raise ValueError(f"{name} must not be negative, but is with probability {chance:.2g}")
        moment, word = (part.mean, "mean") if moments == 1 else (part.mean_square, "variance")
        if not np.isfinite(moment):
            raise ValueError(f"{name} must have a finite {word}, but its tail is too heavy")
