"""A broker for smooth markets that needs no moment order, smoothness, bound or bandwidth."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import lapack

from fastrates.inputs import Array
from fastrates.trade import clipping
from fastrates.trade.broker import History, Learner, Rule
from fastrates.trade.regression import COLLINEAR, blocks, newton

# These constants were chosen on the tuning markets of the benchmarks.
# A fit to n rounds has TERMS * sqrt(n) terms, up to USUAL_TERMS. If the last step used many degrees
# of freedom, it has ROOM terms for each, up to MAX_TERMS.
TERMS, USUAL_TERMS, ROOM, MAX_TERMS = 2.5, 250, 3.5, 800
# The first step takes at most this many rounds.
FIRST_ROUNDS = 256
# No threshold is below this share of a typical valuation, so that round-off never looks like skew.
RESOLUTION = 1e-9
# The prior variance of a term starts at this power of its complexity, and is revised so often.
DECAY, REVISIONS = -3.0, 6
# Skew can move the simplest terms, one in this many.
SKEWED = 6
# With more columns than this, hardly any term could be more than linear.
MAX_COLUMNS = 100


@dataclass(frozen=True)
class AdaptiveSmooth(Learner):
    r"""A learner for smooth markets that needs no :math:`p`, :math:`\sigma_p` or :math:`\beta`.

    It fits a sum of polynomials with Huber's loss. Each group of terms is shrunk by as much as the
    data suggest, which takes the place of a bandwidth, and skew is corrected as in `Adaptive`.
    Contexts may have any units. Beyond the range seen so far, a column counts as its nearest end.
    It refits whenever the history has grown by half, and keeps every round.

    It is the book's own method, and has no regret proof. It takes up to 100 columns, and uses at
    most 800 terms, so it blurs a jump or a very narrow peak.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrates.trade import AdaptiveSmooth, replay
    >>> rng = np.random.default_rng(0)
    >>> hours = rng.uniform(0, 24, 5000)
    >>> first, second = 50 + abs(hours - 12) + rng.standard_t(1.5, (2, 5000))
    >>> replay(AdaptiveSmooth(), hours, first, second).rule([2, 9, 18]).round().tolist()
    [60.0, 53.0, 56.0]
    """

    pooled = True

    def next_epoch(self, start: int) -> int:
        return start + 1 + start // 2

    def fit(self, history: History) -> Rule:
        contexts, valuations = history.contexts, np.array([history.first, history.second])
        if (width := contexts.shape[1]) > MAX_COLUMNS:
            raise ValueError(f"contexts must have at most {MAX_COLUMNS} columns, got {width}")
        valuations -= (level := np.median(clipping.thinned(valuations)))
        valuations /= (unit := clipping.typical(valuations) or 1.0)
        charts = {axis: _chart(values) for axis, values in enumerate(contexts.T) if np.ptp(values)}
        series = Series(charts, _degrees(len(charts), 1), np.zeros(1 + len(charts)))

        # One step from the fit to a quarter of the rounds is as good as many steps from nothing.
        strides = [1]
        while len(contexts) > FIRST_ROUNDS * strides[0]:
            strides.insert(0, 4 * strides[0])
        freedom, threshold = 1.0, np.inf
        for stride in strides:
            rounds, previous = (contexts[::stride], valuations[:, ::stride]), np.inf
            # A step is repeated while the residuals keep halving. RESOLUTION bounds how often.
            while previous >= 2 * threshold:
                previous = threshold
                series, freedom, threshold = _step(series, freedom, *rounds)

        residuals = (valuations - series(contexts)) / threshold
        weights = unit * (series.weights + threshold * _recentre(series, contexts, residuals))
        weights[0] += level
        return Series(charts, series.degrees, weights)


@dataclass(frozen=True, eq=False)
class Series:
    """A weighted sum of products of Legendre polynomials, one in each column that has a chart."""

    charts: dict[int, Array]
    degrees: Any
    weights: Array

    def terms(self, contexts: Array, count: int | None = None) -> Array:
        """The first `count` products at each context. Uniform contexts make them orthonormal."""
        degrees = self.degrees[:count]
        products = np.ones((len(degrees), len(contexts)))
        for (axis, chart), own in zip(self.charts.items(), degrees.T, strict=True):
            table = legvander(np.interp(contexts[:, axis], *chart), own.max()).T
            table *= np.sqrt(2 * np.arange(len(table)) + 1)[:, None]
            for term in np.flatnonzero(own):
                products[term] *= table[own[term]]
        return products

    def __call__(self, contexts: Array) -> Array:
        prices = np.zeros(len(contexts))
        for part in blocks(len(contexts)):
            # A matrix product would round a row differently alone than in a batch.
            for weight, term in zip(self.weights, self.terms(contexts[part]), strict=True):
                prices[part] += weight * term
        return prices


def _chart(values: Array) -> Array:
    """Knots of a map onto [-1, 1]. It is linear, except that far values get a narrow margin."""
    near = values[clipping.is_near(values)]
    low, high = near.min(), near.max()
    below, above = np.sqrt([np.mean(values < low), np.mean(values > high)])
    return np.array([[values.min(), low, high, values.max()], [-1, below - 1, 1 - above, 1]])


@cache
def _shell(dimension: int, complexity: int) -> list[tuple[int, ...]]:
    """The degrees k of the terms whose complexity, the product of the k + 1, is as given."""
    if complexity == 1 or not dimension:
        return [(0,) * dimension] if complexity == 1 else []
    factors = [factor for factor in range(1, complexity + 1) if complexity % factor == 0]
    return [(f - 1, *rest) for f in factors for rest in _shell(dimension - 1, complexity // f)]


@cache
def _degrees(dimension: int, budget: int) -> Any:
    """The linear terms, and then whole shells of the simplest terms while the budget lasts."""
    found = _shell(dimension, 1) + _shell(dimension, 2)
    for complexity in range(3, budget + 1):
        if len(found) + len(shell := _shell(dimension, complexity)) > budget:
            break
        found += shell
    return np.array(found, dtype=int)


def _octaves(degrees: Any) -> Array:
    return np.ceil(np.log2(np.prod(degrees + 1, axis=1)))


def _step(
    pilot: Series, freedom: float, contexts: Array, valuations: Array
) -> tuple[Series, float, float]:
    """One reweighted step on Huber's loss. Returns the fit, its freedom and the threshold."""
    residuals = valuations - pilot(contexts)
    # Under normal noise, the median gap is about this multiple of the median residual.
    misfit = 1.4 * clipping.typical(residuals)
    threshold = max(misfit, clipping.noise_scale(residuals), RESOLUTION)
    threshold *= clipping.best_threshold(residuals / threshold, freedom, lowest=0)
    clipped = residuals.clip(-threshold, threshold)
    inside = np.mean(np.abs(residuals) <= threshold)
    # A far residual has a small curvature, so a region that is wholly missed takes a long step.
    curvatures = np.sum(threshold / np.maximum(np.abs(residuals), threshold), axis=0)
    curvatures *= 2 * inside / curvatures.mean()

    budget = max(min(TERMS * len(contexts) ** 0.5, USUAL_TERMS), ROOM * freedom, len(pilot.degrees))
    degrees = _degrees(len(pilot.charts), int(min(budget, MAX_TERMS)))
    start = np.pad(pilot.weights, (0, len(degrees) - len(pilot.weights)))
    series = Series(pilot.charts, degrees, start)
    gram, score = np.zeros((len(degrees),) * 2), np.zeros(len(degrees))
    for part in blocks(len(contexts)):
        terms = series.terms(contexts[part])
        score += terms @ clipped[:, part].sum(axis=0)
        terms *= np.sqrt(curvatures[part])
        gram += terms @ terms.T
    squares = max(np.sum(clipped**2), clipping.TINY * threshold**2)
    precision = inside * max(residuals.size - freedom, 1) / squares
    weights, freedom = _shrink(precision * gram, precision * (gram @ start + score), degrees)
    return Series(pilot.charts, degrees, weights), freedom, threshold


def _shrink(gram: Array, moments: Array, degrees: Any) -> tuple[Array, float]:
    """Ridge regression with a prior variance for each group of terms, set by MacKay's updates.

    A group has the same columns, and complexities within a factor of two. Returns the weights and
    their degrees of freedom.
    """
    _, groups = np.unique(np.c_[degrees > 0, _octaves(degrees)], axis=0, return_inverse=True)
    groups, priors = groups.ravel(), 2 * (np.prod(degrees + 1, axis=1) / 2) ** DECAY
    for _ in range(REVISIONS + 1):
        scales = np.sqrt(priors)
        system = gram * np.outer(scales, scales)
        system += np.diag(1 + COLLINEAR * system.diagonal())
        root, _ = lapack.dtrtri(np.linalg.cholesky(system), lower=True)
        standard, shares = root.T @ (root @ (scales * moments)), 1 - np.sum(root**2, axis=0)
        seen, expected, spread = (np.bincount(groups, x) for x in (standard**2, shares, shares**2))
        # A group keeps its variance only if it beats pure noise by a margin.
        priors[1:] *= (seen / np.maximum(expected + np.sqrt(spread) / 2, COLLINEAR))[groups[1:]]
    return scales * standard, shares.sum()


def _recentre(series: Series, contexts: Array, residuals: Array) -> Array:
    """The change of weights that moves Huber's fit to the mean, in units of the threshold."""
    count = max(1 + len(series.charts), len(series.degrees) // SKEWED)
    terms, change = series.terms(contexts, count), np.zeros(len(series.degrees))
    change[:1] = newton(terms[:1], residuals)
    # A triangular whitening leaves each term only what the simpler ones cannot express.
    gram = terms @ terms.T / len(contexts) + COLLINEAR**0.5 * np.eye(count)
    whitening = np.linalg.inv(np.linalg.cholesky(gram))
    groups = _octaves(series.degrees[:count])
    change[:count] += clipping.skew_correction(whitening @ terms, residuals, groups) @ whitening
    return change
