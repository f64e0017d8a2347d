"""Boxes, the grids that cover them, and splines on those grids."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.interpolate import BSpline, NdBSpline, PPoly, make_interp_spline

from fastrates.inputs import Array, finite

# More nodes than this take minutes and gigabytes.
MAX_NODES = 300_000
# Points that differ by this share of their box differ only by round-off.
ROUND_OFF = 1e-12
# A point this near a node, as a share of the cell, is on it: a search for a kink ends no nearer.
ON_NODE = 1e-5
# Where a cell is tested: near the peak of a spline's error, and at no round number.
TEST_POINT = 1 / math.e
# Arrays of this many numbers stay in the processor's cache.
CHUNK = 2**17


def inside(name: str, points: ArrayLike, box: Array) -> Array:
    """Return points of `box` with their coordinates on a last axis, or refuse them."""
    array, (low, high) = finite(name, points), box
    if not array.ndim or (len(low) == 1 and not hasattr(points, "columns")):
        array = array[..., None].repeat(len(low), axis=-1)
    if array.shape[-1] != len(low):
        raise ValueError(f"{name} must have {len(low)} coordinates, got shape {array.shape}")
    clipped = array.clip(low, high)
    outside = (np.abs(array - clipped) > round_off(box)).any(axis=-1)
    if outside.any():
        found, corner, opposite = map(shown, (array[outside][0], low, high))
        raise ValueError(f"{name} {found} is outside the box from {corner} to {opposite}")
    return clipped


def round_off(box: Array) -> Array:
    """On each axis, the distance below which two points of a box are the same."""
    return ROUND_OFF * (box[1] - box[0] + np.abs(box).max(axis=0))


def plain(points: Array) -> Array:
    """Drop a last axis that holds a single coordinate."""
    return points[..., 0] if points.shape[-1] == 1 else points


def shown(point: Array) -> Any:
    """One state or action, as a message prints it."""
    return point.squeeze().tolist()


def check_size(cells: int, axes: int) -> None:
    """Refuse an even grid with too many nodes."""
    if (size := (cells + 1) ** axes) > MAX_NODES:
        raise ValueError(f"the grid size at cells={cells} is {size:,}, over {MAX_NODES:,} nodes")


def lattice(axes: Sequence[Array]) -> Array:
    """All combinations of one point from each axis, one a row."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def even_axes(box: Array, cells: int) -> list[Array]:
    """The nodes of `cells` equal cells, on each axis of a box that has any width."""
    return [np.linspace(low, high, cells + 1 if high > low else 1) for low, high in box.T]


def spread(box: Array, size: int) -> Array:
    """About `size` points of a box: a lattice, or seeded draws when there are many coordinates."""
    if box.shape[1] > 3:
        return np.random.default_rng(0).uniform(box[0], box[1], (size, box.shape[1]))
    return lattice(even_axes(box, round(size ** (1 / box.shape[1]))))


def chunked(function: Callable[..., Any], cost: int, *tables: Array, join: Any = None) -> Any:
    """Apply a row-wise function to a few rows at a time, if a row takes `cost` numbers."""
    size = max(CHUNK // cost, 1)
    starts = range(0, max(len(tables[0]), 1), size)
    parts = [function(*(table[i : i + size] for table in tables)) for i in starts]
    return parts[0] if len(parts) == 1 else (join or np.concatenate)(parts)


def representatives(mass: Array, size: int) -> Any:
    """Indices at `size` even steps through the masses. A heavy one comes several times."""
    total = np.cumsum(mass)
    return np.searchsorted(total, total[-1] * (np.arange(size) + 0.5) / size)


class Grid:
    """Nodes on each axis, and the splines of one degree through values at all their combinations.

    A point's *place* on an axis is ``2 j`` on node ``j``, and ``2 j + 1`` in the cell above it.
    """

    def __init__(self, axes: Sequence[Array], degree: int) -> None:
        self.axes, self.degree = list(axes), degree
        self.shape = tuple(map(len, axes))
        self.size = math.prod(self.shape)
        self.place_shape = tuple(2 * n - 1 for n in self.shape)

    @cached_property
    def nodes(self) -> Array:
        return lattice(self.axes)

    @cached_property
    def knots(self) -> tuple[Array, ...]:
        # As in SciPy's interpolating splines, those of degree 2 lie midway between the nodes.
        inner = [x[1:-1] if self.degree == 1 else (x[1:-2] + x[2:-1]) / 2 for x in self.axes]
        ends = [x[[0, -1], None].repeat(self.degree + 1, axis=1) for x in self.axes]
        return tuple(np.concatenate([e[0], t, e[1]]) for e, t in zip(ends, inner, strict=True))

    @cached_property
    def linear(self) -> "Grid":
        """The same nodes, with multilinear interpolation."""
        return Grid(self.axes, 1)

    @cached_property
    def collocation(self) -> Any:
        """The matrix from a spline's coefficients to its values at the nodes."""
        return self.basis(self.nodes)

    def coefficients(self, values: Array) -> Array:
        """The coefficients of the spline through `values`, in the same shape."""
        table = values.reshape(self.shape)
        for index, axis in enumerate(self.axes if self.degree > 1 else []):
            fitted = make_interp_spline(
                axis, table, 2, self.knots[index], axis=index, check_finite=False
            )
            table = np.moveaxis(fitted.c, 0, index)
        return table.reshape(values.shape)

    def interpolate(self, values: Array) -> "Spline":
        """The spline through `values` at the nodes."""
        return Spline(self, self.coefficients(values))

    def basis(self, points: Array) -> Any:
        """The matrix from a spline's coefficients to its values at `points`."""
        columns, weights = np.zeros((1, len(points)), int), np.ones((1, len(points)))
        for x, knots, n in zip(points.T, self.knots, self.shape, strict=True):
            last = np.searchsorted(knots[self.degree + 1 : n], x, side="right") + self.degree
            used = last + np.arange(-self.degree, 1)[:, None]
            columns = np.concatenate(n * columns[:, None] + used)
            weights = np.concatenate(weights[:, None] * _de_boor(x, knots, last, self.degree))
        layout = weights.T.ravel(), columns.T.ravel(), len(weights) * np.arange(len(points) + 1)
        return sparse.csr_array(layout, (len(points), self.size))

    def positions(self, points: Array) -> Array:
        """The points, with each coordinate counted in cells."""
        pairs = zip(points.T, self.axes, strict=True)
        return np.column_stack([np.interp(x, axis, np.arange(len(axis))) for x, axis in pairs])

    def points(self, positions: Array) -> Array:
        """The inverse of `positions`."""
        pairs = zip(positions.T, self.axes, strict=True)
        return np.column_stack([np.interp(x, np.arange(len(axis)), axis) for x, axis in pairs])

    def nearest(self, points: Array) -> Any:
        """The index of the node nearest to each point."""
        return np.ravel_multi_index(np.rint(self.positions(points)).astype(int).T, self.shape)

    def places(self, points: Array) -> Any:
        """The index of each point in a flat table of places."""
        positions = self.positions(points).T
        places = np.floor(positions + ON_NODE) + np.ceil(positions - ON_NODE)
        return np.ravel_multi_index(places.astype(int), self.place_shape)

    def test_points(self, axis: int) -> Array:
        """Points that are inside a cell on this axis, and on a node on every other."""
        axes = self.axes.copy()
        axes[axis] = axes[axis][:-1] + TEST_POINT * np.diff(axes[axis])
        return lattice(axes)

    def by_place(self, axis: int, errors: Array) -> Array:
        """Extend errors at the `test_points` to every place. They vanish on this axis's nodes."""
        table = errors.reshape([n - (index == axis) for index, n in enumerate(self.shape)])
        for index, n in enumerate(self.shape):
            rows = np.moveaxis(table, index, 0)
            table = np.zeros((2 * n - 1, *rows.shape[1:]))
            if index == axis:
                table[1::2] = rows
            else:
                table[::2], table[1::2] = rows, (rows[:-1] + rows[1:]) / 2
            table = np.moveaxis(table, 0, index)
        return table.ravel()

    def joined(self, extra: Sequence[Array]) -> "Grid":
        """The grid with further nodes on each axis."""
        axes = []
        for axis, more in zip(self.axes, extra, strict=True):
            least = round_off(axis[[0, -1]])
            more = np.sort(more)
            above = np.searchsorted(axis, more).clip(1, len(axis) - 1)
            apart = np.minimum(axis[above] - more, more - axis[above - 1]) > least
            nodes = np.union1d(axis, more[apart & (np.diff(more, prepend=-np.inf) > least)])
            axes.append(_graded(nodes) if self.degree > 1 else nodes)
        return Grid(axes, self.degree)


class Spline:
    """A function of points, one a row, with these coefficients on a grid."""

    def __init__(self, grid: Grid, coefficients: Array) -> None:
        self.grid, self.coefficients = grid, coefficients
        if len(grid.axes) > 1:
            self._function = NdBSpline(grid.knots, coefficients.reshape(grid.shape), grid.degree)
        else:
            # SciPy's B-splines walk through the knots to find a point: slow, on a long line.
            self._function = PPoly.from_spline(BSpline(*grid.knots, coefficients, grid.degree))

    def __call__(self, points: Array) -> Array:
        return self._function(points).reshape(len(points))


def _de_boor(x: Array, knots: Array, last: Any, degree: int) -> Array:
    """The values of the B-splines that are not zero at each point, of which `last` is the last."""
    values = np.ones((1, len(x)))
    for order in range(1, degree + 1):
        ahead = last + np.arange(1, order + 1)[:, None]
        low, high = knots[ahead - order], knots[ahead]
        rising = values * (x - low) / (high - low)
        values = np.vstack([values - rising, np.zeros(len(x))])
        values[1:] += rising
    return values


def _graded(nodes: Array) -> Array:
    """Halve cells until none is thrice its neighbour, since a spline overshoots where one is."""
    while True:
        widths = np.diff(nodes)
        beside = np.minimum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
        if not (wide := widths > 3 * beside).any():
            return nodes
        nodes = np.union1d(nodes, (nodes[:-1] + widths / 2)[wide])
