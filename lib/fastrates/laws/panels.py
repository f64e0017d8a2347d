"""Partial means of a density, tabulated once as piecewise polynomials."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from fastrates.inputs import Array
from fastrates.laws.tails import REACHES, Curve

# The estimated relative error of a panel. The promise to callers, 1e-6, is a thousand times looser.
TOLERANCE, PROMISED = 1e-9, 1e-6
# A mass or mean that is off by more than this sends for the distribution function.
SUSPECT = 1e-7
# The round-off in a panel's integral, and in a difference of two values of a distribution function.
ROUND_OFF = 1e-12
# A panel this many widths from zero is a point, to the accuracy promised.
POINT_LIKE = 1e7
MAX_PANELS = 100_000
SHORTEST = 1 / REACHES[0]
NODES = (1 - np.cos(np.linspace(0, np.pi, 9))) / 2
# From values at the nodes to the two highest Chebyshev coefficients, which estimate the error,
# and to the coefficients of t, t**2, ... in the integral from 0 to t.
TO_ERROR = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, 8))[-2:].T
TO_INTEGRAL = np.linalg.inv(np.vander(NODES, increasing=True)).T / np.arange(1, 10)
WEIGHTS = TO_INTEGRAL.sum(axis=1)


class Side:
    """The integral of ``s * density(s)`` over ``s > 0``, panel by panel.

    A panel is halved until its error is small beside the integrals both before and after it, so
    that tiny and far offsets keep their relative accuracy. The integral after a panel counts as at
    least `floor` times the whole. `tail` is where to stop, and the tail index beyond.
    `origin` is the size of what `density` adds to its argument, which limits how short a panel can
    be. A survival function, if given, finds the bumps and poles that the nodes miss.
    """

    def __init__(
        self,
        density: Curve,
        tail: tuple[float, float],
        origin: float,
        floor: float,
        survival: Curve | None,
    ) -> None:
        self.density, self.origin, self.survival = density, origin, survival
        end, self.power = max(tail[0], SHORTEST), tail[1] - 1
        self.remainder = 0.0
        if np.isfinite(self.power):
            self.remainder = density(np.array([end]))[0] * end**2 / self.power
        knots = np.unique(np.minimum([0, *SHORTEST * 2.0 ** np.arange(np.log2(end) + 101)], end))
        panels = self._measure(knots[:-1], knots[1:])
        while True:
            near, far, error, mass, peak, integrals = *panels.T[:5], panels[:, 5:]
            moment = integrals @ np.ones(len(NODES))
            before = np.cumsum(np.r_[0, moment])
            after = np.cumsum(np.r_[self.remainder, moment[::-1]])[::-1]
            allowed = np.minimum(before[:-1], np.maximum(after[1:], floor * after[0]))
            rough = error > TOLERANCE * allowed + np.finfo(float).tiny
            if not rough.any():
                break
            if len(panels) > MAX_PANELS:
                raise ArithmeticError("the density of the noise is too rough to integrate to 1e-6")
            middle = (near + far)[rough] / 2
            halves = self._measure(np.r_[near[rough], middle], np.r_[middle, far[rough]])
            panels = np.concatenate([panels[~rough], halves])
            panels = panels[np.argsort(panels[:, 0])]
        self.mass, self.total = mass.sum(), after[0]
        self.columns = np.column_stack([near, far, before[:-1], after[:-1], peak, integrals])
        # Without its functions the table can be pickled for a worker process.
        del self.density, self.survival

    def _measure(self, near: Array, far: Array) -> Array:
        width = far - near
        points = near[:, None] + width[:, None] * NODES
        heights = np.nan_to_num(self.density(points), posinf=0)
        resolution = 8 * np.finfo(float).eps * (self.origin + far)
        final = (width <= resolution) | (far <= SHORTEST)
        missed = np.zeros_like(width)
        if self.survival is not None:
            mass = self.survival(near) - self.survival(far)
            missed = far * np.maximum(np.abs(mass - width * (heights @ WEIGHTS)) - ROUND_OFF, 0)
            narrow = (missed > 0) & (final | (near > POINT_LIKE * width))
            heights[narrow], missed[narrow] = (mass / width)[narrow, None], 0
        values = width[:, None] * points * heights
        # The second term is rounding, which matters where the integral on one side is nearly 0.
        error = np.abs(values @ TO_ERROR).sum(axis=1) + ROUND_OFF * (values @ WEIGHTS) + missed
        error[final | (error <= resolution * far * np.ptp(heights, axis=1))] = 0
        mass = width * (heights @ WEIGHTS)
        return np.column_stack([near, far, error, mass, heights.max(axis=1), values @ TO_INTEGRAL])


class PartialMeans:
    """``E[|X|; X between 0 and offset]`` and ``E[|X|; X beyond offset]``, for ``X = law - origin``.

    `law` has the methods ``pdf``, ``cdf``, ``sf`` and ``support``.
    """

    def __init__(self, law: Any, origin: float, tails: list[Any], floor: float) -> None:
        # The distribution function can be slow and inexact, so it is asked only when needed.
        for guides in [(None, None), (lambda s: law.cdf(origin - s), lambda s: law.sf(origin + s))]:
            self.left = Side(lambda s: law.pdf(origin - s), tails[0], abs(origin), floor, guides[0])
            self.right = Side(
                lambda s: law.pdf(origin + s), tails[1], abs(origin), floor, guides[1]
            )
            mass = self.left.mass + self.right.mass
            mean = self.right.total - self.left.total
            self.total = (self.right.total + self.left.total) / 2
            if abs(mass - 1) < SUSPECT and abs(mean) < SUSPECT * self.total:
                break
        if abs(mass - 1) > PROMISED:
            raise ValueError(f"the density of the noise integrates to {mass:.7g}, not to 1")
        mirrored = self.left.columns[::-1].copy()
        mirrored[:, :2] *= -1
        columns = np.concatenate([mirrored, self.right.columns]).T.copy()
        self.near, far, self.before, self.after, self.peak = columns[:5]
        self.coefficients, self.width = columns[5:], far - self.near
        self.knots, self.ends = np.minimum(self.near, far)[1:], (far[0], far[-1])
        # The 16 leading bits of an offset usually settle its panel, far faster than a search.
        first = np.arange(2**16, dtype=np.uint64) << 48
        one, other = (self._search(bits.view(float)) for bits in (first + 1, first + (2**48 - 1)))
        self.shortcut = np.where(one == other, one, -1)

    def _search(self, offset: Array) -> Any:
        return np.searchsorted(self.knots, offset, side="right")

    def _locate(self, offset: Array) -> tuple[Any, Array]:
        """Each offset's panel, and the integral from that panel's inner end to the offset."""
        panel = self.shortcut.take((offset.view(np.int64) >> 48) & 0xFFFF)
        if (unsettled := panel < 0).any():
            panel[unsettled] = self._search(offset[unsettled])
        share = (np.clip(offset, *self.ends) - self.near.take(panel)) / self.width.take(panel)
        integral = np.zeros_like(share)
        for row in self.coefficients[::-1]:
            integral += row.take(panel)
            integral *= share
        return panel, integral

    def inner(self, offset: Array) -> Array:
        panel, integral = self._locate(offset)
        result = self.before.take(panel) + integral
        for past, whole, rest in self._tails(offset):
            result[past] += whole - rest
        return result

    def outer(self, offset: Array) -> Array:
        panel, integral = self._locate(offset)
        result = self.after.take(panel) - integral
        for past, _, rest in self._tails(offset):
            result[past] = rest
        return np.maximum(result, 0)

    def _tails(self, offset: Array) -> Iterator[tuple[Any, float, Array]]:
        """At each end: the offsets past it, the integral beyond it, and that beyond each offset."""
        pasts = offset <= self.ends[0], offset >= self.ends[1]
        for side, end, past in zip([self.left, self.right], self.ends, pasts, strict=True):
            if past.any():
                yield past, side.remainder, side.remainder * (end / offset[past]) ** side.power

    def sample(self, density: Curve, rng: np.random.Generator, size: int) -> Array:
        """Draw from `density` by rejection, under a step that stands on each panel."""
        steps, found = self.peak * np.abs(self.width), np.empty(0)
        while len(found) < size:
            panel = rng.choice(len(steps), 2 * size, p=steps / steps.sum())
            points = self.near[panel] + self.width[panel] * rng.random(2 * size)
            kept = 1.1 * self.peak[panel] * rng.random(2 * size) < density(points)
            found = np.r_[found, points[kept]]
        return found[:size]
