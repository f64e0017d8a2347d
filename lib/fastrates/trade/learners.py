"""The paper's two algorithms, two baselines, and a sharper learner for one law of noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, count, finite, number
from fastrates.trade import formulas
from fastrates.trade.broker import History, Learner, Rule
from fastrates.trade.cells import Cells, cells_per_axis
from fastrates.trade.regression import Design

# Floating point tells the cells of a finer grid apart, but no history could fill them.
NARROWEST = 1e-9


def truncated_mean(samples: ArrayLike, threshold: float, *, axis: int = 0) -> Any:
    r"""The mean (4), in which a sample larger in size than `threshold` (:math:`\tau`) counts as 0.

    Examples
    --------
    >>> from fastrates.trade import truncated_mean
    >>> float(truncated_mean([1, 2, 3, -100], threshold=3))
    1.5
    """
    values = np.atleast_1d(finite("samples", samples))
    if not values.size:
        raise ValueError("samples must not be empty")
    return truncate(values, number("threshold", threshold, at_least=0)).mean(axis=axis)


def truncate(values: Array, threshold: Any) -> Array:
    return np.where(np.abs(values) <= threshold, values, 0.0)


def confidence(history: History, log_estimates: float) -> float:
    """The logarithm that a union bound over rounds and estimates costs: log(dT) or log(MT)."""
    return log_estimates + math.log(max(history.horizon, 2))


@dataclass(frozen=True)
class LeastSquares(Learner):
    """Ordinary least squares on the last epoch's midpoints: Theorem 2 without the truncation.

    Examples
    --------
    >>> from fastrates.trade import LeastSquares, replay
    >>> replay(LeastSquares(), [1, 1], [0, 90], [2, 108]).rule([1]).round(6).tolist()
    [50.0]
    """

    def fit(self, history: History) -> Rule:
        design = Design(history.contexts)
        return design.rule(design.least_squares(history.midpoints))


@dataclass(frozen=True)
class MedianOfMeans(Learner):
    r"""Theorem 2's algorithm with a median of block means in place of the truncated mean (4).

    The scores are whitened first, so that no unit or origin of a column matters.

    Parameters
    ----------
    blocks
        Number of blocks; by default :math:`\lceil \log(dT) \rceil`. Short epochs use fewer.

    Examples
    --------
    >>> from fastrates.trade import MedianOfMeans, replay
    >>> replay(MedianOfMeans(3), [1, 1, 1], [1, 2, 900], [1, 2, 900]).rule([1]).round(6).tolist()
    [2.0]
    """

    blocks: int | None = None

    def __post_init__(self) -> None:
        if self.blocks is not None:
            count("blocks", self.blocks)

    def fit(self, history: History) -> Rule:
        samples, dimension = history.contexts.shape
        blocks = min(samples, math.ceil(self.blocks or confidence(history, math.log(dimension))))
        design = Design(history.contexts, centred=True)
        # Dealing the rounds out in turn keeps the blocks alike when a context drifts.
        hands = [slice(first, None, blocks) for first in range(blocks)]
        means = [design.least_squares(history.midpoints, [hand]) for hand in hands]
        return design.rule(np.median(means, axis=0))


class Truncating(Learner):
    """What the paper's two algorithms share: the threshold (4), from the moment bound (3)."""

    def __init__(self, moment_order: float, noise_norm: float, value_bound: float) -> None:
        self.moment_order = formulas.valid_order(moment_order)
        self.noise_norm, self.value_bound = number("noise_norm", noise_norm, above=0), value_bound
        self.raw_moment = formulas.raw_moment(self.moment_order, self.noise_norm, value_bound)

    def threshold(self, samples: int | Array, confidence: float) -> Array:
        return formulas.threshold.numeric(self.moment_order, self.raw_moment, samples, confidence)


class TruncatedLinear(Truncating):
    r"""Theorem 2's algorithm: truncated means (4) of the scores :math:`x_s Y_s` of the last epoch.

    Its guarantee needs :math:`\|x_t\| \le 1`. If a column exceeds 1 in size, the moment bound (3)
    grows with it, and so does the threshold. Where the Gram matrix is singular, which the paper
    leaves open, it takes the shortest solution.

    Parameters
    ----------
    moment_order
        :math:`p`, in (1, 2].
    noise_norm
        :math:`\sigma_p`, a bound on the :math:`L^p` norm of each trader's noise.
    coefficient_norm
        :math:`B`, a bound on :math:`\|\phi\|`.

    Examples
    --------
    >>> from fastrates.trade import TruncatedLinear, replay
    >>> replay(TruncatedLinear(1.5, 1, 1), [1, 1], [0, 90], [2, 108]).rule([1]).round(6).tolist()
    [0.5]
    """

    def __init__(self, moment_order: float, noise_norm: float, coefficient_norm: float) -> None:
        bound = number("coefficient_norm", coefficient_norm, at_least=0)
        super().__init__(moment_order, noise_norm, bound)

    def fit(self, history: History) -> Rule:
        contexts, midpoints = history.contexts, history.midpoints
        samples, dimension = contexts.shape
        threshold = self.threshold(samples, confidence(history, math.log(dimension)))
        sizes = np.ones(dimension)
        if contexts.max() > 1 or contexts.min() < -1:
            sizes = np.abs(contexts).max(axis=0, initial=1)
            bound, noise = self.value_bound, self.noise_norm
            threshold = threshold * (bound * sizes.max() + noise) / (bound + noise)
        # Few rounds can have a score past the threshold; least squares sums all the others.
        suspect = np.flatnonzero((midpoints > threshold) | (midpoints < -threshold))
        scores, ordinary = contexts[suspect] * midpoints[suspect, None], midpoints.copy()
        ordinary[suspect] = 0
        design, kept = Design(contexts), truncate(scores, threshold * sizes).sum(axis=0)
        return design.rule(design.least_squares(ordinary) + kept @ design.slopes / samples)


class TruncatedCells(Truncating):
    r"""Theorem 3's algorithm: a truncated mean of the last epoch's midpoints in each cell.

    Contexts must lie in the unit cube. An empty cell, which the paper leaves open, is priced at 0.

    Parameters
    ----------
    moment_order, noise_norm
        :math:`p` and :math:`\sigma_p`, as for `TruncatedLinear`.
    value_bound
        :math:`B_m`, a bound on :math:`|m(x)|`.
    smoothness
        :math:`\beta`, in (0, 1].
    bandwidth
        The side :math:`h` of a cell, from 1e-9 to 1; by default (18).

    Examples
    --------
    >>> from fastrates.trade import TruncatedCells, replay
    >>> learner = TruncatedCells(1.5, noise_norm=1, value_bound=3, bandwidth=0.5)
    >>> replay(learner, [0.1, 0.9], [0, 2], [2, 4]).rule([0.4, 0.6]).tolist()
    [1.0, 3.0]
    """

    def __init__(
        self,
        moment_order: float,
        noise_norm: float,
        value_bound: float,
        smoothness: float = 1.0,
        *,
        bandwidth: float | None = None,
    ) -> None:
        super().__init__(moment_order, noise_norm, number("value_bound", value_bound, at_least=0))
        self.smoothness = formulas.valid_smoothness(smoothness)
        if bandwidth is not None:
            bandwidth = number("bandwidth", bandwidth, at_least=NARROWEST, at_most=1)
        self.bandwidth = bandwidth

    def fit(self, history: History) -> Rule:
        side = self.bandwidth or formulas.bandwidth.numeric(
            history.horizon, self.moment_order, self.smoothness, history.contexts.shape[1]
        )
        cells = Cells(history.contexts, side)
        samples = np.maximum(cells.counts, 1)
        thresholds = self.threshold(samples, confidence(history, cells.log_count))
        kept = truncate(history.midpoints, thresholds.take(cells.labels))
        return cells.rule(cells.total(kept) / samples)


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
    >>> from fastrates.trade import TwoStage, replay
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
        side = formulas.cell_side.numeric(half, self.smoothness, contexts.shape[1])
        cells = Cells(contexts[:half], 1 / cells_per_axis(side))
        typical = float(np.median(midpoints[:half]))
        level = formulas.clip_level.numeric(self.noise_norm)
        locations = cells.huber_locations(midpoints[:half] - typical, level)
        shape = cells.rule(typical + locations, empty=typical)
        if half == len(contexts):
            return shape
        residuals = midpoints[half:] - shape(contexts[half:])
        threshold = self.noise_norm * formulas.threshold.numeric(order, 1, len(residuals), 1)
        correction = truncate(residuals, threshold).mean()
        return cells.rule(typical + locations + correction, empty=typical + correction)
