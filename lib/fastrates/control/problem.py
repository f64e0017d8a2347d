"""A reader's own control problem, from any dynamics and reward."""

from dataclasses import replace

import numpy as np
from joblib import wrap_non_picklable_objects
from numpy.typing import ArrayLike

from fastrates.control.actions import Box, Choices, Following, Strategy
from fastrates.control.adaptive import Refinable, solve_on_grid
from fastrates.control.bellman import Primitive, Primitives
from fastrates.control.collocation import Collocation
from fastrates.control.grid import Grid, check_size, even_axes
from fastrates.control.model import TOLERANCE, Model, Solution, Tolerance, Visits
from fastrates.control.optimise import Objective
from fastrates.control.quadrature import Quadrature
from fastrates.inputs import Array, rows
from fastrates.laws import Joint

# An occupancy measure has this many cells an axis, by number of coordinates, and noise points.
VISIT_CELLS, VISIT_POINTS = {1: 256, 2: 24, 3: 8}, 256


class Problem(Model):
    r"""The problem of Section 2, with your own dynamics (5.1) and reward.

    Both functions take arrays ``x, a, w`` with one row for each case. An argument with one
    coordinate has shape ``(n,)``, and one with ``d`` has shape ``(n, d)``.

    Parameters
    ----------
    dynamics
        :math:`f(x, a, w)`, which must stay in the box of states.
    reward
        :math:`r(x, a, w)`. It is ``-inf`` where an action is not allowed in a state.
    states
        A box ``(low, high)`` with up to three coordinates, such as ``(0, 1)`` or
        ``([0, 0], [1, 5])``. A generous box costs little.
    actions
        Such a box, or `Choices`. With ``(0, 0)`` there is nothing to decide.
    discount
        :math:`\gamma`, in (0, 1).

    Notes
    -----
    The solver refines its grid and its quadrature until the estimated error is within the
    tolerance; see `solve`. The estimate rests on finitely many evaluations, so it can miss a spike
    that is narrower than their spacing: at first 1/32 of the box on a line, 1/8 in the plane and
    1/6 in space for states, and 1/16, 1/8 and 1/4 for actions. List isolated actions as `Choices`.

    Examples
    --------
    Eat a cake, but no more than is left.

    >>> import numpy as np
    >>> from fastrates import control
    >>> cake = control.Problem(
    ...     dynamics=lambda x, a, w: x - a,
    ...     reward=lambda x, a, w: np.where(a <= x, np.sqrt(a), -np.inf),
    ...     states=(0, 1),
    ...     actions=(0, 1),
    ...     discount=0.8,
    ... )
    >>> policy = control.solve(cake, [0])
    >>> round(float(policy.action(1)), 2), round(float(policy.value(1)), 1)
    (0.36, 1.7)
    """

    def __init__(
        self,
        dynamics: Primitive,
        reward: Primitive,
        states: ArrayLike,
        actions: ArrayLike | Choices | Box,
        discount: float,
    ) -> None:
        for name, function in [("dynamics", dynamics), ("reward", reward)]:
            if not callable(function):
                raise TypeError(f"{name} must be a function of x, a and w")
        allowed = actions if isinstance(actions, Choices | Box) else Box(_box("actions", actions))
        super().__init__(_box("states", states), allowed, discount)
        if (np.diff(self.states, axis=0) == 0).any():
            raise ValueError("states must have low < high in every coordinate")
        # Wrapped so, lambdas can be pickled, and a policy can cross to another process.
        dynamics, reward = map(wrap_non_picklable_objects, (dynamics, reward))
        self.primitives = Primitives(dynamics, reward, self.states, allowed, self.discount)

    def solve(
        self, first: Joint, second: Joint, cells: int | None, tolerance: float = TOLERANCE
    ) -> Solution:
        return solve_on_grid(
            self.primitives, [first] if second is first else [first, second], cells, tolerance
        )

    def total(
        self,
        law: Joint,
        strategy: Strategy,
        start: Array,
        cells: int | None,
        tolerance: Tolerance,
        payoff: Objective | None = None,
    ) -> tuple[float, Visits]:
        first = solve_on_grid(
            self._following(strategy, payoff), [law], cells, tolerance.relative, start
        )
        solution, _, values = first.answer(start, None, tolerance)
        return float(values[0]), solution.visits(start)

    def visits(self, law: Joint, strategy: Strategy, start: Array, cells: int | None) -> Visits:
        check_size(cells or 1, width := start.shape[1])
        grid = Grid(even_axes(self.states, cells or VISIT_CELLS[width]), 1)
        if not cells:
            visited = self.total(law, strategy, start, None, Tolerance())[1].states
            grid = grid.joined([np.unique(column) for column in visited.T])
        rule = Quadrature.of(law, VISIT_POINTS, 2 * VISIT_POINTS)
        found = Collocation(self._following(strategy, None), grid, [rule], start, fixed=True)
        return Refinable(found).visits(start)

    def _following(self, strategy: Strategy, payoff: Objective | None) -> Primitives:
        return replace(
            self.primitives, actions=Following(strategy, self.actions.bounds), payoff=payoff
        )


def _box(name: str, bounds: ArrayLike) -> Array:
    box = rows(name, bounds)
    if len(box) != 2 or not 1 <= box.shape[1] <= 3 or (box[0] > box[1]).any():
        hint = "; to list actions, use Choices" if name == "actions" else ""
        raise ValueError(
            f"{name} must be (low, high), with low <= high and one to three coordinates{hint}"
        )
    return box.copy()
