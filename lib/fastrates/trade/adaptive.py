"""A broker for linear markets that needs no moment order, noise norm or coefficient bound."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from fastrates.inputs import Array
from fastrates.trade.broker import History, Learner, Rule
from fastrates.trade.regression import Design, LinearRule, blocks, newton

# The median of |V - W| under standard normal noise.
GAUSSIAN_MEDIAN_GAP = 0.954
# The symmetry test: how many clipping levels it tries, and its false alarms at each (2.5 sigma).
LEVELS, FALSE_ALARM = 8, 0.0124
# The tail model: how many values it replaces, and its largest 1 / (tail index).
TOP, HEAVIEST = 16, 0.7
# With a finite mean, a power tail has a spacing this wide less than once in a thousand.
DETACHED = 7.0
# A context is far if it lies this many median deviations out, as read from so many rows.
FAR, SAMPLED = 10, 1024


@dataclass(frozen=True)
class Adaptive(Learner):
    r"""A learner for linear markets that needs no :math:`p`, :math:`\sigma_p` or :math:`B`.

    It fits Huber's regression to all earlier valuations. Where the clipped tails fail to cancel,
    it adds them back, with their largest values steadied by a power law. It refits whenever
    the history has grown by a fifth. Keeping every round costs memory: about 2.4 GB for
    :math:`2^{24}` rounds at :math:`d = 5`.

    It adds an intercept of its own, so after the first rounds its prices follow any change of unit
    or origin of the valuations. It is the book's own method, and has no regret proof.

    Examples
    --------
    >>> from fastrates.trade import Adaptive, replay
    >>> log = replay(Adaptive(), [0, 1, 2, 3], [99, 101, 103, 105], [101, 103, 105, 107])
    >>> log.rule([10]).round(6).tolist()
    [120.0]
    """

    pooled = True

    def next_epoch(self, start: int) -> int:
        return start + 1 + start // 5

    def fit(self, history: History) -> Rule:
        contexts, valuations = history.contexts, np.array([history.first, history.second])
        ordinary = _ordinary(contexts)
        if ordinary.all():
            return _fit(contexts, valuations)[0]
        # Far contexts tell the most about the slopes, unless they are mistakes. They count if the
        # other rounds agree with them.
        cautious, error = _fit(contexts[ordinary], valuations[:, ordinary])
        bold, _ = _fit(contexts, valuations)
        gaps = (bold(contexts) - cautious(contexts))[ordinary]
        agree = np.mean(gaps**2) <= 2 * (contexts.shape[1] + 1) * error**2
        return bold if agree else cautious


def _ordinary(contexts: Array) -> NDArray[np.bool_]:
    """Mark the rows in which no column is far from its median, unless they are the minority."""
    marks = np.ones(len(contexts), dtype=bool)
    for values in contexts.T:
        sample = values[:: 1 + len(values) // SAMPLED]
        middle = _middle(sample.copy())
        # A column that is mostly one value, such as an indicator, is measured by its other values.
        gaps = np.abs(sample - middle)
        gaps = gaps[gaps > 0] if gaps.any() else np.abs(values[values != middle] - middle)
        if len(gaps):
            marks &= np.abs(values - middle) <= FAR * _middle(gaps)
    return marks | (marks.mean() < 0.5)


def _fit(contexts: Array, residuals: Array) -> tuple[LinearRule, float]:
    """Fit a rule, and estimate the error of one weight. `residuals` holds the valuations."""
    design = Design(contexts, intercept=True)
    features, level = design.features(), np.median(residuals[0])
    residuals = residuals - level
    residuals /= (threshold := _threshold(residuals))
    weights = newton(features, residuals)
    weights += _skew_correction(features, residuals)
    weights[1:] *= _shrinkage(weights[1:], residuals)
    weights[0] += level / threshold
    return design.rule(threshold * weights), threshold / np.sqrt(residuals.size)


def _middle(values: Array) -> float:
    """The upper median, at a fraction of the cost of `np.median`. It reorders `values`."""
    values.partition(len(values) // 2)
    return float(values[len(values) // 2])


def _threshold(responses: Array) -> float:
    """Huber's 1.345 standard deviations, read from V - W, in which the market value cancels."""
    spread = _middle(np.abs(responses[responses != 0])) if responses.any() else 1.0
    gaps = np.abs(responses[0] - responses[1])
    # Ties, exact or up to round-off, would pull the median gap to zero.
    gaps = gaps[gaps > 1e-9 * spread]
    return 1.345 * _middle(gaps) / GAUSSIAN_MEDIAN_GAP if len(gaps) else spread


def _skew_correction(features: Array, residuals: Array) -> Array:
    """Give back what clipping at 1 removed, to the extent that it fails to cancel."""
    clipped = np.flatnonzero(np.abs(residuals) > 1)
    correction = np.zeros(len(features))
    if not len(clipped):
        return correction
    tails, detached = residuals.take(clipped), False
    for sign in (1, -1):
        side = sign * tails > 0
        sizes, found = _tame(sign * tails[side])
        tails[side], detached = sign * sizes, detached or found

    levels = np.abs(tails).max() ** (np.arange(1, LEVELS + 1)[:, None] / LEVELS)
    totals, squares = np.zeros((2, LEVELS, len(features)))
    for part in blocks(len(tails)):
        excess = np.sign(tails[part]) * (np.minimum(np.abs(tails[part]), levels) - 1)
        columns = features.take(clipped[part] % features.shape[1], axis=1).T
        totals += excess @ columns
        squares += excess**2 @ columns**2
    # Skew that is the same at every context moves only the intercept, so the slopes get a test
    # of their own. A detached cluster is too few points to move them.
    for block, believed in [(slice(0, 1), detached), (slice(1, None), False)]:
        if width := len(features[block]):
            scores = (totals[:, block] ** 2).sum(axis=1) / (squares[:, block].mean(axis=1) + 1e-12)
            evidence = scores.max() / chdtri(width, FALSE_ALARM)
            trust = 1 if believed else min(max(evidence - 1, 0), 1)
            correction[block] = trust * totals[-1, block] / residuals.size
    return correction


def _tame(sizes: Array) -> tuple[Array, bool]:
    """Steady the largest values of one tail, and say whether three or more stand far apart."""
    ranks = np.argpartition(-sizes, TOP)[: TOP + 1] if len(sizes) > TOP else np.arange(len(sizes))
    ranks = ranks[np.argsort(-sizes[ranks])]
    top = np.log(np.append(sizes[ranks], 1)[: TOP + 1])
    # Under a power tail these are independent exponentials, whose mean is 1 / (tail index).
    spacings = (top[:-1] - top[1:]) * np.arange(1, len(top))
    if (spacings[2:] > DETACHED).any():
        return np.minimum(sizes, sizes[ranks[2]]), True
    tamed = sizes.copy()
    if len(sizes):
        tamed[ranks[:TOP]] = np.exp(top[-1]) / (1 - min(spacings.mean(), HEAVIEST))
    return tamed, False


def _shrinkage(slopes: Array, residuals: Array) -> float:
    """The James-Stein factor, which flattens slopes that are still mostly noise."""
    if len(slopes) < 3 or not slopes.any():
        return 1.0
    inside = max(np.count_nonzero(np.abs(residuals) <= 1) / residuals.size, 0.5)
    spare = residuals.size - len(slopes) - 1
    variance = (residuals.clip(-1, 1) ** 2).mean() / inside**2 / spare
    return max(0.0, 1 - (len(slopes) - 2) * variance / (slopes @ slopes))
