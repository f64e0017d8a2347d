"""The three steps of dynamic programming on a grid: Bellman, greedy and evaluation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, gmres, splu

from fastrates.control.actions import Actions
from fastrates.control.grid import Grid, chunked, inside, plain, round_off, shown
from fastrates.control.optimise import Objective
from fastrates.control.quadrature import Quadrature
from fastrates.inputs import Array, finite

Primitive = Callable[[Array, Array, Array], ArrayLike]
#: From states, one a row, to their values.
Values = Callable[[Array], Array]

# The share of a value that may be lost, over all periods, by missing the very best actions.
ACTION_LOSS = 1e-6
# The next state may leave the box with this probability, as normal noise does far in its tails.
STRAY = 1e-6
# On more nodes than this in the plane or in space, iteration is quicker than elimination.
# Elimination is still the way out where iteration fails, if its fill-in is bearable.
DIRECT_NODES, MAX_DIRECT = 400, 20_000
# The relative residual of such iteration, near round-off since values span many magnitudes.
LINEAR_RESIDUAL = 1e-13


@dataclass(frozen=True)
class Primitives:
    """A problem as the solver sees it.

    A `payoff` is a mean reward that replaces `reward`. A model that knows a quicker way to take the
    steps gives its own subclass of `Bellman` as `steps`.
    """

    dynamics: Primitive
    reward: Primitive
    states: Array
    actions: Actions
    discount: float
    payoff: Objective | None = None
    steps: Callable[["Primitives", Quadrature], "Bellman"] | None = None

    def outcomes(self, x: Array, a: Array, points: Array, weights: Array) -> tuple[Array, Array]:
        """Rewards, with a row for each pair and a column for each noise point; and next states."""
        # With the long axis contiguous, NumPy works across coordinates several times faster.
        cases = [z.T.repeat(len(points), axis=1).T for z in (x, a)]
        cases.append(np.tile(points.T.copy(), len(x)).T)
        if self.payoff:
            rewards = self.payoff(x, a).repeat(len(points))
        else:
            rewards = _call("reward", self.reward, cases, 1)[:, 0]
        landing = cases[0].copy()
        # A forbidden action has no next state, so the dynamics are not asked for one.
        allowed = slice(None) if rewards.min(initial=0) > -np.inf else rewards > -np.inf
        landing[allowed] = _call("dynamics", self.dynamics, [z[allowed] for z in cases], x.shape[1])
        return rewards.reshape(len(x), len(points)), self._confined(landing, weights)

    def _confined(self, landing: Array, weights: Array) -> Array:
        pairs = zip(landing.T, *self.states, strict=True)
        if not len(landing) or all(low <= z.min() and z.max() <= high for z, low, high in pairs):
            return landing
        clipped = landing.clip(*self.states)
        outside = (np.abs(landing - clipped) > round_off(self.states)).any(axis=1)
        if (outside.reshape(-1, len(weights)) @ weights).max() > STRAY:
            inside("the next state", plain(landing), self.states)
        return clipped


def _call(name: str, function: Primitive, cases: list[Array], width: int) -> Array:
    """Call a reader's function, and return its result with `width` columns."""
    x, a, w = map(plain, cases)
    if not len(x):
        return np.empty((0, width))
    try:
        # The natural way to forbid an action also computes the reward that it would not get.
        with np.errstate(all="ignore"):
            result = np.asarray(function(x, a, w))
    except (IndexError, TypeError, ValueError) as error:
        shapes = f"x {x.shape}, a {a.shape} and w {w.shape}"
        raise ValueError(f"{name} must accept arrays {shapes}, but raised {error!r}") from error
    shape = (len(x), width) if width > 1 else (len(x),)
    if result.shape not in [(), shape, (*shape, 1)]:
        raise ValueError(f"{name} must return shape {shape}, got {result.shape}")
    if result.dtype != float:
        result = finite(f"the result of {name}", result)
    result = result.reshape(len(x), width) if result.ndim else np.full((len(x), width), result)
    good = result < np.inf if name == "reward" else np.isfinite(result)
    if not good.all():
        row = good.all(axis=1).argmin()
        found, *at = (shown(z[row]) for z in (result, *cases))
        hint = "; return -inf where an action is not allowed" if name == "reward" else ""
        raise ValueError(f"{name} must be finite, but is {found} at x, a, w = {at}{hint}")
    return result


@dataclass(eq=False)
class Bellman:
    """The Bellman equation (2.4) of a problem, with means taken by a quadrature rule.

    `work` counts the evaluations of the dynamics and the reward.
    """

    problem: Primitives
    rule: Quadrature
    work: int = field(default=0, init=False)

    @property
    def exact(self) -> bool:
        """Whether means have no error of quadrature."""
        return self.rule.exact

    @property
    def flat(self) -> float:
        """The relative loss that the search for one period's action accepts."""
        return ACTION_LOSS * (1 - self.problem.discount)

    def returns(self, future: Values, x: Array, a: Array, points: Array, weights: Array) -> Array:
        """The reward plus the discounted future, for each pair and each noise point."""
        self.work += len(x) * len(points)
        rewards, landing = self.problem.outcomes(x, a, points, weights)
        return rewards + self.problem.discount * future(landing).reshape(rewards.shape)

    def q(self, future: Values, states: Array, actions: Array) -> Array:
        """The Bellman step: the action values (2.3), if the next state is worth `future`."""
        points, weights = self.rule.points, self.rule.weights

        def block(x: Array, a: Array) -> Array:
            return self.returns(future, x, a, points, weights) @ weights

        return chunked(block, 4 * len(points), states, actions)

    def greedy(self, future: Values, states: Array, guesses: list[Array]) -> tuple[Array, Array]:
        """The greedy step (2.6): the best actions, and their values."""
        q = partial(self.q, future)
        actions, values = self.problem.actions.best(q, states, guesses, self.flat)
        if np.isinf(values).any():
            raise ValueError(
                f"no allowed action was found in state {shown(states[values.argmin()])}, where "
                "the reward is -inf for all that were tried; allow one, or shrink the box of states"
            )
        return actions, values

    def evaluate(self, grid: Grid, actions: Array) -> tuple[Array, Array]:
        """The evaluation step: the value (2.2) of taking these actions at the nodes.

        Also return the value that the absolute rewards would have.
        """
        rewards, moves = self.transitions(grid, actions)
        solve = inverse(grid, self.problem.discount * moves)
        values, sizes = (grid.collocation @ solve(r) for r in (rewards, np.abs(rewards)))
        return values, np.maximum(sizes, np.abs(values))

    def transitions(self, grid: Grid, actions: Array) -> tuple[Array, Any]:
        """The mean rewards at the nodes, and the map from a spline to its means after them."""
        return self.step(grid.basis, grid.nodes, actions)

    def step(
        self, basis: Callable[[Array], Any], states: Array, actions: Array
    ) -> tuple[Array, Any]:
        """The mean reward of each pair, and the mean of a sparse basis at its next state."""
        points, weights = self.rule.points, self.rule.weights
        self.work += len(states) * len(points)

        def block(x: Array, a: Array) -> tuple[Array, Any]:
            rewards, landing = self.problem.outcomes(x, a, points, weights)
            starts = len(weights) * np.arange(len(x) + 1)
            layout = np.tile(weights, len(x)), np.arange(len(landing)), starts
            return rewards @ weights, sparse.csr_array(layout, (len(x), len(landing))) @ basis(
                landing
            )

        def join(parts: list[Any]) -> tuple[Array, Any]:
            rewards, moves = zip(*parts, strict=True)
            return np.concatenate(rewards), sparse.vstack(moves)

        return chunked(block, len(points), states, actions, join=join)


def inverse(grid: Grid, moves: Any) -> Callable[[Array], Array]:
    """A function from r to the spline that equals ``r + moves @ itself``, by its coefficients."""

    def eliminate() -> Callable[[Array], Array]:
        return splu(sparse.csc_array(grid.collocation - moves)).solve

    if sparse.issparse(moves) and (len(grid.axes) == 1 or grid.size <= DIRECT_NODES):
        return eliminate()
    matrix = aslinearoperator(grid.collocation) - aslinearoperator(moves)
    guide = LinearOperator(matrix.shape, grid.coefficients, dtype=float)

    def solve(target: Array) -> Array:
        found, failed = gmres(matrix, target, rtol=LINEAR_RESIDUAL, restart=100, maxiter=4, M=guide)
        # What is left unsolved shows in the residuals, and so in the estimate of the error.
        return (
            eliminate()(target)
            if failed and sparse.issparse(moves) and grid.size <= MAX_DIRECT
            else found
        )

    return solve
