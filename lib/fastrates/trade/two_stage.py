"""A learner for smooth markets whose noise does not depend on the context."""

import numpy as np
import sympy as sp

from fastrates.formula import Formula
from fastrates.inputs import Array, number
from fastrates.trade import formulas
from fastrates.trade.broker import History, Learner, Rule
from fastrates.trade.estimators import Cells, cells_per_axis, truncate
from fastrates.trade.formulas import beta, d, n, p, sigma

clip_level = Formula(4 * sigma, [sigma > 0], noise_norm=sigma)
"""The Huber threshold, wide enough that the moment bound alone makes the fit well conditioned."""

cell_side = Formula(
    n ** (-1 / (2 * beta + d)), [n >= 1, beta > 0, d >= 1], samples=n, smoothness=beta, dimension=d
)
"""The side of a cell: the classical bandwidth for a finite variance."""

two_stage_exponent = Formula(
    sp.Max(d / (2 * beta + d), formulas.linear_exponent.expr),
    formulas.SMOOTH,
    moment_order=p,
    smoothness=beta,
    dimension=d,
)
"""The regret of `TwoStage` grows as ``T**two_stage_exponent(p, beta, d)``.

>>> round(two_stage_exponent(1.5, 1, 1), 4)
0.3333
"""


class TwoStage(Learner):
    r"""Fit the shape of :math:`m` with a Huber location in each cell, then fix its level.

    Each stage takes half of the last epoch. If the noise has one law at every context, the Huber
    locations all miss by one constant, which a truncated mean of the other half's residuals
    removes. If the law depends on the context, regret can be linear: use `TruncatedCells`.
    Contexts must lie in the unit cube.

    Parameters
    ----------
    moment_order
        :math:`p`, in (1, 2].
    noise_norm
        :math:`\sigma_p`, a bound on the :math:`L^p` norm of each trader's noise.
    smoothness
        :math:`\beta`, in (0, 1].

    Examples
    --------
    >>> from fastrates.trade import replay
    >>> valuations = [10, 20, 11, 21]
    >>> log = replay(TwoStage(1.5, 1), [0.1, 0.9, 0.2, 0.8], valuations, valuations)
    >>> log.rule([0.3, 0.7]).tolist()
    [11.0, 21.0]
    """

    def __init__(self, moment_order: float, noise_norm: float, smoothness: float = 1.0) -> None:
        self.moment_order = formulas.valid_order(moment_order)
        self.noise_norm = number("noise_norm", noise_norm, above=0)
        self.smoothness = formulas.valid_smoothness(smoothness)

    def fit(self, history: History) -> Rule:
        contexts, midpoints, order = history.contexts, history.midpoints, self.moment_order
        half = (len(contexts) + 1) // 2
        side = cell_side.numeric(half, self.smoothness, contexts.shape[1])
        cells = Cells(contexts[:half], 1 / cells_per_axis(side))
        typical = float(np.median(midpoints[:half]))
        level = clip_level.numeric(self.noise_norm)
        locations = _huber_locations(midpoints[:half] - typical, cells, level)
        shape = cells.rule(typical + locations, empty=typical)
        if half == len(contexts):
            return shape
        residuals = midpoints[half:] - shape(contexts[half:])
        threshold = self.noise_norm * formulas.threshold.numeric(order, 1, len(residuals), 1)
        correction = truncate(residuals, threshold).mean()
        return lambda new: shape(new) + correction


def _huber_locations(values: Array, cells: Cells, level: float) -> Array:
    """In all cells at once, find the point about which the clipped residuals sum to zero."""

    def total(terms: Array) -> Array:
        return np.bincount(cells.labels, terms, minlength=cells.size).astype(float)

    low, high = np.full(cells.size, values.min() - level), np.full(cells.size, values.max() + level)
    counts = total(np.ones(len(values)))
    guess = total(values.clip(-level, level)) / np.maximum(counts, 1)
    # The bracket shrinks at every step, and Newton's step is exact on the root's linear piece.
    while True:
        residuals = values - guess[cells.labels]
        score = total(residuals.clip(-level, level))
        low, high = np.where(score > 0, guess, low), np.where(score < 0, guess, high)
        middle = low / 2 + high / 2
        pending = (np.abs(score) > 1e-10 * level * counts) & (low < middle) & (middle < high)
        if not pending.any():
            return guess
        unclipped = total((np.abs(residuals) < level).astype(float))
        newton = guess + score / np.maximum(unclipped, 1)
        usable = (unclipped > 0) & (low < newton) & (newton < high)
        guess = np.where(pending, np.where(usable, newton, middle), guess)
