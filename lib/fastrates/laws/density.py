"""A continuous SciPy law, and the two tables that are made from it when they are first needed."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.interpolate import PPoly

from fastrates.inputs import Array
from fastrates.laws.law import Law, piecewise
from fastrates.laws.panels import PartialMeans
from fastrates.laws.tails import NO_MEAN, REACHES, both_tails

# The shares of a tail down to which successive tables are accurate. Deeper ones cost more.
FLOORS = (1e-4, 1e-24, 1e-295)
# The error of the fitted distribution function, and the mass that it leaves out of either tail.
# Both lie a safe distance above the round-off in SciPy's distribution functions.
FIT_TOLERANCE, LEFT_OUT = 1e-11, 1e-13
# Below this level, 1 - level has lost half its digits.
DEEP = 1e-8
MAX_DOUBLINGS, MAX_HALVINGS, MAX_ROUGH = 80, 50, 1000


@dataclass(eq=False)
class Density(Law):
    """`source` minus `origin`, where `source` has the methods of a frozen ``scipy.stats`` law.

    Its ``rvs`` or ``isf`` is None if SciPy would solve an equation for every single value.
    """

    source: Any
    origin: float = 0.0
    #: The name and shape parameters of a family in ``scipy.stats``.
    family: str = ""
    shapes: tuple[float, ...] = ()
    #: The tail index, if it cannot be measured from the density.
    known_index: float | None = None
    #: The sides, -1 or 1, on which the density has no digits far out.
    light_sides: tuple[int, ...] = ()
    _tables: dict[float, PartialMeans] = field(default_factory=dict)

    @cached_property
    def _tails(self) -> list[tuple[float, float]]:
        ends = np.subtract(self.source.support(), self.origin)
        return both_tails(lambda s: self.source.pdf(self.origin + s), *ends)

    def tail_index(self) -> float:
        if self.known_index is not None:
            return self.known_index
        return min(index for _, index in self._tails)

    def _table(self, floor: float = FLOORS[0]) -> PartialMeans:
        if floor not in self._tables:
            if not self.has_moment(1):
                raise ValueError(NO_MEAN)
            with np.errstate(all="ignore"):
                self._tables[floor] = PartialMeans(self.source, self.origin, self._tails, floor)
        return self._tables[floor]

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        if self.source.rvs is None:
            return self._table().sample(lambda s: self.source.pdf(s + self.origin), rng, size)
        return self.source.rvs(size=size, random_state=rng) - self.origin

    def moment(self, order: int) -> Any:
        # SciPy works out the skewness and kurtosis too, and warns where they do not exist.
        with np.errstate(all="ignore"):
            mean = self.source.mean() - self.origin
            result = mean if order == 1 else mean**2 + self.source.var()
            if np.isfinite(result) or not self.family:
                return result
            return self.source.expect(lambda x: (x - self.origin) ** order)

    def inverse(self, levels: Array, upper: bool) -> Array:
        source, side = self.source, 1 if upper else -1
        if source.isf is None:
            return super().inverse(levels, upper)
        tail, invert = (source.sf, source.isf) if upper else (source.cdf, source.ppf)
        with np.errstate(all="ignore"):
            points = np.array(invert(levels))
            # Many of SciPy's inverses go through 1 - level, which has no digits far out.
            deep = np.array((levels > 0) & (levels < DEEP))
            if deep.any():
                # Near an end of the support, floats are too sparse to hit a level.
                slack = 0 if np.isinf(source.support()[int(upper)]) else DEEP
                deep[deep] = ~np.isclose(tail(points[deep]), levels[deep], atol=slack)
            if deep.any():
                near, far = np.arcsinh(invert(DEEP)), side * np.arcsinh(REACHES[-1])
                for _ in range(60):
                    middle = (near + far) / 2
                    short = tail(np.sinh(middle)) > levels[deep]
                    near, far = np.where(short, middle, near), np.where(short, far, middle)
                points[deep] = np.sinh(far)
        return points - self.origin

    def distribution(self) -> PPoly:
        return self._fitted

    @cached_property
    def _fitted(self) -> PPoly:
        """Fit quintics to the distribution function, halving each interval until it fits."""
        shares = (1 - np.cos(np.linspace(0, np.pi, 11))) / 2
        powers, fitted = np.vander(shares, 6), []
        with np.errstate(all="ignore"):
            knots = self._span() - self.origin
            starts, widths = knots[:-1], np.diff(knots)
            for depth in range(MAX_HALVINGS + 1):
                heights = self.source.cdf(self.origin + starts + np.outer(shares, widths))
                pieces = np.linalg.solve(powers[::2], heights[::2] - heights[0])
                pieces[-1] = heights[0]
                rough = np.abs(powers @ pieces - heights).max(axis=0) > FIT_TOLERANCE
                rough &= widths > FIT_TOLERANCE * (np.abs(starts) + abs(self.origin))
                # So many rough pieces mean that the distribution function itself is noisy.
                rough &= rough.sum() < MAX_ROUGH and depth < MAX_HALVINGS
                pieces *= (1 / widths) ** np.arange(5, -1, -1)[:, None]
                fitted.append(np.vstack([starts, pieces])[:, ~rough])
                if not rough.any():
                    break
                starts, widths = starts[rough], widths[rough] / 2
                starts, widths = np.append(starts, starts + widths), np.tile(widths, 2)
        table = np.hstack(fitted)
        table = table[:, table[0].argsort()]
        return piecewise(np.append(table[0], knots[-1]), table[1:])

    def _span(self) -> Array:
        """The quartiles, and points ever farther outside them until little mass is left out."""
        low, high = self.source.support()
        knots = list(self.source.ppf(np.array([0.25, 0.75])))
        for _ in range(MAX_DOUBLINGS):
            width = knots[-1] - knots[0]
            if knots[0] > low and self.source.cdf(knots[0]) > LEFT_OUT:
                knots.insert(0, max(low, knots[0] - width))
            if knots[-1] < high and self.source.sf(knots[-1]) > LEFT_OUT:
                knots.append(min(high, knots[-1] + width))
            if width == knots[-1] - knots[0]:
                break
        return np.array(knots)

    def halves(self) -> tuple[Any, Any]:
        return self._table().left.total, self._table().right.total

    def inner(self, offset: Array) -> Array:
        return self._table().inner(offset)

    def outer(self, offset: Array) -> Array:
        table = self._table()
        result, inside = table.outer(offset), (table.ends[0] < offset) & (offset < table.ends[1])
        if self.light_sides:
            if np.isin(np.sign(offset[result < FLOORS[0] * table.total]), self.light_sides).any():
                raise ArithmeticError("offset lies too far out in this stable law's light tail")
            return result
        for floor, deeper in pairwise(FLOORS):
            if (far := inside & (result < floor * table.total)).any():
                result[far] = self._table(deeper).outer(offset[far])
        return result

    def beyond(self, offset: Array) -> Array:
        point = offset + self.origin
        return np.where(offset < 0, self.source.cdf(point), self.source.sf(point))
