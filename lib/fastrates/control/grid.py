"""Tools for functions on a regular grid: interpolate, average over noise, maximise off it."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import fft

from fastrates.inputs import Array

MAX_SWEEPS = 100_000
MAX_NODES = 300_000
MEMORY = 6


def grid_size(cells: int, axes: int) -> int:
    """The number of nodes, if it is within the limit."""
    if (size := (cells + 1) ** axes) > MAX_NODES:
        raise ValueError(f"the grid size at cells={cells} is {size:,}, over {MAX_NODES:,} nodes")
    return size


def lattice(axes: Sequence[Array]) -> Array:
    """All combinations of one point from each axis, one a row."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def box_lattice(box: Array, cells: int) -> Array:
    """The nodes of a box with `cells` cells on each axis that has any width."""
    return lattice([np.linspace(low, high, cells + 1 if high > low else 1) for low, high in box.T])


def _cell(positions: Array, cells: Any) -> tuple[Any, list[int], list[Array]]:
    """The flat index of the node below each position; each axis's stride, and share of a cell."""
    strides = [math.prod(n + 1 for n in cells[axis + 1 :]) for axis in range(len(cells))]
    index, shares = 0, []
    for position, size, stride in zip(positions.T, cells, strides, strict=True):
        inside = position.clip(0, size)
        low = np.minimum(inside.astype(int), size - 1)
        index = index + low * stride
        shares.append(inside - low)
    return index, strides, shares


def interpolate(values: Array, positions: Array, cells: Any) -> Array:
    """Multilinear interpolation of the flat table `values`; positions count in cells."""
    index, strides, shares = _cell(positions, cells)

    def along(axis: int, table: Array) -> Array:
        if axis == len(strides):
            return table[index]
        low = along(axis + 1, table)
        return low + shares[axis] * (along(axis + 1, table[strides[axis] :]) - low)

    return along(0, values)


def corners(positions: Array, cells: Any) -> Iterator[tuple[Any, Any]]:
    """The flat node indices and the weights that `interpolate` uses."""
    index, strides, shares = _cell(positions, cells)
    for corner in itertools.product((0, 1), repeat=len(strides)):
        weights = (s if upper else 1 - s for s, upper in zip(shares, corner, strict=True))
        yield index + np.dot(corner, strides), math.prod(weights)


def chunked(function: Callable[..., Any], cost: int, *tables: Array) -> Any:
    """Apply a row-wise function to a few rows at a time, if a row takes `cost` numbers."""
    size = max(2**17 // cost, 1)
    starts = range(0, max(len(tables[0]), 1), size)
    return np.concatenate([function(*(t[i : i + size] for t in tables)) for i in starts])


def iterate(sweep: Callable[[Array], tuple[Array, float, bool]], point: Array) -> Array:
    """Find the fixed point of a contraction, by Anderson's extrapolation from recent sweeps.

    `sweep` returns the image of a point, a bound on its error, and whether that is small enough.
    An extrapolation that raises the bound is dropped, so convergence is never lost.
    """
    images, changes = np.zeros((2, MEMORY, len(point)))
    kept, patience, best, least = 0, 2, point, np.inf
    for _ in range(MAX_SWEEPS):
        image, error, done = sweep(point)
        if done:
            return image
        if kept > patience and error > least:
            # Where extrapolation keeps failing, it is tried ever more rarely.
            point, kept, patience = best, 0, 2 * patience if kept == patience + 1 else 2
            continue
        images[kept % MEMORY], changes[kept % MEMORY] = image, image - point
        point, best, least, kept = image, image, error, kept + 1
        if kept > patience:
            gram = changes[:kept] @ changes[:kept].T
            ridge = 1e-10 * gram.diagonal() + 1e-300
            weights = np.linalg.solve(gram + np.diag(ridge), np.full(len(gram), ridge.min()))
            point = weights / weights.sum() @ images[:kept]
    raise RuntimeError(f"no convergence in {MAX_SWEEPS:,} sweeps; is discount too close to 1?")


class Walk:
    """The step y -> clip(y + noise, 0, cells), for y on a grid that starts `below` cells under 0.

    `kernel` is the binned noise. Both of the paper's examples move this way after the decision,
    so an expectation is one convolution and no transition matrix is ever formed.
    """

    def __init__(self, kernel: Array, cells: Any, below: Any) -> None:
        used = [index.max() + 1 for index in np.nonzero(np.abs(kernel) > 1e-14)]
        self.cells, self.below = np.array(cells), np.array(below)
        self._window = tuple(slice(n) for n in self.cells + below + 1)
        self._size = [fft.next_fast_len(n, real=True) for n in self.cells + below + used]
        self._spectrum = fft.rfftn(kernel[tuple(map(slice, used))], self._size)
        landing = np.ix_(*(np.arange(n) - k for n, k in zip(self._size, below, strict=True)))
        self._landing = np.ravel_multi_index(landing, tuple(self.cells + 1), mode="clip")

    def expect(self, values: Array) -> Any:
        """The mean of `values` at the next state, from each post-decision node."""
        spectrum = fft.rfftn(values.take(self._landing)) * self._spectrum.conj()
        return fft.irfftn(spectrum, self._size)[self._window]

    def forward(self, positions: Array) -> Callable[[Array], Array]:
        """The map from masses at these post-decision positions to masses on the next nodes."""
        shape = self.cells + self.below
        index, share = map(np.array, zip(*corners(positions + self.below, shape), strict=True))

        def move(mass: Array) -> Any:
            decided = np.bincount(index.ravel(), (share * mass).ravel(), np.prod(shape + 1))
            spectrum = fft.rfftn(decided.reshape(shape + 1), self._size) * self._spectrum
            moved = fft.irfftn(spectrum, self._size)
            return np.bincount(self._landing.ravel(), moved.ravel(), np.prod(self.cells + 1))

        return move


def discounted_visits(move: Callable[[Array], Array], nodes: int, discount: float) -> Array:
    """The occupancy of a start and then of the nodes; `move` takes such masses to the nodes."""

    def sweep(mass: Array) -> tuple[Array, float, bool]:
        image = discount * move(np.append(1 - discount, mass))
        error = np.abs(image - mass).sum() / (1 - discount)
        return image, error, error < 1e-7

    arrival = discount * move(np.append(1.0, np.zeros(nodes)))
    return np.append(1 - discount, np.maximum(iterate(sweep, arrival), 0))


def climb(
    objective: Callable[[Array, Array], Array],
    states: Array,
    actions: Array,
    directions: Array,
    room: Callable[[Array, Array], Array],
    smooth: bool,
) -> Array:
    """Improve each state's action by line searches along `directions`, in shrinking steps.

    ``room(actions, direction)`` is how many such steps stay feasible. Each search tries a point on
    either side, then the top of the parabola through them, and keeps the best.
    """
    actions, values = actions.copy(), objective(states, actions)
    reach = np.ones(len(states))
    shrink, finest = (1 / 16, 1e-3) if smooth else (1 / 2, 1e-5)
    for _ in range(60):
        if not len(rows := np.flatnonzero(reach > finest)):
            break
        moved = np.zeros(len(states))
        for direction in directions:
            back, ahead = (
                np.minimum(room(actions[rows], way), reach[rows]) for way in (-direction, direction)
            )
            free = back + ahead > 1e-9
            now, back, ahead = rows[free], back[free], ahead[free]
            if not len(now):
                continue
            x, a = states[now], actions[now]
            near = np.where(4 * back > ahead, -back, ahead / 2)
            far = np.where(4 * ahead > back, ahead, -back / 2)
            gains = [objective(x, a + np.outer(t, direction)) - values[now] for t in (near, far)]
            bend = (gains[0] / near - gains[1] / far) / (near - far)
            top = near / 2 - gains[0] / near / np.where(bend < 0, 2 * bend, -np.inf)
            top = top.clip(-back, ahead)
            gains.append(objective(x, a + np.outer(top, direction)) - values[now])
            best = np.argmax([np.zeros(len(now)), *gains], axis=0)
            step = np.choose(best, [0, near, far, top])
            actions[now] += np.outer(step, direction)
            values[now] += np.choose(best, [0, *gains])
            moved[now] = np.maximum(moved[now], np.abs(step))
        reach = np.clip((2 if smooth else 1) * moved, shrink * reach, reach)
    return actions
