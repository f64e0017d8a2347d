"""The greedy policy that solving a problem returns."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.control.grid import inside, plain
from fastrates.control.model import (
    CANCELLATION,
    Answer,
    Labels,
    Model,
    Solution,
    Tolerance,
    by_label,
)
from fastrates.inputs import Array, same_rows


class Policy:
    """An action-value function :math:`Q` and its greedy policy (2.6), from `solve` or `learn`.

    States and actions are numbers or arrays. With several coordinates, those go on the last axis,
    and a single number stands for all of them. Pandas labels are matched to those of the items.

    Unless `cells` fixed the grid, a question about a state where the solution is not yet accurate
    refines it first, or raises `AccuracyError`. Earlier answers can move, within the tolerance.
    A policy can be pickled, to cross to another process; that is not a format for storage.

    Attributes
    ----------
    problem
        The problem that was solved.
    cells : int
        Cells on the longest axis of the grid.
    bellman_error : float
        How far `node_values` are from solving the Bellman equation on this grid: the largest
        residual, over one minus the discount. For the whole error, see `error`.
    nodes, node_values : ndarray
        The grid, one state a row, and the solution :math:`V` on it. Nested grids follow each other.
        A default grid is accurate only where questions have needed it to be.
    items : tuple of Policy
        For an `Inventory` of several items, the policy of each. They hold the grids.
    labels
        The names of the items or classes, if the parameters or the observations had any.
    """

    def __init__(
        self,
        problem: Model,
        solution: Solution,
        tolerance: float,
        labels: Labels = None,
        items: tuple["Policy", ...] = (),
    ) -> None:
        self.problem, self.solution, self.tolerance = problem, solution, tolerance
        self.labels, self.items = labels, items

    def __repr__(self) -> str:
        return f"Policy(cells={self.cells}, bellman_error={self.bellman_error:.2g})"

    cells = property(lambda self: self.solution.cells)
    bellman_error = property(lambda self: self.solution.bellman_error)
    nodes = property(lambda self: self.solution.nodes)
    node_values = property(lambda self: self.solution.values)

    def action(self, state: ArrayLike) -> Any:
        """The action that maximises :math:`Q(x, a)`; it is not confined to the grid."""
        x, shape = self._rows(state)
        final = self.solution.final
        actions = self.solution.greedy(x) if final else self._answer(x, None, share=1).actions
        return plain(actions.reshape(*shape, actions.shape[1]))[()]

    def value(self, state: ArrayLike) -> Any:
        r"""The value :math:`\max_a Q(x, a)`: a reward, so minus the cost."""
        x, shape = self._rows(state)
        return self._answer(x, None).values.reshape(shape)[()]

    def error(self, state: ArrayLike) -> Any:
        """An estimate of the error in `value`, from the grid and the quadrature together.

        It is no bound, but it usually errs on the safe side. It leaves out the error of sampling.
        """
        x, shape = self._rows(state)
        return self._answer(x, None).solution.error(x).reshape(shape)[()]

    def q(self, state: ArrayLike, action: ArrayLike) -> Any:
        """The action value :math:`Q(x, a)` of (2.3) or (5.3); the arguments broadcast."""
        # A Series runs over the states if they have one coordinate, and otherwise over coordinates.
        widths = self.problem.states.shape[1], self.problem.actions.bounds.shape[1]
        over_states = {
            np.ndim(z) > 1 or n == 1 for z, n in zip((state, action), widths, strict=True)
        }
        if over_states == {True}:
            state, action = same_rows(state=state, action=action)
        x = inside("state", by_label("state", state, self.labels), self.problem.states)
        a = self.problem.actions.feasible("action", by_label("action", action, self.labels))
        try:
            shape = np.broadcast_shapes(x.shape[:-1], a.shape[:-1])
        except ValueError:
            shapes = f"state {np.shape(state)}, action {np.shape(action)}"
            raise ValueError(f"the shapes do not broadcast: {shapes}") from None
        x, a = (np.broadcast_to(z, (*shape, z.shape[-1])).reshape(-1, z.shape[-1]) for z in (x, a))
        return self._answer(x, a).values.reshape(shape)[()]

    def _rows(self, state: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        x = inside("state", by_label("state", state, self.labels), self.problem.states)
        return x.reshape(-1, x.shape[-1]), x.shape[:-1]

    def _answer(self, states: Array, actions: Array | None, share: float = CANCELLATION) -> Answer:
        answer = self.solution.answer(states, actions, Tolerance(self.tolerance, share))
        self.solution = answer.solution
        return answer


class Separate(Solution):
    """The solution of independent parts, each with one coordinate of the state and the action."""

    def __init__(self, parts: list[Solution]) -> None:
        self.parts, self.nodes, self.values = parts, np.empty((0, len(parts))), np.empty(0)
        self.cells = max(part.cells for part in parts)
        self.bellman_error = sum(part.bellman_error for part in parts)

    def q(self, states: Array, actions: Array) -> Array:
        return np.sum(
            [p.q(states[:, [i]], actions[:, [i]]) for i, p in enumerate(self.parts)], axis=0
        )

    def greedy(self, states: Array) -> Array:
        return np.hstack([part.greedy(states[:, [i]]) for i, part in enumerate(self.parts)])

    def error(self, states: Array) -> Array:
        return np.sum([part.error(states[:, [i]]) for i, part in enumerate(self.parts)], axis=0)
