"""Discrete laws: observations, listed values, and SciPy's laws on the integers."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.interpolate import PPoly

from fastrates.inputs import Array
from fastrates.laws.law import Law, piecewise
from fastrates.laws.tails import LEAST_DENSITY, both_tails

MAX_ATOMS = 2**21
# Beyond this, floats soon skip integers.
LARGEST_COUNT = 2**52
# Numbers this close, for their size, are equal but for round-off, as 3 - 2.3 and 0.7 are.
TIE = 1e-13
# A probability that a sum of up to MAX_ATOMS masses cannot tell from zero.
ROUND_OFF = 1e-13
# The most probability that one far atom may stand for in a distribution function.
LUMPED = 1e-6
TOO_WIDE = f"the law has over {MAX_ATOMS:,} likely values; use a continuous law"


class Atoms(Law):
    """A law on sorted, distinct `points`, which were computed from numbers of about this `size`."""

    has_atoms = True

    def __init__(
        self, points: Array, weights: Array, draw: Callable[..., Array], size: float = 0.0
    ) -> None:
        self.points, self.weights = points[weights > 0], weights[weights > 0]
        self.draw, self.size = draw, size

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.draw(rng, size)

    def moment(self, order: int) -> Any:
        return self.weights @ self.points**order

    def distribution(self) -> PPoly:
        heights = self.weights.cumsum()
        first, last = np.searchsorted(heights, [ROUND_OFF, heights[-1] - ROUND_OFF])
        return piecewise(self.points[first : last + 1], heights[None, first : last + 1])

    # Every sum starts from its small end, so no entry is a difference of large ones.
    @cached_property
    def _sums(self) -> tuple[Array, Array, Array]:
        moments, zero = self.weights * np.abs(self.points), np.searchsorted(self.points, 0)

        def inwards(terms: Array) -> Array:
            return np.r_[0, terms[:zero].cumsum(), terms[zero:][::-1].cumsum()[::-1], 0]

        outwards = np.r_[moments[:zero][::-1].cumsum()[::-1], 0, 0, moments[zero:].cumsum()]
        return outwards, inwards(moments), inwards(self.weights)

    def _slack(self, offset: Array) -> Array:
        return TIE * (np.abs(offset) + self.size)

    def _rank(self, offset: Array) -> Any:
        nearer = np.copysign(np.maximum(np.abs(offset) - self._slack(offset), 0), offset)
        return np.searchsorted(self.points, nearer) + (offset >= 0)

    def inner(self, offset: Array) -> Array:
        return self._sums[0].take(self._rank(offset))

    def outer(self, offset: Array) -> Array:
        return self._sums[1].take(self._rank(offset))

    def beyond(self, offset: Array) -> Array:
        return self._sums[2].take(self._rank(offset))

    def atom(self, offset: Array) -> Array:
        slack = self._slack(offset)
        rank = np.searchsorted(self.points, offset - slack).clip(max=len(self.points) - 1)
        return self.weights.take(rank) * (np.abs(self.points.take(rank) - offset) <= slack)


def observed(values: Array) -> Atoms:
    """The empirical law. Values that differ by round-off alone count as one."""
    ordered = np.sort(values)
    size = np.abs(ordered[[len(ordered) // 4, 3 * len(ordered) // 4]]).max()
    first = np.flatnonzero(np.r_[True, np.diff(ordered) > TIE * (np.abs(ordered[1:]) + size)])
    weights = np.diff(first, append=len(ordered)) / len(ordered)
    return Atoms(ordered[first], weights, partial(_resample, values.copy()), size)


def listed(family: Any, loc: float) -> Atoms:
    """A law made by ``stats.rv_discrete(values=...)``, moved by `loc`."""
    return Atoms(family.xk + loc, family.pk, partial(_draw, family, loc), abs(loc))


class Lattice(Atoms):
    """A SciPy law on the integers, moved by `loc`.

    If its right tail is too long to list, one far atom stands for the rest, with its probability
    and its mean. The law is then exact only below `reach`.
    """

    def __init__(self, source: Any, loc: float) -> None:
        self.source, self.lost = source, 0.0
        low, high = source.support()
        self._index = min(index for _, index in both_tails(source.pmf, low, high))
        with np.errstate(all="ignore"):
            centre = float(source.mean() if self.has_moment(1) else np.clip(0, low, high))
            if not abs(centre) < LARGEST_COUNT:
                raise ValueError(TOO_WIDE)
            for width in MAX_ATOMS // 2 // 16 ** np.arange(3, -1, -1):
                ends = np.clip(np.round(centre) + np.array([-width, width]), low, high)
                integers = np.arange(ends[0], ends[1] + 1)
                weights = source.pmf(integers)
                cut = (ends != [low, high]) & ~(weights[[0, -1]] <= LEAST_DENSITY)
                if not cut.any():
                    break
        self.reach = ends[1] + loc if cut[1] else math.inf
        if (weights[[0, -1]][cut] < ROUND_OFF / width**2).all():
            # Nothing that matters is left out, and masses far from zero have few digits.
            weights /= weights.sum()
        else:
            self.lost = max(1 - weights.sum(), 0)
            if cut[0]:
                raise ValueError(TOO_WIDE)
            excess = weights @ (centre - integers) if self.has_moment(1) else self.lost * 2 * width
            if excess > ROUND_OFF * (weights @ np.abs(integers - centre)):
                # Where the lost probability is mere round-off, only the excess can be trusted.
                distance = np.clip(excess / max(self.lost, ROUND_OFF), width + 1, 1e3 * width)
                far = np.ceil(centre + distance)
                integers, weights = np.r_[integers, far], np.r_[weights, excess / (far - centre)]
        super().__init__(integers + loc, weights, partial(_draw, source, loc), abs(loc))

    def tail_index(self) -> float:
        return self._index

    def moment(self, order: int) -> Any:
        if order == 1 or math.isinf(self.reach):
            return super().moment(order)
        with np.errstate(all="ignore"):
            return self.moment(1) ** 2 + self.source.var()

    def distribution(self) -> PPoly:
        if self.lost > LUMPED:
            raise ValueError(TOO_WIDE)
        return super().distribution()

    def _rank(self, offset: Array) -> Any:
        if offset.max(initial=0) > max(self.reach, 0):
            raise ValueError(f"offset must be within {self.reach:,.0f} for this unbounded noise")
        return super()._rank(offset)


# These are not lambdas, so that a law can be pickled for any executor.
def _resample(values: Array, rng: np.random.Generator, size: int) -> Array:
    return rng.choice(values, size)


def _draw(source: Any, loc: float, rng: np.random.Generator, size: int) -> Array:
    # SciPy would round a draw to an integer after adding `loc`.
    return source.rvs(size=size, random_state=rng) + loc
