"""Estimators that the learners are built from."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, finite, number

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


def solve_gram(gram: Array, moment: Array) -> Array:
    """Solve ``gram @ x = moment``; a singular `gram` gives the shortest least-squares solution."""
    # Scaling first keeps the rank from depending on the units of the contexts.
    units = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(units, units))
    vectors, seen = vectors / units[:, None], values > 1e-13 * values[-1]
    basis = vectors[:, seen]
    if not seen.all():
        unseen = np.linalg.qr(vectors[:, ~seen])[0]
        basis -= unseen @ (unseen.T @ basis)
    return basis @ (moment @ basis / values[seen])


def in_cube(contexts: Array) -> Array:
    if contexts.min() < 0 or contexts.max() > 1:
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
        # Rounding must not add a cell when 1 / side is a whole number.
        self.side, self.per_axis = side, math.ceil(1 / side - 1e-9)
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
