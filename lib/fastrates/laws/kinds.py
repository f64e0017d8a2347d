"""Laws of a trader's noise, reduced to what the gain from trade needs."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, finite, number
from fastrates.laws.panels import PartialMeans

# The shares of a tail down to which successive tables are accurate. Deeper ones cost more.
FLOORS = (1e-4, 1e-24, 1e-295)


@contextmanager
def quietly() -> Iterator[None]:
    """Tables visit points far outside the range for which SciPy's formulas are written."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


class Law(ABC):
    """A law of X. "Beyond" an offset means away from zero, and includes the offset itself."""

    has_atoms = False

    @abstractmethod
    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` independent values."""

    @abstractmethod
    def mean(self) -> Any:
        """E[X]."""

    @abstractmethod
    def inner(self, offset: Array) -> Array:
        """E[abs(X); X strictly between 0 and the offset]."""

    @abstractmethod
    def outer(self, offset: Array) -> Array:
        """E[abs(X); X beyond the offset]."""

    @abstractmethod
    def beyond(self, offset: Array) -> Array:
        """P(X beyond the offset)."""

    def atom(self, offset: Array) -> Array:
        """P(X = offset)."""
        return np.zeros_like(offset)

    def spread(self) -> Any:
        """E[X; X > 0], the size against which a mean counts as zero."""
        return self.outer(np.zeros(1))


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
    >>> spike = Bumps([0, 10], [0.9, 0.1])
    >>> float(spike.mean()), spike.centred().pdf([-1, 5, 9]).tolist()
    (1.0, [0.9, 0.0, 0.1])
    """

    def __init__(self, centres: ArrayLike, weights: ArrayLike, width: float = 1.0) -> None:
        self.centres = np.array(finite("centres", centres), ndmin=1)
        self.weights = np.array(finite("weights", weights), ndmin=1)
        self.width = number("width", width, above=0)
        shapes = self.centres.shape, self.weights.shape
        longer = max(shapes, key=len)
        if len(longer) > 2 or 0 in longer or not set(shapes) <= {longer, longer[-1:]}:
            raise ValueError(f"centres and weights must have one entry for each bump, got {shapes}")
        if (self.weights < 0).any() or (abs(self._mix(lambda low, high: 1) - 1) > 1e-9).any():
            raise ValueError("weights must be non-negative and sum to 1")
        if abs(self.centres).max() > 1e15 * self.width:
            raise ValueError("width must be at least 1e-15 times the largest of the centres")

    def _mix(self, of_bump: Callable[[Array, Array], Any]) -> Any:
        pairs = zip(self.centres.T, self.weights.T, strict=True)
        return sum(w * of_bump(c - self.width / 2, c + self.width / 2) for c, w in pairs)

    def mean(self) -> Any:
        """The mean."""
        return np.einsum("...k,...k", self.centres, self.weights)

    def centred(self) -> Bumps:
        """The same law moved to mean zero, as noise must be."""
        return Bumps(self.centres - self.mean()[..., None], self.weights, self.width)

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
            far = abs(low) > 1e5 * self.width
            return np.where(far, abs((low + high) / 2) ** (power - 1), rise / power / self.width)

        return self._mix(of_bump)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` independent values."""
        choice, passed, centre = rng.random(size), 0.0, self.centres.T[0]
        for weight, following in zip(self.weights.T, self.centres.T[1:], strict=False):
            passed = passed + weight
            centre = np.where(choice >= passed, following, centre)
        return centre + self.width * (rng.random(size) - 0.5)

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


class Atoms(Law):
    """A discrete law on sorted, distinct `points`, exact for offsets up to `reach` in size."""

    has_atoms = True

    def __init__(
        self, points: Array, weights: Array, draw: Callable[..., Array], reach: float = np.inf
    ) -> None:
        self.points, self.weights, self.draw, self.reach = points, weights, draw, reach
        moments, zero = weights * np.abs(points), np.searchsorted(points, 0)

        # Every sum starts from its small end, so no entry is a difference of large ones.
        def inwards(terms: Array) -> Array:
            return np.r_[0, terms[:zero].cumsum(), terms[zero:][::-1].cumsum()[::-1], 0]

        self._inner = np.r_[moments[:zero][::-1].cumsum()[::-1], 0, 0, moments[zero:].cumsum()]
        self._outer, self._beyond = inwards(moments), inwards(weights)
        self._mean = weights @ points

    def _rank(self, offset: Array) -> Any:
        if np.abs(offset).max(initial=0) > self.reach:
            raise ValueError(f"offset must be within {self.reach:,.0f} for this unbounded noise")
        rank = np.searchsorted(self.points, offset)
        return rank + ((offset >= 0) | (self.points.take(rank, mode="clip") == offset))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.draw(rng, size)

    def mean(self) -> Any:
        return self._mean

    def inner(self, offset: Array) -> Array:
        return self._inner.take(self._rank(offset))

    def outer(self, offset: Array) -> Array:
        return self._outer.take(self._rank(offset))

    def beyond(self, offset: Array) -> Array:
        return self._beyond.take(self._rank(offset))

    def atom(self, offset: Array) -> Array:
        rank = np.searchsorted(self.points, offset)
        return self.weights.take(rank, mode="clip") * (
            self.points.take(rank, mode="clip") == offset
        )


class Density(Law):
    """A continuous SciPy law minus `origin`, with the closed form of `inner` if there is one."""

    def __init__(self, law: Any, origin: float, closed_form: tuple[Any, ...] = ()) -> None:
        self.law, self.origin, self.closed_form = law, origin, closed_form
        self._tables: dict[float, PartialMeans] = {}
        self.table = self._table(FLOORS[0])

    def _table(self, floor: float) -> PartialMeans:
        if floor not in self._tables:
            with quietly():
                self._tables[floor] = PartialMeans(self.law, self.origin, floor)
        return self._tables[floor]

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        if self.law.rvs is None:
            return self.table.sample(lambda s: self.law.pdf(s + self.origin), rng, size)
        return self.law.rvs(size=size, random_state=rng) - self.origin

    def mean(self) -> Any:
        return self.table.mean

    def spread(self) -> Any:
        return self.table.total

    def inner(self, offset: Array) -> Array:
        if not self.closed_form:
            return self.table.inner(offset)
        formula, *shapes = self.closed_form
        with np.errstate(over="ignore"):
            result = formula.numeric(offset, *shapes)
        # The closed forms subtract nearly equal numbers at small offsets.
        small = result < 1e-7 * self.table.total
        if small.any():
            result[small] = self.table.inner(offset[small])
        return result

    def outer(self, offset: Array) -> Array:
        result = self.table.outer(offset)
        inside = (self.table.ends[0] < offset) & (offset < self.table.ends[1])
        if light_sides := getattr(self.law, "light_sides", ()):
            # Such a density has no digits far out on a light side, so no deeper table exists.
            if np.isin(np.sign(offset[result < FLOORS[0] * self.table.total]), light_sides).any():
                raise ArithmeticError("offset lies too far out in this stable law's light tail")
            return result
        for floor, deeper in pairwise(FLOORS):
            if (far := inside & (result < floor * self.table.total)).any():
                result[far] = self._table(deeper).outer(offset[far])
        return result

    def beyond(self, offset: Array) -> Array:
        point = offset + self.origin
        return np.where(offset < 0, self.law.cdf(point), self.law.sf(point))


class Stretched(Law):
    """`law` times a positive `scale`, which may have one entry for each context."""

    def __init__(self, law: Law, scale: Array) -> None:
        if (scale <= 0).any():
            raise ValueError(f"the scale of the noise must be positive, got {scale.min()}")
        self.law, self.scale, self.has_atoms = law, scale.copy(), law.has_atoms

    def _shrunk(self, offset: Array) -> Array:
        with np.errstate(over="ignore"):
            return (offset / self.scale).clip(-1e300, 1e300)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.scale * self.law.sample(rng, size)

    def mean(self) -> Any:
        return self.scale * self.law.mean()

    def spread(self) -> Any:
        return self.scale * self.law.spread()

    def inner(self, offset: Array) -> Array:
        return self.scale * self.law.inner(self._shrunk(offset))

    def outer(self, offset: Array) -> Array:
        return self.scale * self.law.outer(self._shrunk(offset))

    def beyond(self, offset: Array) -> Array:
        return self.law.beyond(self._shrunk(offset))

    def atom(self, offset: Array) -> Array:
        return self.law.atom(self._shrunk(offset))
