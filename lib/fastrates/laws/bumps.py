"""Mixtures of uniform bumps, in closed form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PPoly

from fastrates.inputs import Array, finite, in_order, labels_of, number, same_rows
from fastrates.laws.law import Law, piecewise

# How far probabilities that were typed or computed may be from summing to 1.
SUM_TOLERANCE = 1e-9
# This many widths from zero, a bump is a point to ten digits; and its ends coincide in a float.
POINT_LIKE, VANISHING = 1e5, 1e15


class Bumps(Law):
    """A mixture of uniform bumps: the paper's smoothed atoms (Proposition 5, Step 3).

    Parameters
    ----------
    centres, weights
        Middle and probability of each of ``k`` bumps. Shape ``(n, k)`` gives each of ``n``
        contexts its own law.
    width
        Width of every bump, the paper's :math:`1/L`.

    Examples
    --------
    >>> from fastrates.trade import Bumps
    >>> spike = Bumps([0, 10], [0.9, 0.1])
    >>> float(spike.mean()), spike.centred().pdf([-1, 5, 9]).tolist()
    (1.0, [0.9, 0.0, 0.1])
    """

    def __init__(self, centres: ArrayLike, weights: ArrayLike, width: float = 1.0) -> None:
        weights = in_order("weights", weights, labels_of(centres), "centres")
        frames: list[Any] = [t for t in (centres, weights) if labels_of(t) and np.ndim(t) == 2]
        self.labels = tuple(frames[0].index) if frames else None
        if len(frames) == 2:
            centres, weights = same_rows(centres=centres, weights=weights)
        self.centres = np.array(finite("centres", centres), ndmin=1)
        self.weights = np.array(finite("weights", weights), ndmin=1)
        self.width = number("width", width, above=0)
        shapes = self.centres.shape, self.weights.shape
        longer = max(shapes, key=len)
        if len(longer) > 2 or 0 in longer or not set(shapes) <= {longer, longer[-1:]}:
            raise ValueError(f"centres and weights must have one entry for each bump, got {shapes}")
        self.shape = longer[:-1]
        total = self._mix(lambda low, high: 1)
        if (self.weights < 0).any() or (abs(total - 1) > SUM_TOLERANCE).any():
            raise ValueError("weights must be non-negative and sum to 1")
        if abs(self.centres).max() > VANISHING * self.width:
            raise ValueError("width must be at least 1e-15 times the largest of the centres")

    def _mix(self, of_bump: Callable[[Array, Array], Any]) -> Any:
        pairs = zip(self.centres.T, self.weights.T, strict=True)
        return sum(w * of_bump(c - self.width / 2, c + self.width / 2) for c, w in pairs)

    def mean(self) -> Any:
        """The mean."""
        return np.einsum("...k,...k", self.centres, self.weights)

    def centred(self) -> Bumps:
        """The same law moved to mean zero, as noise must be."""
        moved = Bumps(self.centres - self.mean()[..., None], self.weights, self.width)
        moved.labels = self.labels
        return moved

    def pdf(self, x: ArrayLike) -> Array:
        """The density at `x`."""
        points = finite("x", x)
        return self._mix(lambda low, high: (low <= points) & (points < high)) / self.width

    def absolute_moment(self, order: float) -> Any:
        r""":math:`\mathbb{E}|X|^p`, for :math:`p` equal to `order`."""
        power = number("order", order, above=0) + 1

        def of_bump(low: Array, high: Array) -> Array:
            rise = np.sign(high) * abs(high) ** power - np.sign(low) * abs(low) ** power
            # Far from zero that difference has no digits left, and the bump is as good as a point.
            far = abs(low) > POINT_LIKE * self.width
            return np.where(far, abs((low + high) / 2) ** (power - 1), rise / power / self.width)

        return self._mix(of_bump)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` independent values."""
        choice, passed, centre = rng.random(size), 0.0, self.centres.T[0]
        for weight, following in zip(self.weights.T, self.centres.T[1:], strict=False):
            passed = passed + weight
            centre = np.where(choice >= passed, following, centre)
        return centre + self.width * (rng.random(size) - 0.5)

    def moment(self, order: int) -> Any:
        return self.mean() if order == 1 else self.absolute_moment(2)

    def distribution(self) -> PPoly:
        knots = np.union1d(self.centres - self.width / 2, self.centres + self.width / 2)
        heights = self._mix(lambda low, high: (knots.clip(low, high) - low) / (high - low))
        return piecewise(knots, np.array([np.diff(heights) / np.diff(knots), heights[:-1]]))

    def _moment(self, start: Any, stop: Any) -> Array:
        def of_bump(low: Array, high: Array) -> Array:
            a, b = np.clip(start, low, high), np.clip(stop, low, high)
            return (b - a) / (high - low) * (b + a)

        return self._mix(of_bump) / 2

    def inner(self, offset: Array) -> Array:
        return self._moment(0.0, offset)

    def outer(self, offset: Array) -> Array:
        return self._moment(offset, np.where(offset < 0, -np.inf, np.inf))

    def beyond(self, offset: Array) -> Array:
        above = self._mix(lambda low, high: (high - np.clip(offset, low, high)) / (high - low))
        below = self._mix(lambda low, high: (np.clip(offset, low, high) - low) / (high - low))
        return np.where(offset < 0, below, above)
