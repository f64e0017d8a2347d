"""Noise laws. A distribution and a sample become the same object, so one solver serves both."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PPoly

from fastrates.experiment import Seed, generator
from fastrates.inputs import Array, column, count, rows

TAIL = 1e-13
MAX_ATOMS = 2**20
MAX_HALVINGS, MAX_ROUGH = 50, 1000


class Marginal:
    """One coordinate of the noise, held as a piecewise polynomial distribution function."""

    def __init__(self, knots: Array, pieces: Array, moment: Callable[[int], Any]) -> None:
        self.knots, self._moment = knots, moment
        self.discrete = len(pieces) == 1
        pad = np.abs(knots[[0, -1]]).max() or 1.0
        edges = np.concatenate([[knots[0] - pad], knots, [knots[-1] + pad]])
        table = np.zeros((len(pieces), len(knots) + 1))
        table[:, 1 : pieces.shape[1] + 1] = pieces
        table[-1, pieces.shape[1] + 1 :] = 1
        self.cdf = PPoly.construct_fast(table, edges)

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
        return float(self._moment(1))

    @cached_property
    def mean_square(self) -> float:
        return float(self._moment(2))

    @cached_property
    def spread(self) -> float:
        """The mean absolute deviation."""
        return 2 * float(self.leftover(self.mean)) if len(self.knots) > 1 else 0.0

    @cached_property
    def heights(self) -> Array:
        return np.maximum.accumulate(self.cdf.c[-1, 1:])

    def quantile(self, levels: Array) -> Array:
        """The smallest points at which the distribution function reaches `levels`."""
        index = np.searchsorted(self.heights[:-1], levels - TAIL)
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
    """The unit in which discrete laws come, or 0 if there is none so large."""
    gaps = np.diff(np.unique(np.concatenate([[0], *(law.knots[:64] for law in laws)])))
    if not all(law.discrete for law in laws) or not len(gaps) or gaps.min() < at_least:
        return 0.0
    counts = np.concatenate([law.knots for law in laws]) / gaps.min()
    return gaps.min() if np.abs(counts - counts.round()).max() < 1e-6 else 0.0


def _observed(values: Array) -> Marginal:
    ordered = np.sort(values)
    last = np.flatnonzero(np.append(ordered[1:] > ordered[:-1], True))
    return Marginal(ordered[last], (last[None] + 1) / len(ordered), lambda k: np.mean(ordered**k))


def _atoms(law: Any) -> tuple[Array, Array]:
    family = getattr(law, "dist", law)
    if hasattr(family, "xk"):
        return family.xk - family.xk[0] + float(law.support()[0]), np.cumsum(family.pk)[None]
    width, median = 64, law.median()
    while (missing := law.cdf(median - width) + law.sf(median + width)) > TAIL:
        if 2 * width >= MAX_ATOMS:
            break
        width *= 2
    if missing > 1e-6:
        raise ValueError(f"noise has over {MAX_ATOMS:,} likely values; use a continuous law")
    # A fractional `loc` would make SciPy miss atoms through round-off, so it is taken out.
    shapes = {name: value for name, value in law.kwds.items() if name != "loc"}
    plain, offsets = family(*law.args[: family.numargs], **shapes), np.arange(-width, width + 1)
    mass = plain.pmf(plain.median() + offsets)
    return (median + offsets)[mass > 0], np.cumsum(mass[mass > 0])[None].clip(0, 1)


def _pieces(law: Any) -> tuple[Array, Array]:
    """Fit quintics to a distribution function, halving each interval until it fits to 1e-11."""
    low, high = law.support()
    left, right = law.ppf([0.25, 0.75])
    knots = [left, right]
    for _ in range(80):
        width = knots[-1] - knots[0]
        if knots[0] > low and law.cdf(knots[0]) > TAIL:
            knots.insert(0, max(low, knots[0] - width))
        if knots[-1] < high and law.sf(knots[-1]) > TAIL:
            knots.append(min(high, knots[-1] + width))
        if width == knots[-1] - knots[0]:
            break
    starts, widths, fitted = np.array(knots[:-1]), np.diff(knots), []
    shares = (1 - np.cos(np.linspace(0, np.pi, 11))) / 2
    powers = np.vander(shares, 6)
    for depth in range(MAX_HALVINGS + 1):
        heights = law.cdf(starts + np.outer(shares, widths))
        pieces = np.linalg.solve(powers[::2], heights[::2] - heights[0])
        pieces[-1] = heights[0]
        rough = np.abs(powers @ pieces - heights).max(axis=0) > 1e-11
        rough &= (widths > 1e-11 * np.abs(starts)) & (depth < MAX_HALVINGS)
        # So many rough pieces mean that the distribution function itself is noisy.
        rough &= rough.sum() < MAX_ROUGH
        pieces *= (1 / widths) ** np.arange(5, -1, -1)[:, None]
        fitted.append(np.vstack([starts, pieces])[:, ~rough])
        if not rough.any():
            break
        starts, widths = starts[rough], widths[rough] / 2
        starts, widths = np.append(starts, starts + widths), np.tile(widths, 2)
    table = np.hstack(fitted)
    table = table[:, table[0].argsort()]
    return np.append(table[0], knots[-1]), table[1:]


@lru_cache(maxsize=64)
def _tabulated(law: Any) -> Marginal:
    if not hasattr(law, "dist"):
        if law.numargs:
            raise TypeError(f"noise needs its parameters: stats.{law.name}({law.shapes})")
        law = law()
    if np.ndim(law.support()[0]) or np.isnan(law.support()[0]):
        raise ValueError("noise needs valid scalar parameters; list one law for each coordinate")
    with np.errstate(all="ignore"):
        knots, pieces = _atoms(law) if hasattr(law.dist, "pmf") else _pieces(law)
    return Marginal(knots, pieces, partial(_moment, law))


def _moment(law: Any, order: int) -> Any:
    # SciPy works out the skewness and kurtosis too, and warns where they do not exist.
    with np.errstate(all="ignore"):
        return law.mean() ** order + (law.var() if order == 2 else 0)


def _blend(weights: Array, parts: Sequence[Marginal]) -> Marginal:
    if len(parts) == 1:
        return parts[0]
    knots = np.unique(np.concatenate([part.knots for part in parts]))
    orders = range(max(len(part.cdf.c) for part in parts))
    pieces = [weights @ [p.cdf(knots, k) for p in parts] / math.factorial(k) for k in orders]
    return Marginal(
        knots, np.array(pieces[::-1]), lambda k: weights @ [p._moment(k) for p in parts]
    )


class Mixture:
    """A mixture of laws with independent coordinates; the shared choice correlates them.

    Parameters
    ----------
    components
        Each is a frozen ``scipy.stats`` law, or a list with one for each coordinate.
    weights
        Their probabilities, equal by default.

    Examples
    --------
    >>> from scipy import stats
    >>> calm, busy = stats.gamma(2, scale=0.3), stats.gamma(2, scale=0.7)
    >>> arrivals = Mixture([[calm, calm], [busy, busy]])
    >>> round(float(np.corrcoef(arrivals.sample(100_000, rng=0).T)[0, 1]), 1)
    0.2
    """

    def __init__(self, components: Sequence[Any], weights: ArrayLike | None = None) -> None:
        given = components if np.iterable(components) else []
        listed = [c if isinstance(c, list | tuple) else [c] for c in given]
        if len({len(c) for c in listed}) != 1 or not all(
            c and all(isinstance(law, Marginal) or hasattr(law, "ppf") for law in c) for c in listed
        ):
            raise ValueError(
                "components must be a list of frozen scipy.stats laws, or of equally long lists"
            )
        equal = np.full(len(listed), 1 / len(listed))
        chances = equal if weights is None else column("weights", weights)
        if len(chances) != len(listed) or chances.min() < 0 or abs(chances.sum() - 1) > 1e-9:
            raise ValueError(f"weights must be {len(listed)} probabilities that sum to 1")
        self.weights = chances[chances > 0] / chances.sum()
        self._laws = [c for c, chance in zip(listed, chances, strict=True) if chance > 0]
        self.parts = [
            [law if isinstance(law, Marginal) else _tabulated(law) for law in c] for c in self._laws
        ]
        self.marginals = [_blend(self.weights, p) for p in zip(*self.parts, strict=True)]

    def tabulate(self, masses: Callable[[int, Marginal], Array]) -> Any:
        """Build a joint table from ``masses(axis, part)``, a table for each independent part.

        :meta private:
        """
        return sum(
            reduce(np.multiply.outer, [masses(*pair) for pair in enumerate(parts)], weight)
            for weight, parts in zip(self.weights, self.parts, strict=True)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, (self._laws, self.weights)

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        """Draw `size` observations, one a row."""
        source = generator(rng)
        chosen = source.choice(len(self._laws), count("size", size), p=self.weights)
        draws = np.empty((len(chosen), len(self.marginals)))
        for index, laws in enumerate(self._laws):
            here = np.flatnonzero(chosen == index)
            for axis, (law, part) in enumerate(zip(laws, self.parts[index], strict=True)):
                # SciPy rounds the draws of a discrete law that has a fractional `loc`.
                if part.discrete and (part.knots % 1).any():
                    draws[here, axis] = part.quantile(source.random(len(here)))
                else:
                    draws[here, axis] = law.rvs(size=len(here), random_state=source)
        return draws


class Sample:
    """The empirical law of a table of observations."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self.marginals = [_observed(values) for values in table.T]


Joint = Mixture | Sample


@lru_cache(maxsize=64)
def _independent(*laws: Any) -> Mixture:
    return Mixture([laws])


def as_joint(noise: Any, width: int | None = None) -> Joint:
    """Accept a SciPy law, a list of independent ones, a `Mixture` or observations."""
    listed = noise if isinstance(noise, list | tuple) else [noise]
    if isinstance(noise, Mixture):
        law = noise
    elif any(hasattr(part, "cdf") for part in listed):
        if not all(hasattr(part, "ppf") for part in listed):
            raise TypeError(
                "noise must be a frozen scipy.stats law of one variable, such as stats.gamma(2); "
                "a list of these; a Mixture; or observations"
            )
        law = _independent(*listed)
    elif len(table := rows("noise", noise, width)):
        return Sample(table)
    else:
        raise ValueError("noise holds no observations")
    if width not in (None, len(law.marginals)):
        raise ValueError(f"noise must have {width} coordinates, got {len(law.marginals)}")
    return law
