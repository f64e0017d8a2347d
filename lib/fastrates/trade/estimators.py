"""Estimators that the learners are built from."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, finite, number

CACHED_ROWS = 2**13
DENSE_CELLS = 2**16


def truncated_mean(samples: ArrayLike, threshold: float, *, axis: int = 0) -> Any:
    r"""The mean (4), in which a sample larger in size than `threshold` (:math:`\tau`) counts as 0.

    Examples
    --------
    >>> float(truncated_mean([1, 2, 3, -100], threshold=3))
    1.5
    """
    values = np.atleast_1d(finite("samples", samples))
    if not values.size:
        raise ValueError("samples must not be empty")
    return truncate(values, number("threshold", threshold, at_least=0)).mean(axis=axis)


def truncate(values: Array, threshold: Any) -> Array:
    return np.where(np.abs(values) <= threshold, values, 0.0)


def whitening(design: Array, *, shortest: bool = False) -> Array:
    """Return B such that ``design @ B`` has orthogonal columns of mean square 1, and full rank.

    ``B @ B.T`` inverts the Gram matrix; if `shortest`, it is the pseudo-inverse of a singular one.
    Columns are scaled first, so that the rank does not depend on their units.
    """
    with np.errstate(all="ignore"):
        gram = design.T @ design / len(design)
    units = np.sqrt(gram.diagonal())
    if units.min() > 1e-100 and units.max() < 1e100:
        values, vectors = np.linalg.eigh(gram / np.outer(units, units))
        if values[0] > 1e-5:
            return vectors / units[:, None] / np.sqrt(values)
    # The Gram matrix is quick, but loses twice the digits that a QR factor does.
    parts = [np.linalg.qr(design[part], mode="r") for part in blocks(len(design))]
    factor = np.vstack(parts)
    units = np.abs(factor).max(axis=0)
    units[blank := units == 0] = 1
    _, values, directions = np.linalg.svd(factor / units, full_matrices=len(factor) < len(units))
    vectors, rank = (directions / units).T, np.count_nonzero(values > 1e-10)
    basis = vectors[:, :rank] / values[:rank] * np.sqrt(len(design))
    basis[blank] = 0
    if shortest and rank < len(units):
        unseen = np.linalg.qr(vectors[:, rank:])[0]
        basis -= unseen @ (unseen.T @ basis)
    return basis


def blocks(size: int) -> list[slice]:
    """Cut `size` rows into pieces that fit the processor's cache."""
    return [slice(start, start + CACHED_ROWS) for start in range(0, size, CACHED_ROWS)]


def cells_per_axis(side: float) -> int:
    # Rounding must not add a cell when 1 / side is a whole number.
    return math.ceil(1 / side - 1e-9)


def in_cube(contexts: Array) -> Array:
    if contexts.min(initial=0) < 0 or contexts.max(initial=1) > 1:
        found = f"from {contexts.min():g} to {contexts.max():g}"
        raise ValueError(f"contexts must lie in the cube [0, 1]^d, but run {found}")
    return contexts


class Cells:
    """Observed `contexts`, sorted into cubes of the given `side` that tile the unit cube.

    `labels` numbers each context's cell, from 0 to ``size - 1``. When cells are too many to list,
    only the occupied ones get a number. `log_count` is the logarithm of the paper's M.
    """

    def __init__(self, contexts: Array, side: float) -> None:
        dimension = contexts.shape[1]
        self.side, self.per_axis = side, cells_per_axis(side)
        self.log_count = dimension * math.log(self.per_axis)
        self.size, self.occupied = self.per_axis**dimension, None
        self.labels = self._keys(contexts)
        if self.size > max(len(contexts), DENSE_CELLS):
            self.occupied, self.labels = np.unique(self.labels, return_inverse=True)
            self.size = len(self.occupied)

    def _keys(self, contexts: Array) -> Any:
        """One sortable key for each context: an integer, or several glued together as bytes."""
        per_word = int(62 / math.log2(self.per_axis + 1))
        words = np.zeros((len(contexts), math.ceil(contexts.shape[1] / per_word)), dtype=np.int64)
        for axis, coordinate in enumerate(in_cube(contexts).T):
            word = words[:, axis // per_word]
            word *= self.per_axis
            word += np.minimum((coordinate / self.side).astype(np.int64), self.per_axis - 1)
        return (words if words.shape[1] == 1 else words.view(f"V{words[0].nbytes}"))[:, 0]

    def rule(self, prices: Array, empty: float = 0.0) -> Callable[[Array], Array]:
        """The rule that posts ``prices[label]``, and `empty` in a cell with no observation."""
        table = np.where(np.bincount(self.labels, minlength=self.size) > 0, prices, empty)

        def price(contexts: Array) -> Array:
            keys = self._keys(contexts)
            if self.occupied is None:
                return table.take(keys)
            labels = np.minimum(np.searchsorted(self.occupied, keys), self.size - 1)
            return np.where(self.occupied[labels] == keys, table[labels], empty)

        return price
