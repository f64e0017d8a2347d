"""Random walks on an even grid, as both of the paper's examples make after each decision."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft

from fastrates.control.grid import Grid
from fastrates.inputs import Array
from fastrates.laws import Joint, Marginal, Sample

MAX_SWEEPS = 100_000
# Extrapolation uses so many past sweeps, and this ridge keeps it stable when they are alike.
MEMORY, RIDGE = 6, 1e-10
# A bin with less than this holds only the round-off of a difference of probabilities.
NO_MASS = 1e-14
# The total error of an occupancy measure, far below that of any grid.
MASS_ERROR = 1e-7


def shared(positions: Array, cells: Any) -> Any:
    """The sparse matrix that shares each position, counted in cells, among the nodes around it."""
    return Grid([np.arange(n + 1.0) for n in cells], 1).basis(positions.clip(0, cells))


def binned(law: Joint, steps: Array, cells: Any) -> Array:
    """Share the law's mass among the nodes of the grid from 0 to ``cells * steps``."""
    if isinstance(law, Sample):
        return shared(law.table / steps, cells).mean(axis=0).reshape(np.add(cells, 1))

    def masses(axis: int, part: Marginal) -> Array:
        mass = part.bins(steps[axis], cells[axis])
        return np.pad(mass, (0, cells[axis] + 1 - len(mass)))

    return law.tabulate(masses)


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
            ridge = RIDGE * gram.diagonal() + np.finfo(float).tiny
            weights = np.linalg.solve(gram + np.diag(ridge), np.full(len(gram), ridge.min()))
            point = weights / weights.sum() @ images[:kept]
    raise RuntimeError(f"no convergence in {MAX_SWEEPS:,} sweeps; is discount too close to 1?")


class Walk:
    """The step y -> clip(y + noise, 0, cells), for y on a grid that starts `below` cells under 0.

    `kernel` is the binned noise. Both of the paper's examples move this way after the decision,
    so an expectation is one convolution and no transition matrix is ever formed.
    """

    def __init__(self, kernel: Array, cells: Any, below: Any) -> None:
        used = [index.max() + 1 for index in np.nonzero(np.abs(kernel) > NO_MASS)]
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
        spread = shared(positions + self.below, shape).T

        def move(mass: Array) -> Any:
            spectrum = fft.rfftn((spread @ mass).reshape(shape + 1), self._size) * self._spectrum
            moved = fft.irfftn(spectrum, self._size)
            return np.bincount(self._landing.ravel(), moved.ravel(), np.prod(self.cells + 1))

        return move


def discounted_visits(move: Callable[[Array], Array], nodes: int, discount: float) -> Array:
    """The occupancy of a start and then of the nodes; `move` takes such masses to the nodes."""

    def sweep(mass: Array) -> tuple[Array, float, bool]:
        image = discount * move(np.append(1 - discount, mass))
        error = np.abs(image - mass).sum() / (1 - discount)
        return image, error, error < MASS_ERROR

    arrival = discount * move(np.append(1.0, np.zeros(nodes)))
    return np.append(1 - discount, np.maximum(iterate(sweep, arrival), 0))
