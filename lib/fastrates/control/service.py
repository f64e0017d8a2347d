"""Example 2: one server shared among classes of work."""

import itertools
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import NdBSpline, make_interp_spline

from fastrates.control.grid import Walk, box_lattice, chunked, climb, iterate, lattice
from fastrates.control.laws import Law, Marginal
from fastrates.control.policy import (
    MAX_NODES,
    Model,
    Policy,
    Rule,
    Visits,
    check_workload,
    parameters,
)
from fastrates.inputs import Array, count, number

# The fewest and the most cells an axis that are chosen by default, for one to three classes.
CELLS = {1: (1024, 16384), 2: (96, 256), 3: (32, 32)}
COARSE_ACTIONS = {1: 256, 2: 32, 3: 12}


class ServiceAllocation(Model):
    r"""Example 2: divide a limited capacity among one to three classes of work.

    With backlog :math:`x`, service :math:`a` and arrivals :math:`\Xi`, class :math:`i` is left with
    :math:`z_i = (x_i + \Xi_i - a_i)_+`. The period costs :math:`\sum_i c_i a_i + h_i z_i^2`, and
    the next backlog is :math:`\min(z, b)`. The limit :math:`\sum_i a_i \le \zeta` couples them.

    Parameters
    ----------
    buffer
        :math:`b`, the largest backlog: a number, or one for each class.
    capacity
        :math:`\zeta`, the total service in one period.
    service_cost, holding_cost
        :math:`c` and :math:`h`: numbers, or one for each class.
    discount
        :math:`\gamma`, in (0, 1).

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import solve
    >>> problem = ServiceAllocation(6, 2.5, service_cost=4, holding_cost=[1, 2], discount=0.9)
    >>> solve(problem, [stats.expon(), stats.expon()]).action([0, 5]).round(3).tolist()
    [0.0, 2.5]
    """

    def __init__(
        self,
        buffer: ArrayLike,
        capacity: float,
        service_cost: ArrayLike,
        holding_cost: ArrayLike,
        discount: float,
    ) -> None:
        self._buffer, self._price, self._holding = parameters(
            buffer=buffer, service_cost=service_cost, holding_cost=holding_cost
        )
        number("buffer", self._buffer.min(), above=0)
        self._noise_width = count("the number of classes", len(self._buffer), at_most=3)
        self._fine = CELLS[self._noise_width][0]
        self._action_total = number("capacity", capacity, above=0)
        most = np.minimum(self._buffer, self._action_total)
        super().__init__(np.outer([0, 1], self._buffer), np.outer([0, 1], most), discount)

    def _split(self, law: Law) -> list[tuple[Model, Law]]:
        check_workload("arrivals", law, moments=2)
        return [(self, law)]

    def _reward(self, law: Law, states: Array, actions: Array) -> Array:
        squares = map(_mean_square, law.marginals, (states - actions).T)
        return -actions @ self._price - self._holding @ list(squares)

    def _default_cells(self, law: Law) -> int:
        """Enough cells to resolve arrivals; if possible, with nodes at capacity and atoms."""
        spreads = [part.spread or np.inf for part in law.marginals]
        most = int(np.clip(8 * max(self._buffer / spreads), *CELLS[len(spreads)]))
        if self._buffer.max() / most > max(part.mean for part in law.marginals) / 2 > 0:
            raise ValueError(
                f"buffer spans over {most // 2} mean arrivals, too many for the default grid; "
                "lower it, or choose cells and check them with grid_error"
            )
        marks = list(self._actions[1] / self._buffer)
        for part, buffer in zip(law.marginals, self._buffer, strict=True):
            marks.extend(part.knots[:2] / buffer if part.discrete else [])
        choices = np.arange(most, int(0.9 * most), -1)
        counts = np.outer(choices, marks)
        return int(choices[(np.abs(counts - counts.round()) < 1e-9).sum(axis=1).argmax()])

    def _walk(self, law: Law, cells: int | None) -> tuple[Walk, Array]:
        cells = cells or self._default_cells(law)
        count(
            f"the grid size at cells={cells}", (cells + 1) ** len(self._buffer), at_most=MAX_NODES
        )
        steps = self._buffer / cells
        below = np.ceil(self._actions[1] / steps - 1e-9).astype(int).clip(1)
        return Walk(law._bins(steps, cells + below), [cells] * len(steps), below), steps

    def _solve(self, first: Law, second: Law, cells: int | None) -> Policy:
        """Iterate V(x) = max J(x - a) - c x, where J is the worth of the net backlog x - a."""
        walk, steps = self._walk(first, cells)
        cells, discount = int(walk.cells[0]), self.discount
        net = [step * np.arange(-k, cells + 1) for step, k in zip(steps, walk.below, strict=True)]

        def immediate(law: Law) -> Array:
            terms = zip(self._price, self._holding, law.marginals, net, strict=True)
            return reduce(np.add.outer, [c * y - h * _mean_square(w, y) for c, h, w, y in terms])

        nodes = box_lattice(self._states, cells)
        bill, now = (nodes @ self._price).reshape(walk.cells + 1), immediate(first)

        def bounds(relative: Array) -> tuple[Array, float]:
            """One sweep, then the middle and half-width of MacQueen's bounds on the solution."""
            values = relative.reshape(bill.shape)
            updated = self._best(now + discount * walk.expect(values), steps, walk.below) - bill
            change = (updated - values) * (discount / (1 - discount))
            low, high = change.min(), change.max()
            return updated + (low + high) / 2, (high - low) / 2

        def sweep(relative: Array) -> tuple[Array, float, bool]:
            values, error = bounds(relative)
            scale = max(np.abs(values).max(), bill.flat[-1])
            return (values - values.mean()).ravel(), error, error <= 1e-8 * scale

        values, error = bounds(iterate(sweep, np.zeros(len(nodes))))
        fresh = walk if second is first else self._walk(second, cells)[0]
        worth = immediate(second) + discount * fresh.expect(values)
        spline = _spline(net, worth)

        def q(states: Array, actions: Array) -> Array:
            return spline(states - actions) - states @ self._price

        def greedy(states: Array) -> Array:
            return self._refine(spline, worth, steps, walk.below, states)

        return Policy(self, cells, float(error), nodes, values.ravel(), q, greedy)

    def _best(self, worth: Array, steps: Array, below: Array) -> Array:
        """The maximum of worth(x - a) over a on the grid or on the edge of the feasible set."""
        size, steps, below = len(worth) - int(below[0]), steps.tolist(), below.tolist()
        limits = self._actions[1].tolist()
        # windows[j][i] is the maximum over 2**j neighbours on the first axis, from i on.
        windows = [worth]
        while 2 * (width := 2 ** (len(windows) - 1)) <= below[0] + 1:
            windows.append(np.maximum(windows[-1][:-width], windows[-1][width:]))

        def served(table: Array, axis: int, amount: float) -> Array:
            whole = int(amount + 1e-9)
            start = below[axis] - whole
            part = table[(slice(None),) * axis + (slice(start, start + size),)]
            if (share := amount - whole) < 1e-9:
                return part
            return part + share * (served(table, axis, whole + 1) - part)

        def best(axis: int, spare: float) -> Array:
            most = max(min(spare, limits[axis]), 0) / steps[axis]
            whole = int(most + 1e-9)
            edge = [most] if most - whole > 1e-9 else []
            if axis:
                amounts = [*range(whole + 1), *edge]
                options = (
                    served(best(axis - 1, spare - k * steps[axis]), axis, k) for k in amounts
                )
                return reduce(np.maximum, options)
            power = (whole + 1).bit_length() - 1
            halves = [served(windows[power], 0, k) for k in (whole, 2**power - 1)]
            return reduce(np.maximum, halves + [served(worth, 0, k) for k in edge])

        return best(worth.ndim - 1, self._action_total)

    def _refine(
        self, spline: NdBSpline, worth: Array, steps: Array, below: Array, states: Array
    ) -> Array:
        """Scan a lattice of actions, since overflow can create several peaks; then climb."""
        stride = np.ceil(below / COARSE_ACTIONS[len(steps)])
        counts = lattice([np.arange(0, k + 1, s) for k, s in zip(below, stride, strict=True)])
        inside = (counts * steps <= self._actions[1] * (1 + 1e-12)).all(axis=1)
        counts = counts[inside & (counts @ steps <= self._action_total * (1 + 1e-12))]
        offsets = np.ravel_multi_index(counts.T.astype(int), worth.shape)
        nearest = np.ravel_multi_index((np.rint(states / steps).astype(int) + below).T, worth.shape)
        picks = chunked(lambda i: worth.take(i[:, None] - offsets).argmax(1), len(offsets), nearest)
        # Serve one class more, or move service between two: every edge of the feasible set.
        axes, lengths = np.eye(len(steps)), stride * steps
        swaps = [
            (axes[i] - axes[j]) * max(lengths[i], lengths[j])
            for i, j in itertools.combinations(range(len(steps)), 2)
        ]
        directions = np.array([*(axes * lengths), *swaps])
        start = counts[picks] * steps
        found = climb(lambda x, a: spline(x - a), states, start, directions, self._room, True)
        return found.clip(*self._actions)

    def _visits(self, law: Law, rule: Rule, start: Array, cells: int | None, jumps: bool) -> Visits:
        walk, steps = self._walk(law, cells)
        states = np.vstack([start, box_lattice(self._states, walk.cells[0])])
        actions = rule(states)
        net = (states - actions) / steps
        mass = walk.visits(net[:1], net[1:], self.discount)
        return states, actions, np.append(1 - self.discount, mass)


def _mean_square(arrivals: Marginal, net: Array) -> Array:
    """E max(net + arrivals, 0)**2: the whole square, less its part below zero."""
    whole = net**2 + 2 * net * arrivals.mean + arrivals.mean_square
    return whole - 2 * arrivals.leftover.antiderivative()(-net)


def _spline(axes: list[Array], table: Array) -> NdBSpline:
    degree, knots = min(3, min(table.shape) - 1), []
    for axis, points in enumerate(axes):
        fitted = make_interp_spline(points, table, degree, axis=axis, check_finite=False)
        table = np.moveaxis(fitted.c, 0, axis)
        knots.append(fitted.t)
    return NdBSpline(tuple(knots), table, degree)
