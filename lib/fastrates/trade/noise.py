"""Laws of a trader's noise, reduced to what the gain from trade needs."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, finite, number
from fastrates.trade import formulas
from fastrates.trade.quadrature import NO_MEAN, PartialMeans, stable_density

MEAN_TOLERANCE = 1e-7
MAX_ATOMS = 2**21
CLOSED_FORMS = {
    "uniform": formulas.uniform_regret,
    "laplace": formulas.laplace_regret,
    "norm": formulas.normal_regret,
    "t": formulas.student_regret,
    "pareto": formulas.pareto_regret,
}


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
        if self.centres.shape[-1] != self.weights.shape[-1]:
            raise ValueError("centres and weights must have one entry for each bump")
        if (self.weights < 0).any() or (abs(self._mix(lambda low, high: 1) - 1) > 1e-9).any():
            raise ValueError("weights must be non-negative and sum to 1")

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
        rise = self._mix(lambda a, b: np.sign(b) * abs(b) ** power - np.sign(a) * abs(a) ** power)
        return rise / (power * self.width)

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
            return (b - a) * (b + a)

        return self._mix(of_bump) / (2 * self.width)

    def inner(self, offset: Array) -> Array:
        return self._moment(0.0, offset)

    def outer(self, offset: Array) -> Array:
        return self._moment(offset, np.where(offset < 0, -np.inf, np.inf))

    def beyond(self, offset: Array) -> Array:
        above = self._mix(lambda low, high: high - np.clip(offset, low, high)) / self.width
        below = self._mix(lambda low, high: np.clip(offset, low, high) - low) / self.width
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
        self.table = self._tabulate(floor=1e-4)

    def _tabulate(self, floor: float) -> PartialMeans:
        # The table visits points far outside the range for which SciPy's formulas are written.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return PartialMeans(self.law, self.origin, floor)

    @cached_property
    def far_table(self) -> PartialMeans:
        if getattr(self.law, "inexact_tail", False):
            raise ArithmeticError("offset lies too far out in the light tail of this stable law")
        return self._tabulate(floor=1e-295)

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
        far = result < 1e-4 * self.table.total
        if far.any():
            result[far] = self.far_table.outer(offset[far])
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

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.scale * self.law.sample(rng, size)

    def mean(self) -> Any:
        return self.scale * self.law.mean()

    def spread(self) -> Any:
        return self.scale * self.law.spread()

    def inner(self, offset: Array) -> Array:
        return self.scale * self.law.inner(offset / self.scale)

    def outer(self, offset: Array) -> Array:
        return self.scale * self.law.outer(offset / self.scale)

    def beyond(self, offset: Array) -> Array:
        return self.law.beyond(offset / self.scale)

    def atom(self, offset: Array) -> Array:
        return self.law.atom(offset / self.scale)


class Scaled:
    """Noise whose size depends on the context: a draw from `law`, times ``scale(contexts)``.

    Examples
    --------
    >>> noise = Scaled([-1, 1], lambda x: 1 + x[:, 0])
    >>> abs(noise(np.array([[0.0], [2.0]])).sample(np.random.default_rng(0), 2)).tolist()
    [1.0, 3.0]
    """

    def __init__(self, law: Any, scale: Callable[[Array], ArrayLike]) -> None:
        if not callable(scale):
            raise TypeError("scale must be a function of the contexts")
        self.law, self.scale = as_law("law", law), scale

    def __call__(self, contexts: Array) -> Law:
        return Stretched(self.law, column("scale(contexts)", self.scale(contexts)))


def as_law(name: str, given: Any) -> Law:
    """Convert a SciPy distribution or observations, and insist on a mean of zero."""
    if isinstance(given, Law):
        law = given
    elif hasattr(given, "rvs") or hasattr(given, "icdf"):
        try:
            law = _from_scipy(given)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    else:
        observations = column(name, given).copy()
        if not len(observations):
            raise ValueError(f"{name} must hold at least one observation")
        points, counts = np.unique(observations, return_counts=True)
        law = Atoms(points, counts / counts.sum(), partial(_resample, observations))
    mean = np.ravel(law.mean())
    if (np.abs(mean) > MEAN_TOLERANCE * law.spread()).any():
        worst = mean[np.abs(mean).argmax()]
        raise ValueError(f"{name} must have mean zero, but its mean is {worst:.6g}; subtract it")
    return law


# These three are not lambdas, so that a market can be pickled for any executor.
def _resample(observations: Array, rng: np.random.Generator, size: int) -> Array:
    return rng.choice(observations, size)


def _draw_lattice(unshifted: Any, loc: float, rng: np.random.Generator, size: int) -> Array:
    return unshifted.rvs(size=size, random_state=rng) + loc


def _draw_variable(variable: Any, size: int, random_state: np.random.Generator) -> Array:
    return variable.sample(size, rng=random_state)


def _from_scipy(frozen: Any) -> Law:
    from scipy import stats

    if hasattr(frozen, "icdf"):
        law = SimpleNamespace(pdf=frozen.pdf, cdf=frozen.cdf, sf=frozen.ccdf)
        law.support, law.rvs = frozen.support, partial(_draw_variable, frozen)
        return Density(law, 0.0)
    if not hasattr(frozen, "dist"):
        if getattr(frozen, "numargs", 1):
            raise ValueError("give a one-dimensional law with its parameters, as in stats.t(1.5)")
        frozen = SimpleNamespace(dist=frozen, args=(), kwds={}, support=frozen.support)
    family = frozen.dist
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    loc, scale = finite("loc", given["loc"]), finite("scale", given["scale"])
    shapes = tuple(given[name] for name in names[:-2])
    if np.isnan(frozen.support()).any():
        raise ValueError(f"the parameters are not valid for {family.name}")
    if isinstance(family, stats.rv_discrete):
        return _lattice(family, shapes, number("loc", loc))
    if any(map(np.ndim, shapes)) or max(loc.ndim, scale.ndim) > 1:
        raise ValueError("the shape parameters must be numbers; loc and scale may have shape (n,)")
    if getattr(family, "parameterization", "S1") != "S1":
        raise ValueError("give a stable law in SciPy's default parameterization, S1")
    origins = np.ravel(-loc / scale)
    if np.ptp(origins) > 1e-12 * max(1, abs(origins[0])):
        raise ValueError("the law must have mean zero, but its mean varies with the context")
    # Freezing copies the family, so only the original lets equal laws share a table.
    original = getattr(stats, family.name, None)
    family = original if type(original) is type(family) else family
    standard = _standard(family, tuple(map(float, shapes)), float(f"{origins[0]:.15g}"))
    return standard if (scale == 1).all() else Stretched(standard, scale)


@lru_cache(maxsize=64)
def _standard(family: Any, shapes: tuple[float, ...], origin: float) -> Density:
    from scipy import stats

    law, kind, base = family(*shapes), type(family), stats.rv_continuous
    # With neither method of its own, SciPy would solve an equation for every single draw.
    if kind._rvs is base._rvs and kind._ppf is base._ppf:
        law.rvs = None
    if family is stats.levy_stable:
        if shapes[0] <= 1:
            raise ValueError(NO_MEAN)
        law.pdf = partial(stable_density, alpha=shapes[0], beta=shapes[1])
        law.inexact_tail = shapes[0] == 2 or abs(shapes[1]) == 1
    known = family.name in CLOSED_FORMS and family is getattr(stats, family.name)
    if family is stats.t and np.isfinite(shapes[0]):
        law.rvs = partial(draw_student, shapes[0])
    # Outside this range of tail indices the closed forms lose digits.
    closed = known and all(1.01 <= shape <= 100 for shape in shapes)
    return Density(law, origin, (CLOSED_FORMS[family.name], *shapes) if closed else ())


def draw_student(tail_index: float, size: int, random_state: np.random.Generator) -> Array:
    """One coordinate of a round Student law in the plane: exact, and faster than NumPy's own."""
    squared_radius = np.expm1(2 / tail_index * random_state.standard_exponential(size))
    return np.sqrt(tail_index * squared_radius) * np.cos(np.pi * random_state.random(size))


def _lattice(family: Any, shapes: tuple[Any, ...], loc: float) -> Atoms:
    # SciPy would round a draw to an integer after adding `loc`.
    draw = partial(_draw_lattice, family(*shapes), loc)
    if hasattr(family, "xk"):
        return Atoms(family.xk + loc, family.pk, draw)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        mean = family.mean(*shapes)
        if not np.isfinite(mean):
            raise ValueError(NO_MEAN)
        low, high = family.support(*shapes)
        for reach in MAX_ATOMS // 2 // 16 ** np.arange(3, -1, -1):
            integers = np.arange(max(low, round(mean) - reach), min(high, round(mean) + reach) + 1)
            weights = family.pmf(integers, *shapes)
            cut = (integers[[0, -1]] != [low, high]) & (weights[[0, -1]] > 1e-300)
            if not cut.any():
                return Atoms(integers + loc, weights, draw)
    points, lost = integers + loc, max(1 - weights.sum(), 0)
    if cut[0] and lost > 1e-12:
        raise ValueError(f"the law spreads over more than {MAX_ATOMS:,} integers")
    # One far atom stands for the rest of the right tail, with its probability and its mean.
    moment = weights @ (mean - integers) + lost * (mean + loc)
    if moment > 1e-14 * (weights @ np.abs(points)):
        lost = np.clip(lost, moment / (1e3 * reach), moment / (reach + 1))
        points, weights = np.r_[points, moment / lost], np.r_[weights, lost]
    return Atoms(points, weights, draw, float(reach - 1))
