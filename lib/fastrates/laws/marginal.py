"""One coordinate of the noise, tabulated for the control solvers."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.interpolate import PPoly

from fastrates.inputs import Array
from fastrates.laws.atoms import ROUND_OFF, Atoms
from fastrates.laws.law import Law

# The share of a unit by which a value may miss a whole number of them; data are often rounded.
UNIT_TOLERANCE = 1e-6


class Marginal:
    """A law with its distribution function `cdf`, a polynomial between successive `knots`."""

    def __init__(self, law: Law) -> None:
        self.law, self.cdf = law, law.distribution()
        self.knots, self.discrete = self.cdf.x[1:-1], len(self.cdf.c) == 1
        self.tail_index, self.has_moment = law.tail_index(), law.has_moment

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        """The sorted values that have positive probability, and those probabilities."""
        if isinstance(self.law, Atoms):
            return self.law.points, self.law.weights
        masses = self.law.atom(self.knots)
        return self.knots[masses > 0], masses[masses > 0]

    @cached_property
    def leftover(self) -> PPoly:
        """The function y -> E max(y - W, 0)."""
        return self.cdf.antiderivative()

    @cached_property
    def leftover_square(self) -> PPoly:
        """The function y -> E max(y - W, 0)**2."""
        return PPoly.construct_fast(2 * self.leftover.c, self.leftover.x).antiderivative()

    @cached_property
    def mean(self) -> float:
        return float(self.law.moment(1)) if self.has_moment(1) else math.inf

    @cached_property
    def mean_square(self) -> float:
        return float(self.law.moment(2)) if self.has_moment(2) else math.inf

    @cached_property
    def spread(self) -> float:
        """The mean absolute deviation."""
        if not math.isfinite(self.mean):
            return math.inf
        return 2 * float(self.leftover(self.mean)) if len(self.knots) > 1 else 0.0

    @cached_property
    def _heights(self) -> Array:
        return np.maximum.accumulate(self.cdf.c[-1, 1:])

    def quantile(self, levels: Array) -> Array:
        """The smallest points at which the distribution function reaches `levels`."""
        return self._inverse(np.asarray(levels, dtype=float), upper=False)

    def upper_quantile(self, levels: Array) -> Array:
        """The smallest points that are exceeded with probability at most `levels`."""
        return self._inverse(np.asarray(levels, dtype=float), upper=True)

    def _inverse(self, levels: Array, upper: bool) -> Array:
        points = np.array(self.law.inverse(levels, upper))
        if (missing := ~np.isfinite(points)).any():
            points[missing] = self._bisect(1 - levels[missing] if upper else levels[missing])
        return points

    def _bisect(self, levels: Array) -> Array:
        index = np.searchsorted(self._heights[:-1], levels - ROUND_OFF)
        low, high = self.knots[np.maximum(index - 1, 0)], self.knots[index]
        for _ in range(0 if self.discrete else 60):
            middle = (low + high) / 2
            reached = self.cdf(middle) >= levels
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high

    def bins(self, step: float, cells: int) -> Array:
        """Share each mass between the two nearest of 0, step, ..., cells * step."""
        cells = min(cells, int(max(self.knots[-1], 0) / step) + 1)
        below = np.diff(self.leftover(step * np.arange(cells + 1))) / step
        return np.diff(np.concatenate([[0], below, [1]]))


def common_unit(laws: Sequence[Marginal], at_least: float) -> float:
    """The largest unit in which all values of discrete laws come, or 0 if none is so large."""
    if not all(law.discrete for law in laws):
        return 0.0
    values = np.abs(np.concatenate([law.knots for law in laws]))
    unit = values[values > UNIT_TOLERANCE * at_least].min(initial=np.inf)
    # Euclid's algorithm, on all the values at once.
    while at_least <= unit * (1 + UNIT_TOLERANCE) < np.inf:
        counts = (values / unit).round()
        misses = np.abs(values - unit * counts)
        if (off := misses > UNIT_TOLERANCE * unit).any():
            unit = misses[off.argmax()]
            continue
        return float(values.max() / counts.max())
    return 0.0
