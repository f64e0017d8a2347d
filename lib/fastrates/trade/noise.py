"""Turn the noise that a caller gives into a law of mean zero."""

from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, number
from fastrates.laws.densities import skew_student_density, stable_density, tukey_density
from fastrates.laws.kinds import Atoms, Density, Law, Stretched, quietly
from fastrates.laws.panels import NO_MEAN
from fastrates.trade import formulas

MEAN_TOLERANCE = 1e-7
MAX_ATOMS = 2**21
CLOSED_FORMS = {
    "uniform": formulas.uniform_regret,
    "laplace": formulas.laplace_regret,
    "norm": formulas.normal_regret,
    "t": formulas.student_regret,
    "pareto": formulas.pareto_regret,
}
OWN_DENSITIES: dict[str, Callable[..., Array]] = {
    "levy_stable": stable_density,
    "jf_skew_t": skew_student_density,
    "tukeylambda": tukey_density,
}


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


def as_noise(name: str, given: Any) -> Callable[[Array], Law]:
    """Convert a law, or a function from contexts to a law, into a checked function of contexts."""
    # A SciPy family that is not frozen can be called too, but not with contexts.
    if callable(given) and not _is_scipy(given):
        return partial(_law_at, name, given)
    return partial(_law_at, name, as_law(name, given))


def _law_at(name: str, noise: Any, contexts: Array) -> Law:
    law = noise
    if callable(noise):
        given = noise(contexts)
        if not (isinstance(given, Law) or _is_scipy(given)):
            raise TypeError(f"{name}(contexts) must return a SciPy law or Bumps, not draws")
        law = as_law(name, given)
    if np.shape(law.mean()) not in [(), (1,), (len(contexts),)]:
        raise ValueError(f"{name} must give one law, or one for each of {len(contexts)} contexts")
    return law


def _is_scipy(given: Any) -> bool:
    return hasattr(given, "rvs") or hasattr(given, "icdf")


def as_law(name: str, given: Any) -> Law:
    """Convert a SciPy distribution or observations, and insist on a mean of zero."""
    if isinstance(given, Law):
        law = given
    elif _is_scipy(given):
        try:
            with quietly():
                law = _from_variable(given) if hasattr(given, "icdf") else _from_frozen(given)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    elif callable(given):
        raise TypeError(f"{name} must be a frozen SciPy law, Bumps or observations, got {given!r}")
    else:
        law = _from_observations(name, given)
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


def _from_observations(name: str, given: ArrayLike) -> Atoms:
    observations = column(name, given).copy()
    if not len(observations):
        raise ValueError(f"{name} must hold at least one observation")
    # Single precision cannot centre data as finely as the check of the mean asks.
    mean = observations.mean()
    if np.asarray(given).dtype == np.float32 and abs(mean) < 1e-3 * abs(observations).mean():
        observations -= mean
    points, counts = np.unique(observations, return_counts=True)
    return Atoms(points, counts / counts.sum(), partial(_resample, observations))


def _from_variable(variable: Any) -> Density:
    """Convert one of SciPy's newer random variables, such as ``stats.Normal()``."""
    if isinstance(variable, type) or np.ndim(median := variable.median()) or np.isnan(median):
        raise ValueError("give one valid number for each parameter, as in stats.Normal(sigma=2)")
    if hasattr(variable, "pmf") and variable.pmf(median) > 0:
        raise ValueError("give a discrete law in frozen form, as in stats.binom(4, 0.5, loc=-2)")
    law = SimpleNamespace(pdf=variable.pdf, cdf=variable.cdf, sf=variable.ccdf)
    law.support, law.rvs = variable.support, partial(_draw_variable, variable)
    return Density(law, 0.0)


def _from_frozen(frozen: Any) -> Law:
    from scipy import stats

    if not hasattr(frozen, "dist"):
        if getattr(frozen, "numargs", 1):
            raise ValueError("give a one-dimensional law with its parameters, as in stats.t(1.5)")
        frozen = SimpleNamespace(dist=frozen, args=(), kwds={}, support=frozen.support)
    family = frozen.dist
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    loc, scale = column("loc", given["loc"]), column("scale", given["scale"])
    shapes = tuple(given[name] for name in names[:-2])
    if np.isnan(frozen.support()).any():
        raise ValueError(f"the parameters are not valid for {family.name}")
    if any(map(np.ndim, shapes)):
        raise ValueError("the shape parameters must be numbers; loc and scale may have shape (n,)")
    if isinstance(family, stats.rv_discrete):
        return _lattice(family, shapes, number("loc", given["loc"]))
    if getattr(family, "parameterization", "S1") != "S1":
        raise ValueError("give a stable law in SciPy's default parameterization, S1")
    origins = -loc / scale
    if np.ptp(origins) > 1e-12 * max(1, abs(origins[0])):
        raise ValueError("the law must have mean zero, but its mean varies with the context")
    # Freezing copies the family, so only the original lets equal laws share a table.
    original = getattr(stats, family.name, None)
    family = original if type(original) is type(family) else family
    # SciPy repeats this density with period 2 pi, but draws from one period.
    family = stats.vonmises_line if family is stats.vonmises else family
    standard = _standard(family, tuple(map(float, shapes)), float(f"{origins[0]:.15g}"))
    return standard if (scale == 1).all() else Stretched(standard, scale)


@lru_cache(maxsize=64)
def _standard(family: Any, shapes: tuple[float, ...], origin: float) -> Density:
    from scipy import stats

    law, kind, base = family(*shapes), type(family), stats.rv_continuous
    # With neither method of its own, SciPy would solve an equation for every single draw.
    if kind._rvs is base._rvs and kind._ppf is base._ppf:
        law.rvs = None
    name = family.name if kind is type(getattr(stats, family.name, None)) else None
    if name == "levy_stable":
        if shapes[0] <= 1:
            raise ValueError(NO_MEAN)
        law.light_sides = [side for side in (-1, 1) if shapes[0] == 2 or shapes[1] == -side]
    if name in OWN_DENSITIES:
        law.pdf = partial(OWN_DENSITIES[name], *shapes)
    if name == "t" and np.isfinite(shapes[0]):
        law.rvs = partial(draw_student, shapes[0])
    # Outside this range of tail indices the closed forms lose digits.
    closed = name in CLOSED_FORMS and all(1.01 <= shape <= 100 for shape in shapes)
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
