"""Example 2: one server shared among classes of work."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.interpolate import NdBSpline, make_interp_spline

from fastrates.control import grid
from fastrates.control.policy import Model, Policy, Rule, Visits, check_workload, parameters
from fastrates.control.quadrature import noise_bins
from fastrates.inputs import Array, count, number
from fastrates.laws import Joint, Marginal, common_unit

# By number of classes, the default cells an axis: fewest, most, and per deviation of the arrivals.
CELLS = {1: (1024, 16384, 32), 2: (96, 256, 8), 3: (32, 32, 8)}
COARSE_ACTIONS = {1: 256, 2: 32, 3: 12}
# The ratio of the outermost box to the innermost, beyond which round-off drowns small values.
MAX_ZOOM = 4**7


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

    Notes
    -----
    If the buffer dwarfs the arrivals, the default grid is a nest of ever smaller boxes around the
    empty backlog, each with the same number of cells.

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

    def _split(self, law: Joint) -> list[tuple[Model, Joint]]:
        check_workload("arrivals", law, moments=2)
        return [(self, law)]

    def _reward(self, law: Joint, states: Array, actions: Array) -> Array:
        squares = map(_mean_square, law.marginals, (states - actions).T)
        return -actions @ self._price - self._holding @ list(squares)

    def _layers(self, laws: Sequence[Joint], cells: int | None, nested: bool) -> list["_Layer"]:
        """Grids that resolve the arrivals, the innermost first; the last covers the buffer.

        A given number of `cells` means one even grid, unless it is to be `nested` too.
        """
        if cells and not nested:
            return [_Layer(self, laws[0], self._buffer, cells)]
        fewest, most, density = CELLS[len(self._buffer)]
        classes = list(zip(*(law.marginals for law in laws), strict=True))
        scale = np.array([max(w.spread or w.mean for w in parts) or np.inf for parts in classes])
        jump = np.array([max(map(_longest_jump, parts)) for parts in classes])
        inner = np.maximum(2 * jump, fewest * scale / density)
        inner = np.where(1.5 * inner < self._buffer, inner, self._buffer)
        size = self._aligned(laws[0], int(np.clip(density * max(inner / scale), fewest, most)))
        # Atoms that fall on nodes are not smeared.
        for axis in np.flatnonzero(inner < self._buffer):
            if unit := common_unit(classes[axis], at_least=inner[axis] / size):
                aligned = size * unit / math.floor(size * unit / inner[axis])
                inner[axis] = min(aligned, self._buffer[axis])
        typical = np.sqrt([max(w.mean_square for w in parts) or np.inf for parts in classes])
        zoom = max(self._buffer / inner)
        if zoom > MAX_ZOOM or (inner / size > typical / 2).any():
            raise ValueError(
                "buffer is too large for the default grid to resolve these arrivals; "
                "lower it, or choose cells and check them with grid_error"
            )
        tops = np.geomspace(inner, self._buffer, math.ceil(math.log(zoom, 4)), endpoint=False)
        tops = np.where(inner < self._buffer, tops, self._buffer)
        return [_Layer(self, laws[0], top, cells or size) for top in (*tops, self._buffer)]

    def _aligned(self, law: Joint, most: int) -> int:
        """Nearly `most` cells; if possible, with nodes at the capacity and the atoms."""
        marks = list(self._actions[1] / self._buffer)
        for part, buffer in zip(law.marginals, self._buffer, strict=True):
            marks.extend(part.knots[:2] / buffer if part.discrete else [])
        choices = np.arange(most, int(0.9 * most), -1)
        counts = np.outer(choices, marks)
        return int(choices[(np.abs(counts - counts.round()) < 1e-9).sum(axis=1).argmax()])

    def _solve(
        self, first: Joint, second: Joint, cells: int | None, nested: bool = False
    ) -> Policy:
        """Iterate V(x) = max J(x - a) - c x, where J is the worth of the net backlog x - a."""
        layers, discount = self._layers([first, second], cells, nested), self.discount
        nodes, handover = _join(layers)
        bill, inner = nodes @ self._price, len(layers[0].nodes)

        def bounds(relative: Array) -> tuple[Array, float]:
            """One sweep, then the middle and half-width of MacQueen's bounds on the solution."""
            parts = zip(layers, relative.reshape(len(layers), -1), strict=True)
            best = np.ravel([layer.best(layer.worth(values)) for layer, values in parts])
            updated = handover @ (best - bill)
            change = (updated - relative) * (discount / (1 - discount))
            low, high = change.min(), change.max()
            return updated + (low + high) / 2, (high - low) / 2

        def sweep(relative: Array) -> tuple[Array, float, bool]:
            values, error = bounds(relative)
            scale = max(np.abs(values[:inner]).max(), bill[inner - 1])
            round_off = 1e-14 * np.ptp(values) / (1 - discount)
            return values - values[:inner].mean(), error, error <= max(1e-8 * scale, round_off)

        values, error = bounds(grid.iterate(sweep, np.zeros(len(nodes))))
        if second is not first:
            layers = [_Layer(self, second, layer.top, layer.cells) for layer in layers]
        tables = list(map(_Layer.worth, layers, values.reshape(len(layers), -1)))
        splines = [_spline(layer.net, table) for layer, table in zip(layers, tables, strict=True)]

        def worth(states: Array, actions: Array) -> Array:
            net, result = states - actions, np.empty(len(states))
            for spline, here in zip(splines, _owned(layers, net), strict=True):
                result[here] = spline(net[here])
            return result

        def q(states: Array, actions: Array) -> Array:
            return worth(states, actions) - states @ self._price

        def greedy(states: Array) -> Array:
            actions = np.empty_like(states)
            for layer, table, here in zip(layers, tables, _owned(layers, states), strict=True):
                x = states[here]
                actions[here] = grid.climb(worth, x, *layer.scan(table, x), self._room, smooth=True)
            return actions.clip(*self._actions)

        return Policy(self, layers[0].cells, float(error), nodes, values, q, greedy)

    def _visits(
        self, law: Joint, rule: Rule, start: Array, cells: int | None, jumps: bool
    ) -> Visits:
        layers = self._layers([law], cells, nested=False)
        nodes, handover = _join(layers)
        states = np.vstack([start, nodes])
        actions, arrive = rule(states), handover.T
        owned = _owned(layers, states - actions)
        moves = [
            layer.walk.forward((states - actions)[here] / layer.steps)
            for layer, here in zip(layers, owned, strict=True)
        ]

        def move(mass: Array) -> Array:
            return arrive @ np.ravel([m(mass[here]) for m, here in zip(moves, owned, strict=True)])

        return states, actions, grid.discounted_visits(move, len(nodes), self.discount)


class _Layer:
    """An even grid on the backlogs from 0 to `top`, and the Bellman step on it."""

    def __init__(self, problem: ServiceAllocation, law: Joint, top: Array, cells: int) -> None:
        grid.grid_size(cells, len(top))
        self.problem, self.top, self.cells, self.steps = problem, top, cells, top / cells
        self.limits = np.minimum(problem._actions[1], top)
        self.below = np.ceil(self.limits / self.steps - 1e-9).astype(int).clip(1)
        self.nodes = grid.box_lattice(np.outer([0, 1], top), cells)
        kernel = noise_bins(law, self.steps, cells + self.below)
        self.walk = grid.Walk(kernel, [cells] * len(top), self.below)
        self.net = [
            s * np.arange(-k, cells + 1) for s, k in zip(self.steps, self.below, strict=True)
        ]
        terms = zip(problem._price, problem._holding, law.marginals, self.net, strict=True)
        self.reward = reduce(np.add.outer, [c * y - h * _mean_square(w, y) for c, h, w, y in terms])

    def worth(self, values: Array) -> Array:
        """J at each net backlog, from V at the nodes."""
        return self.reward + self.problem.discount * self.walk.expect(values)

    def best(self, worth: Array) -> Array:
        """The maximum of worth(x - a) over a on the grid or on the edge of the feasible set."""
        steps, below, limits = self.steps.tolist(), self.below.tolist(), self.limits.tolist()
        # windows[j][i] is the maximum over 2**j neighbours on the first axis, from i on.
        windows = [worth]
        while 2 * (width := 2 ** (len(windows) - 1)) <= below[0] + 1:
            windows.append(np.maximum(windows[-1][:-width], windows[-1][width:]))

        def served(table: Array, axis: int, amount: float) -> Array:
            whole = int(amount + 1e-9)
            start = below[axis] - whole
            part = table[(slice(None),) * axis + (slice(start, start + self.cells + 1),)]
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

        return best(worth.ndim - 1, self.problem._action_total)

    def scan(self, worth: Array, states: Array) -> tuple[Array, Array]:
        """The best of a lattice of actions, as overflow can create several peaks; and ways on."""
        steps, below = self.steps, self.below
        stride = np.ceil(below / COARSE_ACTIONS[len(steps)])
        counts = grid.lattice([np.arange(0, k + 1, s) for k, s in zip(below, stride, strict=True)])
        amounts = counts * steps * (1 - 1e-12)
        inside = (amounts <= self.limits).all(axis=1)
        counts = counts[inside & (amounts.sum(axis=1) <= self.problem._action_total)]
        offsets = np.ravel_multi_index(counts.T.astype(int), worth.shape)
        nearest = np.ravel_multi_index((np.rint(states / steps).astype(int) + below).T, worth.shape)
        picks = grid.chunked(
            lambda node: worth.take(node[:, None] - offsets).argmax(axis=1), len(offsets), nearest
        )
        # Serve one class more, or move service between two: every edge of the feasible set.
        axes, lengths = np.eye(len(steps)), stride * steps
        swaps = [
            (axes[i] - axes[j]) * max(lengths[i], lengths[j])
            for i, j in itertools.combinations(range(len(steps)), 2)
        ]
        return counts[picks] * steps, np.array([*(axes * lengths), *swaps])


def _owned(layers: list[_Layer], points: Array) -> list[NDArray[np.intp]]:
    """The rows that each layer answers for: those that it is the finest to hold with room."""
    rows, owned = np.arange(len(points)), []
    for layer in layers[:-1]:
        edge = np.where(layer.top < layers[-1].top, layer.top / 2, np.inf)
        held = ((points[rows] <= edge) & (points[rows] >= -layer.limits * (1 + 1e-9))).all(axis=1)
        owned.append(rows[held])
        rows = rows[~held]
    return [*owned, rows]


def _join(layers: list[_Layer]) -> tuple[Array, sparse.csr_array]:
    """The nodes of all layers, and the matrix that reads each off the layer that answers for it."""
    nodes = np.vstack([layer.nodes for layer in layers])
    if len(layers) == 1:
        return nodes, sparse.eye_array(len(nodes))
    blocks = []
    for layer, rows in zip(layers, _owned(layers, nodes), strict=True):
        around = grid.corners(nodes[rows] / layer.steps, layer.walk.cells)
        shape = len(nodes), len(layer.nodes)
        blocks.append(sum(sparse.csr_array((share, (rows, to)), shape) for to, share in around))
    return nodes, sparse.hstack(blocks, format="csr")


def _longest_jump(arrivals: Marginal) -> float:
    """A level such that the excess of arrivals over it has a negligible mean square."""
    levels = math.sqrt(arrivals.mean_square) * 2 ** np.arange(0, 12, 1 / 8)
    negligible = _mean_square(arrivals, -levels) <= 3e-3 * arrivals.mean_square
    return levels[negligible].min(initial=np.inf)


def _mean_square(arrivals: Marginal, net: Array) -> Array:
    """E max(net + arrivals, 0)**2: the whole square, less its part below zero."""
    whole = net**2 + 2 * net * arrivals.mean + arrivals.mean_square
    return whole - arrivals.leftover_square(-net)


def _spline(axes: list[Array], table: Array) -> NdBSpline:
    degree, knots = min(3, min(table.shape) - 1), []
    for axis, points in enumerate(axes):
        fitted = make_interp_spline(points, table, degree, axis=axis, check_finite=False)
        table = np.moveaxis(fitted.c, 0, axis)
        knots.append(fitted.t)
    return NdBSpline(tuple(knots), table, degree)
