"""Turn whatever a caller gives as the law of one variable into a `Law`."""

from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastrates.inputs import Array, column, labels_of, matched, number
from fastrates.laws import special
from fastrates.laws.atoms import Lattice, listed, observed
from fastrates.laws.density import Density
from fastrates.laws.law import Law, Stretched
from fastrates.laws.marginal import Marginal
from fastrates.laws.tails import survival_index

# The relative round-off in a ratio of two computed parameters, with room to spare.
RATIO_TOLERANCE = 1e-12
ONE_EACH = "for several coordinates, list one law for each"


def is_law(given: Any) -> bool:
    """Whether `given` is meant as a law, as opposed to observations or a function."""
    marked = any(hasattr(given, mark) for mark in ("rvs", "icdf", "coordinates"))
    # A frame's columns are attributes too.
    return isinstance(given, Law | Marginal) or (marked and labels_of(given) is None)


def as_law(name: str, given: Any) -> Law:
    """Read a SciPy law of either generation, one of the library's own, or observations."""
    if not is_law(given):
        if callable(given):
            raise TypeError(f"{name} must be a law or observations, got {given!r}")
        if not len(values := column(name, given)):
            raise ValueError(f"{name} must hold at least one observation")
        return observed(values)
    if isinstance(given, Law | Marginal):
        return given if isinstance(given, Law) else given.law
    if len(getattr(given, "coordinates", ())) == 1:
        return given.coordinates[0]
    if not (hasattr(given, "ppf") or hasattr(given, "icdf")):
        raise ValueError(f"{name} must be the law of one variable, such as stats.gamma(2)")
    try:
        return _from_variable(given) if hasattr(given, "icdf") else _from_frozen(given)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _from_variable(variable: Any) -> Law:
    """Read one of SciPy's newer random variables, such as ``2 * stats.Normal() + 1``."""
    if isinstance(variable, type) or np.ndim(median := variable.median()) or np.isnan(median):
        raise ValueError(
            "give one valid number for each parameter, as in stats.Normal(sigma=2); "
            f"for a scale that depends on the context, use Scaled; {ONE_EACH}"
        )
    names = {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf", "var": "variance"}
    names |= {name: name for name in ("pdf", "pmf", "cdf", "mean", "support")}
    source = SimpleNamespace(**{old: getattr(variable, new, None) for old, new in names.items()})
    source.rvs = partial(_draw_variable, variable)
    # SciPy exports no base class for its discrete variables, and the others' pmf may not return.
    discrete = any(base.__name__ == "DiscreteDistribution" for base in type(variable).__mro__)
    return Lattice(source, 0.0) if discrete else Density(source)


def _draw_variable(variable: Any, size: int, random_state: np.random.Generator) -> Array:
    return variable.sample(size, rng=random_state)


def _from_frozen(frozen: Any) -> Law:
    from scipy import stats

    if not hasattr(frozen, "dist"):
        if frozen.numargs:
            raise ValueError(f"the law needs its parameters: stats.{frozen.name}({frozen.shapes})")
        frozen = SimpleNamespace(dist=frozen, args=(), kwds={}, support=frozen.support)
    family = frozen.dist
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    shapes = tuple(given[name] for name in names[:-2])
    if np.isnan(frozen.support()).any():
        raise ValueError(f"the parameters are not valid for {family.name}")
    if any(map(np.ndim, shapes)) and np.ndim(family.support(*shapes)[0]):
        raise ValueError(f"the shape parameters must be numbers; {ONE_EACH}")
    if isinstance(family, stats.rv_discrete):
        loc = number("loc", given["loc"])
        return listed(family, loc) if hasattr(family, "xk") else Lattice(family(*shapes), loc)
    if getattr(family, "parameterization", "S1") != "S1":
        raise ValueError("give a stable law in SciPy's default parameterization, S1")
    placed = matched(scale=given["scale"], loc=given["loc"])
    scale = column("scale", placed["scale"])
    origins = -column("loc", placed["loc"]) / scale
    if np.ptp(origins) > RATIO_TOLERANCE * max(1, abs(origins[0])):
        raise ValueError(f"loc must be one number, or keep mean zero as scale varies; {ONE_EACH}")
    # Freezing copies the family, so only the original lets equal laws share their tables.
    original = getattr(stats, family.name, None)
    family = original if type(original) is type(family) else family
    # SciPy repeats this density with period 2 pi, but draws from one period.
    family = stats.vonmises_line if family is stats.vonmises else family
    standard = _standard(family, tuple(map(float, shapes)), float(f"{origins[0]:.15g}"))
    if origins.shape == (1,) and scale[0] == 1:
        return standard
    law = Stretched(standard, np.broadcast_to(scale, origins.shape))
    law.labels = labels_of(placed["scale"])
    return law


@lru_cache(maxsize=64)
def _standard(family: Any, shapes: tuple[float, ...], origin: float) -> Density:
    from scipy import stats

    source, kind, base = family(*shapes), type(family), stats.rv_continuous
    name = source.dist.name if getattr(stats, source.dist.name, None) is family else ""
    law = Density(source, origin, name, shapes)
    if kind._pdf is base._pdf and kind._logpdf is base._logpdf:
        law.known_index = min(survival_index(source.sf), survival_index(lambda s: source.cdf(-s)))
    if kind._ppf is base._ppf:
        source.isf = None
    if name in special.DENSITIES:
        source.pdf = partial(special.DENSITIES[name], *shapes)
    if name == "levy_stable":
        law.known_index = shapes[0] if shapes[0] < 2 else np.inf
        law.light_sides = tuple(side for side in (-1, 1) if shapes[0] == 2 or shapes[1] == -side)
    if name == "t" and np.isfinite(shapes[0]):
        source.rvs = partial(special.draw_student, shapes[0])
    elif kind._rvs is base._rvs and source.isf is None and law.known_index is None:
        source.rvs = None if law.has_moment(1) else source.rvs
    return law
