"""What the two adaptive learners share: where to clip residuals, and how much to give back.

Residuals have shape (2, n), one row for each trader. The constants were chosen on the tuning
markets of the benchmarks.
"""

from typing import Any

import numpy as np
from scipy.special import chdtrc, chdtri

from fastrates.inputs import Array
from fastrates.trade import formulas
from fastrates.trade.regression import blocks

# A context is far if it lies this many median deviations out.
FAR = 10
# A median or a variance needs no more rows than this to guide a choice.
SAMPLED = 4096
# Two valuations are tied if their gap is below this share of a typical residual.
TIED = 1e-9
# The test for skew tries this many clipping levels.
LEVELS = 8
# The model of a tail: how many values it reads and replaces, and its largest 1 / (tail index).
READ, REPLACED, HEAVIEST = 64, 16, 0.7
# With a finite mean, a power tail has a spacing this wide less than once in a thousand.
# Later spacings must be wider still, as there are more of them.
DETACHED = 7.0
# Values beyond such a spacing count at once if there are this many, and as many again for each
# that the other tail has. Fewer would often be one side of symmetric jumps.
CLUSTER = 5
# Added to a sum of squared residuals, in units of the threshold, so that it is never zero.
TINY = 1e-12


def thinned(values: Array) -> Array:
    return values[..., :: 1 + values.shape[-1] // SAMPLED]


def typical(values: Array, above: float = 0.0) -> float:
    """The upper median of the sizes that exceed `above`, or 0 if none does."""
    sizes = np.abs(values).ravel()
    sizes = thinned(sizes[sizes > above])
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) if len(sizes) else 0.0


def is_near(values: Array) -> Any:
    """Mark the entries of a column that are not far. An indicator's rare value is not far."""
    deviations = np.abs(values - np.sort(sample := thinned(values))[len(sample) // 2])
    return deviations <= FAR * typical(deviations)


def noise_scale(residuals: Array) -> float:
    """The median of |V - W|, in which the market value cancels; the residuals' own if V = W."""
    spread = typical(residuals) or 1.0
    return typical(residuals[0] - residuals[1], above=TIED * spread) or spread


def best_threshold(residuals: Array, parameters: float, lowest: float) -> float:
    """The threshold at which Huber's fit would vary least, from ``2**lowest`` to 8."""
    sizes, powers = np.sort(np.abs(thinned(residuals)).ravel()), np.arange(lowest, 3.5, 0.5)
    thresholds = 2.0**powers
    inside = np.searchsorted(sizes, thresholds, side="right")
    squares = np.r_[0, np.cumsum(sizes[: inside[-1]] ** 2)][inside]
    squares += (len(sizes) - inside) * thresholds**2 + TINY
    variances = squares / np.maximum(inside - parameters, 0.5) ** 2
    # Each doubling away from 1 has to gain more than the estimate's own noise.
    return thresholds[np.argmin(np.log(variances) + abs(powers) * (parameters / len(sizes)) ** 0.5)]


def skew_correction(features: Array, residuals: Array, groups: Any) -> Array:
    """Give back what clipping at 1 removed, to the extent that it fails to cancel.

    `features` are whitened, and those with one number in `groups` are tested together. Group 0 is
    the constant: skew that is the same at every context moves nothing else.
    """
    size, clipped = residuals.size, np.flatnonzero(np.abs(residuals) > 1)
    correction = np.zeros(len(features))
    if not len(clipped):
        return correction
    signs, sizes = np.sign(residuals.take(clipped)), np.abs(residuals.take(clipped))
    tails, detached = np.empty(len(sizes)), False
    for side in (signs > 0, signs < 0):
        tails[side], edge = _tame(sizes[side], min(int(1 + size**0.5 / 3), REPLACED))
        opposed = np.count_nonzero(sizes[~side] >= edge / 2)
        detached |= bool(np.count_nonzero(sizes[side] >= edge) >= CLUSTER * (1 + opposed))

    levels = tails.max() ** (np.arange(1, LEVELS + 1) / LEVELS)[:, None]
    inside = max(size - len(clipped), 1)
    core = np.sum(residuals**2, where=np.abs(residuals) <= 1)
    # An error in Huber's fit comes back through each residual that a higher level releases.
    released = np.sum(tails <= levels, axis=1, keepdims=True) / inside
    totals = np.zeros((LEVELS, len(features)))
    squares = totals + released**2 * core + TINY
    for part in blocks(len(tails)):
        excess = np.minimum(tails[part], levels) - 1
        columns = (features.take(clipped[part] % features.shape[1], axis=1) * signs[part]).T
        totals += excess @ columns
        squares += (excess - released) ** 2 @ columns**2
    huber_squares = (core + len(clipped)) * (size / inside) ** 2

    for group in np.unique(groups):
        members = groups == group
        variances = squares[:, members].mean(axis=1)
        score = np.max(np.sum(totals[:, members] ** 2, axis=1) / variances)
        # The square of one normal deviate that is as unlikely as the group's score.
        evidence = chdtri(1, chdtrc(np.count_nonzero(members), score))
        bar = formulas.skew_bar.numeric(size, variances[-1] / huber_squares)
        trust = 1 if detached and group == 0 else formulas.skew_trust.numeric(evidence, bar)
        correction[members] = trust * totals[-1, members] / size
    return correction


def _tame(sizes: Array, replaced: int) -> tuple[Array, float]:
    """Steady the largest values of one tail. If three or more stand apart, give the least."""
    ranks = np.argpartition(-sizes, READ)[: READ + 1] if len(sizes) > READ else np.argsort(sizes)
    ranks = ranks[np.argsort(-sizes[ranks])]
    top = np.log(np.append(sizes[ranks], 1)[: READ + 1])
    # Under a power tail these are independent exponentials, whose mean is 1 / (tail index).
    spacings = (top[:-1] - top[1:]) * np.arange(1, len(top))
    if (wide := spacings[2:] > DETACHED + np.log(np.arange(3, len(top)) / 3)).any():
        return np.minimum(sizes, sizes[ranks[2]]), sizes[ranks[2 + wide.argmax()]]
    if replaced := min(replaced, len(spacings)):
        heaviness = min(spacings[:replaced].mean(), HEAVIEST)
        sizes[ranks[:replaced]] = np.exp(top[replaced]) / (1 - heaviness)
    return sizes, np.inf
