"""A reader's own control problem, from any dynamics and reward."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import spsolve

from fastrates.control.grid import box_lattice, chunked, climb, corners, grid_size, interpolate
from fastrates.control.policy import Model, Policy, Rule, Visits, inside, plain
from fastrates.control.quadrature import noise_points
from fastrates.inputs import Array, count, finite, rows
from fastrates.laws import Joint, Sample

Primitive = Callable[[Array, Array, Array], ArrayLike]
Noise = tuple[Array, Array]

# By number of coordinates: the default cells an axis, and those of the first scan over actions.
CELLS = {1: 256, 2: 24, 3: 8}
ACTION_CELLS = {1: 32, 2: 8, 3: 4}
MAX_TRANSITIONS = 3 * 10**7
MAX_ROUNDS = 2000
RARE = 1e-12


class Problem(Model):
    r"""The problem of Section 2, with your own dynamics (5.1) and reward.

    Both functions take arrays ``x, a, w`` with one row for each case. An argument with one
    coordinate has shape ``(n,)``, and one with ``d`` has shape ``(n, d)``.

    Parameters
    ----------
    dynamics, reward
        :math:`f(x, a, w)`, which must stay in the box of states, and :math:`r(x, a, w)`.
    states, actions
        Boxes ``(low, high)`` with up to three coordinates, such as ``(0, 1)`` or
        ``([0, 0], [1, 5])``. With ``actions=(0, 0)`` there is nothing to decide.
    discount
        :math:`\gamma`, in (0, 1).

    Notes
    -----
    Values are interpolated linearly between nodes. A continuous law becomes a quadrature rule that
    grows with the grid, as does a long sample of one variable. Actions are scanned on 33, 9 or 5
    points an axis (for one, two or three axes; more on finer grids) and the best is refined, so a
    narrower peak of :math:`Q` can be missed. Check with `grid_error`: with two or three coordinates
    the default grid is coarse, and values can be off by several percent. A sample of several
    variables is used whole, so the time grows with its length.

    Examples
    --------
    >>> from fastrates.control import solve
    >>> stay = Problem(lambda x, a, w: x, lambda x, a, w: 1, (0, 1), (0, 1), discount=0.999)
    >>> round(float(solve(stay, [0.0]).value(0.5)), 6)
    1000.0
    """

    _fine = 0

    def __init__(
        self,
        dynamics: Primitive,
        reward: Primitive,
        states: ArrayLike,
        actions: ArrayLike,
        discount: float,
    ) -> None:
        for name, function in [("dynamics", dynamics), ("reward", reward)]:
            if not callable(function):
                raise TypeError(f"{name} must be a function of x, a and w")
        self._primitives = {"dynamics": dynamics, "reward": reward}
        super().__init__(_box("states", states), _box("actions", actions), discount)
        if (np.diff(self._states, axis=0) == 0).any():
            raise ValueError("states must have low < high in every coordinate")

    def _call(self, name: str, points: Array, states: Array, actions: Array) -> Array:
        """Evaluate a primitive at every pair of a state and action, for every noise point."""
        # With the long axis contiguous, NumPy works across coordinates several times faster.
        x, a = (plain(z.T.repeat(len(points), axis=1).T) for z in (states, actions))
        w = plain(np.tile(points.T.copy(), len(states)).T)
        try:
            returned = self._primitives[name](x, a, w)
        except (IndexError, TypeError, ValueError) as error:
            shapes = f"x {x.shape}, a {a.shape} and w {w.shape}"
            raise ValueError(f"{name} must accept arrays {shapes}, but raised {error!r}") from error
        result = finite(f"the result of {name}", returned)
        shape = x.shape if name == "dynamics" else (len(x),)
        if result.shape not in [(), shape, (*shape, 1)]:
            raise ValueError(f"{name} must return shape {shape}, got {result.shape}")
        return result.reshape(shape) if result.ndim else np.full(shape, result)

    def _landing(self, noise: Noise, cells: int, states: Array, actions: Array) -> Any:
        """The next states, counted in cells."""
        following = self._call("dynamics", noise[0], states, actions).reshape(-1, states.shape[1])
        low, high = self._states
        positions = (np.asfortranarray(following) - low) * (cells / (high - low))
        if positions.min(initial=0) < 0 or positions.max(initial=0) > cells + 1e-12:
            inside("the next state", plain(following), self._states)
        return positions

    def _q(self, noise: Noise, cells: int, values: Array | None, x: Array, a: Array) -> Array:
        def block(states: Array, actions: Array) -> Array:
            total = self._call("reward", noise[0], states, actions)
            if values is not None:
                positions = self._landing(noise, cells, states, actions)
                total = total + self.discount * interpolate(values, positions, [cells] * x.shape[1])
            return total.reshape(-1, len(noise[1])) @ noise[1]

        return chunked(block, 8 * len(noise[1]), x, a)

    def _transitions(self, noise: Noise, cells: int, states: Array, actions: Array) -> Any:
        origin = np.arange(len(states)).repeat(len(noise[1]))
        mass, shape = np.tile(noise[1], len(states)), (len(states), (cells + 1) ** states.shape[1])
        around = corners(self._landing(noise, cells, states, actions), [cells] * states.shape[1])
        return sum(sparse.csr_array((share * mass, (origin, to)), shape) for to, share in around)

    def _grid(self, cells: int | None) -> tuple[int, Array]:
        cells = cells or CELLS[self._states.shape[1]]
        grid_size(cells, self._states.shape[1])
        return cells, box_lattice(self._states, cells)

    def _noise(self, law: Joint, cells: int) -> Noise:
        width = self._states.shape[1]
        fineness = cells / CELLS[width]
        # A coarser grid is coarser in each coordinate of the noise, so `grid_error` sees both.
        points = 128 * min(fineness, fineness ** len(law.marginals))
        noise = noise_points(law, int(np.clip(points, 16, 1024)))
        transitions = grid_size(cells, width) * len(noise[1])
        count("nodes times noise points", transitions, at_most=MAX_TRANSITIONS)
        return noise

    def _rules(self, law: Joint, cells: int) -> tuple[Noise, Noise]:
        noise, usual = self._noise(law, cells), CELLS[self._states.shape[1]]
        return noise if cells <= usual else self._noise(law, usual), noise

    def _check_tails(self, law: Joint, nodes: Array, actions: Array) -> None:
        """Refuse a reward whose mean is infinite, or lies in outcomes too rare to integrate."""
        if isinstance(law, Sample):
            return
        some = np.linspace(0, len(nodes) - 1, 8).astype(int)

        def sizes(points: Array) -> Array:
            rewards = self._call("reward", points, nodes[some], actions[some])
            return np.abs(rewards).reshape(len(some), -1)

        points, weights = noise_points(law, 128)
        levels = np.array([RARE, 0.5, 1 - RARE])
        low, middle, high = np.transpose([part.quantile(levels) for part in law.marginals])
        ends = np.vstack([np.where(np.eye(len(middle)), end, middle) for end in (low, high)])
        if RARE * sizes(ends).max() > 1e-3 * (sizes(points) @ weights).max() > 0:
            raise ValueError(
                "reward must have a finite mean, but its tail under noise is too heavy"
            )

    def _greedy(
        self, rules: tuple[Noise, Noise], cells: int, values: Any, refine: bool, states: Array
    ) -> Array:
        """Find the peak of Q under the first quadrature rule, and its top under the second."""
        rough, q = (partial(self._q, noise, cells, values) for noise in rules)
        width = self._actions.shape[1]
        finer = np.clip(cells // CELLS[self._states.shape[1]], 1, 4 if width == 1 else 2)
        scan = box_lattice(self._actions, divisions := int(finer) * ACTION_CELLS[width])

        def pick(x: Array) -> Array:
            table = rough(x.repeat(len(scan), axis=0), np.tile(scan, (len(x), 1)))
            return scan[table.reshape(len(x), len(scan)).argmax(axis=1)]

        actions = chunked(pick, len(scan), states)
        if not refine or len(scan) == 1:
            return actions
        ways = [way for way in itertools.product((1, 0, -1), repeat=width) if way > (0,) * width]
        directions = ways * np.diff(self._actions, axis=0) / divisions
        directions = np.unique(directions[directions.any(axis=1)], axis=0)
        return climb(q, states, actions, directions, self._room, False).clip(*self._actions)

    def _solve(self, first: Joint, second: Joint, cells: int | None) -> Policy:
        """Policy iteration: first over the scanned actions, then with refined ones."""
        cells, nodes = self._grid(cells)
        _, noise = rules = self._rules(first, cells)
        # A fine grid starts from the default grid's policy, which leaves little to improve.
        if refine := cells >= 2 * CELLS[nodes.shape[1]]:
            actions = self._solve(first, first, None)._greedy(nodes)
        else:
            actions = self._greedy(rules, cells, None, False, nodes)
        for _ in range(MAX_ROUNDS):
            rewards = self._q(noise, cells, None, nodes, actions)
            moves = self._transitions(noise, cells, nodes, actions)
            values = spsolve(sparse.eye_array(len(nodes)) - self.discount * moves, rewards)
            q = partial(self._q, noise, cells, values)
            proposed = self._greedy(rules, cells, values, refine, nodes)
            held, offered = rewards + self.discount * (moves @ values), q(nodes, proposed)
            error = np.abs(np.maximum(held, offered) - values).max() / (1 - self.discount)
            converged = error <= (1e-7 if refine else 1e-3) * np.abs(values).max()
            if converged and refine:
                break
            if refine and (offered <= held).all():
                raise RuntimeError("discount is too close to 1 for double precision")
            refine = refine or converged or (offered <= held).all()
            actions = np.where((offered > held)[:, None], proposed, actions)
        else:
            raise RuntimeError(f"policy iteration did not converge in {MAX_ROUNDS:,} rounds")
        self._check_tails(first, nodes, actions)
        if second is not first:
            rules = self._rules(second, cells)
        q = partial(self._q, rules[1], cells, values)
        greedy = partial(self._greedy, rules, cells, values, True)
        return Policy(self, cells, float(error), nodes, values, q, greedy)

    def _reward(self, law: Joint, states: Array, actions: Array) -> Array:
        return self._q(noise_points(law, 1024), 1, None, states, actions)

    def _visits(
        self, law: Joint, rule: Rule, start: Array, cells: int | None, jumps: bool
    ) -> Visits:
        cells, nodes = self._grid(cells)
        noise, states = self._noise(law, cells), np.vstack([start, nodes])
        actions = rule(states)
        moves = self.discount * self._transitions(noise, cells, states, actions)
        mass = spsolve((sparse.eye_array(len(nodes)) - moves[1:]).T, moves[:1].toarray()[0])
        return states, actions, (1 - self.discount) * np.append(1, np.maximum(mass, 0))


def _box(name: str, bounds: ArrayLike) -> Array:
    box = rows(name, bounds)
    if len(box) != 2 or not 1 <= box.shape[1] <= 3 or (box[0] > box[1]).any():
        raise ValueError(
            f"{name} must be (low, high), with low <= high and one to three coordinates"
        )
    return box.copy()
