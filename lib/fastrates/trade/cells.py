"""Cubes that tile the unit cube, and estimates made cell by cell."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrates.inputs import Array
from fastrates.trade.regression import CONVERGED

# A table of this many cells is cheap, however few are occupied.
DENSE_CELLS = 2**16
# Rounding must not add a cell when 1 / side is a whole number.
WHOLE = 1e-9


def cells_per_axis(side: float) -> int:
    return math.ceil(1 / side - WHOLE)


def _keys(contexts: Array, side: float) -> Any:
    """One sortable key for each context's cell: an integer, or several glued together as bytes."""
    if contexts.min(initial=0) < 0 or contexts.max(initial=1) > 1:
        found = f"from {contexts.min():g} to {contexts.max():g}"
        raise ValueError(f"contexts must lie in the cube [0, 1]^d, but run {found}")
    per_axis = cells_per_axis(side)
    per_word = int(62 / math.log2(per_axis + 1))
    words = np.zeros((len(contexts), math.ceil(contexts.shape[1] / per_word)), dtype=np.int64)
    for axis, coordinate in enumerate(contexts.T):
        word = words[:, axis // per_word]
        word *= per_axis
        word += np.minimum((coordinate / side).astype(np.int64), per_axis - 1)
    return (words if words.shape[1] == 1 else words.view(f"V{words[0].nbytes}"))[:, 0]


@dataclass(frozen=True, eq=False)
class CellRule:
    """One price for each cell, or for each of the `occupied` ones and `empty` for the rest."""

    side: float
    occupied: Any
    prices: Array
    empty: float

    def __call__(self, contexts: Array) -> Array:
        keys = _keys(contexts, self.side)
        if self.occupied is None:
            return self.prices.take(keys)
        labels = np.minimum(np.searchsorted(self.occupied, keys), len(self.prices) - 1)
        return np.where(self.occupied[labels] == keys, self.prices[labels], self.empty)


class Cells:
    """Observed `contexts`, sorted into cubes of the given `side` that tile the unit cube.

    `labels` numbers each context's cell, from 0 to ``size - 1``. When cells are too many to list,
    only the occupied ones get a number. `log_count` is the logarithm of the paper's M.
    """

    def __init__(self, contexts: Array, side: float) -> None:
        dimension, per_axis = contexts.shape[1], cells_per_axis(side)
        self.side, self.log_count = side, dimension * math.log(per_axis)
        self.size, self.occupied, self.labels = per_axis**dimension, None, _keys(contexts, side)
        if self.size > max(len(contexts), DENSE_CELLS):
            self.occupied, self.labels = np.unique(self.labels, return_inverse=True)
            self.size = len(self.occupied)
        self.counts = np.bincount(self.labels, minlength=self.size)

    def total(self, terms: Any) -> Array:
        """The sum in each cell of one term for each context."""
        return np.bincount(self.labels, terms, minlength=self.size).astype(float)

    def rule(self, prices: Array, empty: float = 0.0) -> CellRule:
        """The rule that posts ``prices[label]``, and `empty` in a cell with no observation."""
        return CellRule(self.side, self.occupied, np.where(self.counts > 0, prices, empty), empty)

    def huber_locations(self, values: Array, level: float) -> Array:
        """In all cells at once, find the point about which the clipped residuals sum to zero."""
        low, high = values.min() - level, values.max() + level
        guess = self.total(values.clip(-level, level)) / np.maximum(self.counts, 1)
        # The bracket shrinks at every step, and Newton's step is exact on the root's linear piece.
        while True:
            residuals = values - guess[self.labels]
            score = self.total(residuals.clip(-level, level))
            low, high = np.where(score > 0, guess, low), np.where(score < 0, guess, high)
            middle = low / 2 + high / 2
            pending = np.abs(score) > CONVERGED * level * self.counts
            pending &= (low < middle) & (middle < high)
            if not pending.any():
                return guess
            unclipped = self.total(np.abs(residuals) < level)
            newton = guess + score / np.maximum(unclipped, 1)
            usable = (unclipped > 0) & (low < newton) & (newton < high)
            guess = np.where(pending, np.where(usable, newton, middle), guess)
