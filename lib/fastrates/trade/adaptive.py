"""A broker for linear markets that needs no moment order, noise norm or coefficient bound."""

from dataclasses import dataclass

import numpy as np

from fastrates.inputs import Array
from fastrates.trade.broker import History, Learner, Rule
from fastrates.trade.clipping import best_threshold, is_near, noise_scale, skew_correction, thinned
from fastrates.trade.learners import LeastSquares
from fastrates.trade.regression import Design, LinearRule, newton

# The first threshold, in median gaps: Huber's usual 1.345 deviations are 1.4 under normal noise.
PILOT = 0.7


@dataclass(frozen=True)
class Adaptive(Learner):
    r"""A learner for linear markets that needs no :math:`p`, :math:`\sigma_p` or :math:`B`.

    It fits Huber's regression to all earlier valuations, at the threshold that varies least.
    Where the clipped tails fail to cancel, it adds them back, with their largest values steadied
    by a power law. Rounds with a far context, such as 999 for "unknown", count only if they agree
    with the rest. It refits whenever the history has grown by a fifth, and keeps every round.

    It adds an intercept of its own, so after the first rounds its prices follow any change of unit
    or origin, of the valuations or of a column. It is the book's own method, and has no regret
    proof.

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
        contexts, first, second = history.contexts, history.first, history.second
        bold, _ = _fit(contexts, np.array([first, second]))
        near = np.logical_and.reduce([is_near(values) for values in contexts.T])
        if not 0.5 <= near.mean() < 1:
            return bold
        # Far contexts tell the most about the slopes, unless they are mistakes. They may move the
        # other rounds' prices by twice the variance that those have anyway.
        cautious, variance = _fit(contexts[near], np.array([first[near], second[near]]))
        gaps = bold(contexts[near]) - cautious(contexts[near])
        return bold if np.mean(gaps**2) <= 2 * (contexts.shape[1] + 1) * variance else cautious


@dataclass(frozen=True)
class PooledSquares(LeastSquares):
    """Least squares with the data and the refits of `Adaptive`: its rival when tails are light.

    Examples
    --------
    >>> from fastrates.trade import PooledSquares, replay
    >>> replay(PooledSquares(), [1, 1, 1], [2, 4, 9], [2, 4, 9]).prices.round(6).tolist()
    [0.0, 2.0, 3.0]
    """

    pooled, next_epoch = True, Adaptive.next_epoch  # type: ignore[assignment]


def _fit(contexts: Array, residuals: Array) -> tuple[LinearRule, float]:
    """Return a rule and the variance of one weight. `residuals` holds the valuations at first."""
    design = Design(contexts, intercept=True)
    features, level = design.features(), np.median(thinned(residuals))
    residuals -= level
    residuals /= (unit := PILOT * noise_scale(residuals))
    weights = newton(thinned(features), pilot := thinned(residuals).copy())
    threshold = best_threshold(pilot, len(features), lowest=-1.5)
    residuals -= weights @ features
    residuals /= threshold
    weights = weights / threshold + newton(features, residuals)
    weights += skew_correction(features, residuals, np.arange(len(features)) > 0)

    clipped = thinned(residuals).clip(-1, 1)
    inside = max(np.mean(np.abs(clipped) < 1), 0.5)
    variance = np.mean(clipped**2) / inside**2 / max(residuals.size - len(features), 1)
    if len(slopes := weights[1:]) >= 3 and slopes.any():
        # The James-Stein factor flattens slopes that are still mostly noise.
        slopes *= max(0.0, 1 - (len(slopes) - 2) * variance / (slopes @ slopes))
    weights *= (unit := unit * threshold)
    weights[0] += level
    return design.rule(weights), variance * unit**2
