"""The paper's two algorithms, and two baselines."""

import math
from dataclasses import dataclass

import numpy as np

from fastrates.inputs import Array, count, number
from fastrates.trade import formulas
from fastrates.trade.broker import History, Learner, Rule
from fastrates.trade.estimators import Cells, truncate, whitening


def linear_rule(contexts: Array, mean_score: Array) -> Rule:
    """Divide an estimate of E[x Y] by the Gram matrix, and price with the result."""
    basis = whitening(contexts, shortest=True)
    coefficients = basis @ (mean_score @ basis)
    return lambda new: new.dot(coefficients)


def confidence(history: History, log_estimates: float) -> float:
    """The logarithm that a union bound over rounds and estimates costs: log(dT) or log(MT)."""
    return log_estimates + math.log(max(history.horizon, 2))


@dataclass(frozen=True)
class LeastSquares(Learner):
    """Ordinary least squares on the last epoch's midpoints: Theorem 2 without the truncation.

    Examples
    --------
    >>> from fastrates.trade import replay
    >>> replay(LeastSquares(), [1, 1], [0, 90], [2, 108]).rule([1]).tolist()
    [50.0]
    """

    def fit(self, history: History) -> Rule:
        contexts = history.contexts
        return linear_rule(contexts, history.midpoints @ contexts / len(contexts))


@dataclass(frozen=True)
class MedianOfMeans(Learner):
    r"""Theorem 2's algorithm with a median of block means in place of the truncated mean (4).

    Parameters
    ----------
    blocks
        Number of blocks; by default :math:`\lceil \log(dT) \rceil`. Short epochs use fewer.

    Examples
    --------
    >>> from fastrates.trade import replay
    >>> replay(MedianOfMeans(3), [1, 1, 1], [1, 2, 900], [1, 2, 900]).rule([1]).tolist()
    [2.0]
    """

    blocks: int | None = None

    def __post_init__(self) -> None:
        if self.blocks is not None:
            count("blocks", self.blocks)

    def fit(self, history: History) -> Rule:
        samples, dimension = history.contexts.shape
        blocks = min(samples, math.ceil(self.blocks or confidence(history, math.log(dimension))))
        parts = (np.array_split(array, blocks) for array in (history.contexts, history.midpoints))
        means = [y @ x / len(y) for x, y in zip(*parts, strict=True)]
        return linear_rule(history.contexts, np.median(means, axis=0))


class Truncating(Learner):
    """What the paper's two algorithms share: the threshold (4), from the moment bound (3)."""

    def __init__(self, moment_order: float, noise_norm: float, value_bound: float) -> None:
        self.moment_order = formulas.valid_order(moment_order)
        noise_norm = number("noise_norm", noise_norm, above=0)
        self.raw_moment = formulas.raw_moment(self.moment_order, noise_norm, value_bound)

    def threshold(self, samples: int | Array, confidence: float) -> Array:
        return formulas.threshold.numeric(self.moment_order, self.raw_moment, samples, confidence)


class TruncatedLinear(Truncating):
    r"""Theorem 2's algorithm: truncated means (4) of the scores :math:`x_s Y_s` of the last epoch.

    Its guarantee needs :math:`\|x_t\| \le 1`. Where the Gram matrix is singular, which the paper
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
    >>> from fastrates.trade import replay
    >>> replay(TruncatedLinear(1.5, 1, 1), [1, 1], [0, 90], [2, 108]).rule([1]).tolist()
    [0.5]
    """

    def __init__(self, moment_order: float, noise_norm: float, coefficient_norm: float) -> None:
        bound = number("coefficient_norm", coefficient_norm, at_least=0)
        super().__init__(moment_order, noise_norm, bound)

    def fit(self, history: History) -> Rule:
        contexts, midpoints = history.contexts, history.midpoints
        samples, dimension = contexts.shape
        threshold = self.threshold(samples, confidence(history, math.log(dimension)))
        # Few rounds can have a score past the threshold; one matrix product sums all the others.
        limit = threshold / (max(contexts.max(), -contexts.min()) or 1)
        suspect = np.flatnonzero((midpoints > limit) | (midpoints < -limit))
        scores, ordinary = contexts[suspect] * midpoints[suspect, None], midpoints.copy()
        ordinary[suspect] = 0
        total = ordinary @ contexts + truncate(scores, threshold).sum(axis=0)
        return linear_rule(contexts, total / samples)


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
    >>> from fastrates.trade import replay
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
            bandwidth = number("bandwidth", bandwidth, at_least=1e-9, at_most=1)
        self.bandwidth = bandwidth

    def fit(self, history: History) -> Rule:
        side = self.bandwidth or formulas.bandwidth.numeric(
            history.horizon, self.moment_order, self.smoothness, history.contexts.shape[1]
        )
        cells = Cells(history.contexts, side)
        samples = np.maximum(np.bincount(cells.labels, minlength=cells.size), 1)
        thresholds = self.threshold(samples, confidence(history, cells.log_count))
        kept = truncate(history.midpoints, thresholds.take(cells.labels))
        return cells.rule(np.bincount(cells.labels, kept, minlength=cells.size) / samples)
