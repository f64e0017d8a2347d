"""Example 2: one server shared among classes of work."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial, reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.interpolate import NdBSpline, make_interp_spline

from fastrates.control import grid
from fastrates.control.actions import Box, Strategy
from fastrates.control.model import (
    TOLERANCE,
    Answer,
    Model,
    Solution,
    Tolerance,
    Visits,
    check_workload,
    parameters,
)
from fastrates.control.optimise import Objective, climb
from fastrates.control.problem import Problem
from fastrates.control.shifted import Shifted
from fastrates.control.walk import Walk, binned, discounted_visits, iterate, shared
from fastrates.inputs import Array, count, number
from fastrates.laws import Joint, Marginal, Mixture, common_unit

# By number of classes, the default cells an axis: fewest, most, and per deviation of the arrivals;
# the most to which they are refined; and the cells of the first scan over actions.
CELLS = {1: (1024, 16384, 32), 2: (96, 256, 8), 3: (32, 32, 8)}
FINEST_CELLS = {1: 2**17, 2: 400, 3: 48}
COARSE_ACTIONS = {1: 256, 2: 32, 3: 12}
# The ratio of the outermost box to the innermost, beyond which round-off drowns small values.
MAX_ZOOM = 4**7
# The share of the arrivals' mean square that may jump out of the innermost box.
OVERFLOW = 3e-3
# A number of cells this near a whole number is one, but for round-off.
WHOLE = 1e-9
# The relative error of value iteration, and the least that round-off allows in one sweep.
BELLMAN_ERROR, SWEEP_ROUND_OFF = 1e-8, 1e-14
# With an atom this likely, the error depends on where it falls in a cell, and counts double.
HEAVY_ATOM = 0.02
# Even cells are wasted on arrivals that reach this many times their deviation.
STEADY = 16
# Q is a cubic spline, so a climb that has shrunk to this share of a step has found its top.
SHORTEST_CLIMB = 1e-3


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
    empty backlog, each with the same number of cells. Its error is estimated from a grid with half
    as many. Where no such grid is accurate enough, the slower solver of `Problem` takes over.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates import control
    >>> team = control.ServiceAllocation(6, 2.5, service_cost=4, holding_cost=[1, 2], discount=0.9)
    >>> control.solve(team, [stats.expon(), stats.expon()]).action([0, 5]).round(3).tolist()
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
        (self.buffer, self.price, self.holding), self.labels = parameters(
            buffer=buffer, service_cost=service_cost, holding_cost=holding_cost
        )
        number("buffer", self.buffer.min(), above=0)
        self.noise_width = count("the number of classes", len(self.buffer), at_most=3)
        total = number("capacity", capacity, above=0)
        self.actions: Box = Box(np.outer([0, 1], np.minimum(self.buffer, total)), total)
        super().__init__(np.outer([0, 1], self.buffer), self.actions, discount)

    def general(self, *laws: Joint) -> Problem:
        """The same problem, for the solver that fits its grid to the questions."""
        problem = Problem(self._backlog, self._reward, self.states, self.actions, self.discount)
        if laws and _smooth(laws):
            problem.primitives = replace(
                problem.primitives, steps=partial(Shifted, self._mean_reward)
            )
        return problem

    def _backlog(self, x: Array, a: Array, arrivals: Array) -> Array:
        return (x + arrivals - a).clip(0, self.buffer)

    def _reward(self, x: Array, a: Array, arrivals: Array) -> Array:
        costs = self.price * a + self.holding * np.maximum(x + arrivals - a, 0) ** 2
        return -costs.reshape(len(x), len(self.buffer)).sum(axis=1)

    def parts(self, law: Joint) -> list[tuple[Model, Joint]]:
        check_workload("arrivals", law, moments=2)
        return [(self, law)]

    def solve(
        self, first: Joint, second: Joint, cells: int | None, tolerance: float = TOLERANCE
    ) -> Solution:
        if cells:
            return _Convolved(self, first, second, [self.buffer], cells, final=True)
        if not (nest := self._nest([first, second])):
            return self.general(first, second).solve(first, second, None, tolerance)
        return _Convolved(self, first, second, *nest, final=False)

    def optimum(self, law: Joint, cells: int | None) -> Solution:
        return _optimum(self, law, cells if (cells or 0) > CELLS[len(self.buffer)][0] else None)

    def visits(self, law: Joint, strategy: Strategy, start: Array, cells: int | None) -> Visits:
        if nest := ([self.buffer], cells) if cells else self._nest([law]):
            return self._walk(law, strategy, start, *nest)
        return self.general().visits(law, strategy, start, None)

    def total(
        self,
        law: Joint,
        strategy: Strategy,
        start: Array,
        cells: int | None,
        tolerance: Tolerance,
        payoff: Objective | None = None,
    ) -> tuple[float, Visits]:
        def on(tops: Sequence[Array], size: int) -> tuple[float, Visits]:
            x, a, mass = visits = self._walk(law, strategy, start, tops, size)
            each = (payoff or partial(self._mean_reward, law))(x, a)
            return float(mass @ each / (1 - self.discount)), visits

        if cells:
            return on([self.buffer], cells)
        if nest := self._nest([law]):
            tops, size = nest
            rough, _ = on(tops, size // 2)
            while size <= FINEST_CELLS[len(self.buffer)]:
                value, visits = on(tops, size)
                if abs(value - rough) <= tolerance.allowed(value):
                    return value, visits
                rough, size = value, 2 * size
        return self.general(law).total(law, strategy, start, None, tolerance, payoff)

    def _mean_reward(self, law: Joint, states: Array, actions: Array) -> Array:
        squares = map(_mean_square, law.marginals, (states - actions).T)
        return -actions @ self.price - self.holding @ list(squares)

    def _nest(self, laws: Sequence[Joint]) -> tuple[list[Array], int] | None:
        """Boxes that resolve the arrivals, the innermost first, and the cells an axis of each."""
        fewest, most, density = CELLS[len(self.buffer)]
        classes = list(zip(*(law.marginals for law in laws), strict=True))
        scale = np.array([max(w.spread or w.mean for w in parts) or np.inf for parts in classes])
        jump = np.array([max(map(_longest_jump, parts)) for parts in classes])
        inner = np.maximum(2 * jump, fewest * scale / density)
        inner = np.where(1.5 * inner < self.buffer, inner, self.buffer)
        size = self._aligned(laws[0], int(np.clip(density * max(inner / scale), fewest, most)))
        # Atoms that fall on nodes are not smeared.
        for axis in np.flatnonzero(inner < self.buffer):
            if unit := common_unit(classes[axis], at_least=inner[axis] / size):
                aligned = size * unit / math.floor(size * unit / inner[axis])
                inner[axis] = min(aligned, self.buffer[axis])
        # Two grids that are both too coarse to see the arrivals could agree on a wrong answer.
        blind = (inner / size > scale).any()
        steady = len(inner) > 1 and (inner > 2 * STEADY * scale).any() and _smooth(laws)
        if (zoom := max(self.buffer / inner)) > MAX_ZOOM or blind or steady:
            return None
        tops = np.geomspace(inner, self.buffer, math.ceil(math.log(zoom, 4)), endpoint=False)
        return [*np.where(inner < self.buffer, tops, self.buffer), self.buffer], size

    def _aligned(self, law: Joint, most: int) -> int:
        """Nearly `most` cells; if possible, with nodes at the capacity and the atoms."""
        marks = list(self.actions.bounds[1] / self.buffer)
        for part, buffer in zip(law.marginals, self.buffer, strict=True):
            marks.extend(part.knots[:2] / buffer if part.discrete else [])
        choices = np.arange(most, int(0.9 * most), -1)
        counts = np.outer(choices, marks)
        return int(choices[(np.abs(counts - counts.round()) < WHOLE).sum(axis=1).argmax()])

    def _walk(
        self, law: Joint, strategy: Strategy, start: Array, tops: Sequence[Array], cells: int
    ) -> Visits:
        layers = [_Layer(self, law, top, cells) for top in tops]
        nodes, handover = _join(layers)
        states = np.vstack([start, nodes])
        actions, arrive = strategy(states), handover.T
        owned = _owned(layers, states - actions)
        moves = [
            layer.walk.forward((states - actions)[here] / layer.steps)
            for layer, here in zip(layers, owned, strict=True)
        ]

        def move(mass: Array) -> Array:
            return arrive @ np.ravel([m(mass[here]) for m, here in zip(moves, owned, strict=True)])

        return Visits(states, actions, discounted_visits(move, len(nodes), self.discount))


@lru_cache(maxsize=8)
def _optimum(problem: ServiceAllocation, law: Joint, cells: int | None) -> Solution:
    return problem.solve(law, law, cells)


class _Convolved(Solution):
    """Iterate V(x) = max J(x - a) - c x, where J is the worth of the net backlog x - a."""

    def __init__(
        self,
        problem: ServiceAllocation,
        first: Joint,
        second: Joint,
        tops: Sequence[Array],
        cells: int,
        final: bool,
    ) -> None:
        self._problem, self._laws, self._tops = problem, (first, second), tops
        self.cells, self.final, discount = cells, final, problem.discount
        layers = [_Layer(problem, first, top, cells) for top in tops]
        self.nodes, handover = _join(layers)
        bill, inner = self.nodes @ problem.price, len(layers[0].nodes)

        def bounds(relative: Array) -> tuple[Array, float]:
            """One sweep, then the middle and half-width of MacQueen's bounds on the solution."""
            parts = zip(layers, relative.reshape(len(layers), -1), strict=True)
            best = np.ravel([layer.best(layer.worth(values)) for layer, values in parts])
            updated = handover @ (best - bill)
            change = (updated - relative) * (discount / (1 - discount))
            low, high = change.min(), change.max()
            return updated + (low + high) / 2, float(high - low) / 2

        def sweep(relative: Array) -> tuple[Array, float, bool]:
            values, error = bounds(relative)
            scale = max(np.abs(values[:inner]).max(), bill[inner - 1])
            allowed = max(BELLMAN_ERROR * scale, SWEEP_ROUND_OFF * np.ptp(values) / (1 - discount))
            return values - values[:inner].mean(), error, error <= allowed

        self.values, self.bellman_error = bounds(iterate(sweep, np.zeros(len(self.nodes))))
        self._layers = (
            layers if second is first else [_Layer(problem, second, top, cells) for top in tops]
        )
        self._tables = list(map(_Layer.worth, self._layers, self.values.reshape(len(layers), -1)))
        self._splines = list(map(_spline, [layer.net for layer in layers], self._tables))

    def _worth(self, states: Array, actions: Array) -> Array:
        net, result = states - actions, np.empty(len(states))
        for spline, here in zip(self._splines, _owned(self._layers, net), strict=True):
            result[here] = spline(net[here])
        return result

    def q(self, states: Array, actions: Array) -> Array:
        return self._worth(states, actions) - states @ self._problem.price

    def greedy(self, states: Array) -> Array:
        actions, box = np.empty_like(states), self._problem.actions
        for layer, table, here in zip(
            self._layers, self._tables, _owned(self._layers, states), strict=True
        ):
            x = states[here]
            actions[here] = climb(
                self._worth, x, *layer.scan(table, x), box.room, 0, SHORTEST_CLIMB
            )[0]
        return actions.clip(*box.bounds)

    @cached_property
    def _rough(self) -> "_Convolved":
        return _Convolved(self._problem, *self._laws, self._tops, self.cells // 2 or 2, final=True)

    @cached_property
    def _finer(self) -> Solution:
        cells, classes = self.cells * 3 // 2, self.nodes.shape[1]
        if cells > FINEST_CELLS[classes] or (classes == 3 and _smooth(self._laws)):
            return self._problem.general(*self._laws).solve(*self._laws, None)
        return _Convolved(self._problem, *self._laws, self._tops, cells, final=False)

    def _errors(self, states: Array, actions: Array) -> Array:
        """Half the change from a grid of half the cells; in the limit the error is a third."""
        change = np.abs(self.q(states, actions) - self._rough.q(states, actions))
        # At one state two grids can agree by chance, so the change at the empty one is a floor.
        change = np.maximum(change, abs(self.values[0] - self._rough.values[0]))
        return change if _lumpy(self._laws[0]) else change / 2

    def error(self, states: Array) -> Array:
        return self._errors(states, self.greedy(states))

    def answer(self, states: Array, actions: Array | None, tolerance: Tolerance) -> Answer:
        _, chosen, values = found = super().answer(states, actions, tolerance)
        if (
            self.final
            or (
                2 * self._errors(states, chosen)
                <= tolerance.allowed(values) + 4 * self.bellman_error
            ).all()
        ):
            return found
        return self._finer.answer(states, actions, tolerance)

    def rougher(self, states: Array, actions: Array) -> tuple[Solution, float]:
        return self._rough, 2 if _lumpy(self._laws[0]) else 4

    def finer(self, states: Array, actions: Array, enough: float) -> Solution:
        if self._errors(states, actions).max() <= enough / 2:
            return self
        return self._finer.answer(states, actions, Tolerance()).solution


class _Layer:
    """An even grid on the backlogs from 0 to `top`, and the Bellman step on it."""

    def __init__(self, problem: ServiceAllocation, law: Joint, top: Array, cells: int) -> None:
        grid.check_size(cells, len(top))
        self.problem, self.top, self.cells, self.steps = problem, top, cells, top / cells
        self.limits = np.minimum(problem.actions.bounds[1], top)
        self.below = np.ceil(self.limits / self.steps - WHOLE).astype(int).clip(1)
        self.nodes = grid.lattice(grid.even_axes(np.outer([0, 1], top), cells))
        kernel = binned(law, self.steps, cells + self.below)
        self.walk = Walk(kernel, [cells] * len(top), self.below)
        self.net = [
            s * np.arange(-k, cells + 1) for s, k in zip(self.steps, self.below, strict=True)
        ]
        terms = zip(problem.price, problem.holding, law.marginals, self.net, strict=True)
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
            whole = int(amount + WHOLE)
            start = below[axis] - whole
            part = table[(slice(None),) * axis + (slice(start, start + self.cells + 1),)]
            if (share := amount - whole) < WHOLE:
                return part
            return part + share * (served(table, axis, whole + 1) - part)

        def best(axis: int, spare: float) -> Array:
            most = max(min(spare, limits[axis]), 0) / steps[axis]
            whole = int(most + WHOLE)
            edge = [most] if most - whole > WHOLE else []
            if axis:
                amounts = [*range(whole + 1), *edge]
                options = (
                    served(best(axis - 1, spare - k * steps[axis]), axis, k) for k in amounts
                )
                return reduce(np.maximum, options)
            power = (whole + 1).bit_length() - 1
            halves = [served(windows[power], 0, k) for k in (whole, 2**power - 1)]
            return reduce(np.maximum, halves + [served(worth, 0, k) for k in edge])

        return best(worth.ndim - 1, self.problem.actions.total)

    def scan(self, worth: Array, states: Array) -> tuple[Array, Array]:
        """The best of a lattice of actions, as overflow can create several peaks; and ways on."""
        steps, below = self.steps, self.below
        stride = np.ceil(below / COARSE_ACTIONS[len(steps)])
        counts = grid.lattice([np.arange(0, k + 1, s) for k, s in zip(below, stride, strict=True)])
        amounts = counts * steps * (1 - grid.ROUND_OFF)
        inside = (amounts <= self.limits).all(axis=1)
        counts = counts[inside & (amounts.sum(axis=1) <= self.problem.actions.total)]
        offsets = np.ravel_multi_index(counts.T.astype(int), worth.shape)
        nearest = np.ravel_multi_index((np.rint(states / steps).astype(int) + below).T, worth.shape)
        picks = grid.chunked(
            lambda node: worth.take(node[:, None] - offsets).argmax(axis=1), len(offsets), nearest
        )
        return counts[picks] * steps, self.problem.actions.directions(stride * steps)


def _owned(layers: list[_Layer], points: Array) -> list[NDArray[np.intp]]:
    """The rows that each layer answers for: those that it is the finest to hold with room."""
    rows, owned = np.arange(len(points)), []
    for layer in layers[:-1]:
        edge = np.where(layer.top < layers[-1].top, layer.top / 2, np.inf)
        held = ((points[rows] <= edge) & (points[rows] >= -layer.limits * (1 + WHOLE))).all(axis=1)
        owned.append(rows[held])
        rows = rows[~held]
    return [*owned, rows]


def _join(layers: list[_Layer]) -> tuple[Array, sparse.csr_array]:
    """The nodes of all layers, and the matrix that reads each off the layer that answers for it."""
    nodes = np.vstack([layer.nodes for layer in layers])
    if len(layers) == 1:
        return nodes, sparse.eye_array(len(nodes))
    owned = _owned(layers, nodes)
    pairs = zip(layers, owned, strict=True)
    blocks = [shared(nodes[rows] / layer.steps, layer.walk.cells) for layer, rows in pairs]
    return nodes, sparse.block_diag(blocks, format="csr")[np.concatenate(owned).argsort()]


def _lumpy(law: Joint) -> bool:
    return any(w.atoms[1].max(initial=0) > HEAVY_ATOM for w in law.marginals)


def _smooth(laws: Sequence[Joint]) -> bool:
    """Whether the means can be taken one axis at a time, by `Shifted`."""
    return all(isinstance(law, Mixture) and not _lumpy(law) for law in laws)


def _longest_jump(arrivals: Marginal) -> float:
    """A level such that the excess of arrivals over it has a negligible mean square."""
    levels = math.sqrt(arrivals.mean_square) * 2 ** np.arange(0, 12, 1 / 8)
    negligible = _mean_square(arrivals, -levels) <= OVERFLOW * arrivals.mean_square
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
