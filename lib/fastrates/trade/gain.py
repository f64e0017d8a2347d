"""The gain from trade, realised and expected."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, broadcast, labels_of, matched
from fastrates.laws import Law
from fastrates.laws.density import Density
from fastrates.laws.law import Stretched
from fastrates.trade import formulas
from fastrates.trade.noise import centred_law

CLOSED_FORMS = {
    "uniform": formulas.uniform_regret,
    "laplace": formulas.laplace_regret,
    "norm": formulas.normal_regret,
    "t": formulas.student_regret,
    "pareto": formulas.pareto_regret,
}
# The closed forms subtract nearly equal numbers, and keep too few digits outside this range of
# tail indices, or where the result is below this share of E[X; X > 0].
CLOSED_INDICES, CLOSED_SHARE = (1.01, 100), 1e-7


def realised_gain(price: ArrayLike, first: ArrayLike, second: ArrayLike) -> Array:
    """The gain from trade :math:`g`: the gap between two valuations, if the price lies in it.

    Examples
    --------
    >>> from fastrates.trade import realised_gain
    >>> realised_gain([0, 1, 2], 1, 4).tolist()
    [0.0, 3.0, 3.0]
    """
    posted, *valuations = broadcast(price=price, first=first, second=second)
    low, high = np.minimum(*valuations), np.maximum(*valuations)
    return (high - low) * ((low <= posted) & (posted <= high))


def expected_gain(offset: ArrayLike, noise: Any, other: Any = None) -> Any:
    r"""The expected gain :math:`h(\delta)` of a price that misses the market value by `offset`.

    The relative error is below 1e-6. A price equal to a valuation makes a trade, which matters
    for laws with atoms; numbers that differ by under 1e-13 of their size count as equal.

    Parameters
    ----------
    offset
        :math:`\delta`, a number or an array.
    noise
        Law of :math:`\xi`, with mean zero: a ``scipy.stats`` distribution, `Bumps`, a
        ``control.Mixture`` with one coordinate, or an array of observations.
    other
        Law of the second trader's noise :math:`\zeta`, if it differs.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.trade import expected_gain
    >>> round(expected_gain(0.7, stats.expon(loc=-1), stats.norm()), 6)
    0.622816
    """
    return _evaluate(exact_gain, offset, noise, other)


def price_regret(offset: ArrayLike, noise: Any, other: Any = None) -> Any:
    r"""The regret :math:`h(0) - h(\delta)` of one round, (32). Arguments as in `expected_gain`.

    It keeps its relative accuracy at tiny offsets. If both laws have atoms it can be negative:
    Lemma 1 needs a density.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.trade import price_regret
    >>> round(price_regret(0.5, stats.t(1.5)), 6)
    0.077288
    """
    return _evaluate(exact_regret, offset, noise, other)


def exact_gain(offset: Array, first: Law, second: Law) -> Array:
    return first.outer(offset) + second.outer(offset) + _ties(offset, first, second)


def exact_regret(offset: Array, first: Law, second: Law) -> Array:
    share = _share(first, offset)
    regret = share + (share if second is first else _share(second, offset))
    if first.has_atoms or second.has_atoms:
        regret += _ties(np.zeros(1), first, second) - _ties(offset, first, second)
    return regret


def _share(law: Law, offset: Array) -> Array:
    """One trader's share of (32), by its closed form if the centred law has one."""
    if isinstance(law, Stretched):
        return law.scale * _share(law.law, law.shrunk(offset))
    low, high = CLOSED_INDICES
    if not (isinstance(law, Density) and law.family in CLOSED_FORMS):
        return law.inner(offset)
    if not all(low <= index <= high for index in law.shapes):
        return law.inner(offset)
    with np.errstate(over="ignore"):
        result = CLOSED_FORMS[law.family].numeric(offset, *law.shapes)
    if (small := result < CLOSED_SHARE * law.halves()[1]).any():
        result[small] = law.inner(offset[small])
    return result


def _ties(offset: Array, first: Law, second: Law) -> Any:
    """The extra gain from rounds in which one valuation equals the price."""
    extra: Any = 0.0
    for tied, free in [(first, second), (second, first)]:
        if tied.has_atoms and (chance := tied.atom(offset)).any():
            extra = extra + chance * (free.outer(offset) - np.abs(offset) * free.beyond(offset))
    return extra


def _evaluate(exact: Callable[..., Array], offset: ArrayLike, noise: Any, other: Any) -> Any:
    (offsets,), first = broadcast(offset=offset), centred_law("noise", noise)
    second = first if other is None else centred_law("other", other)
    for name, law in [("noise", first), ("other", second)]:
        if (laws := math.prod(law.shape)) not in (1, offsets.size):
            raise ValueError(f"{name} holds {laws} laws, so offset must hold as many numbers")
        if law.labels and labels_of(matched(offset=offset)["offset"]) not in (None, law.labels):
            raise ValueError(f"offset must have the labels of {name}'s parameters, in their order")
    result = exact(offsets.ravel(), first, second)
    return result.reshape(offsets.shape) if offsets.ndim else float(result[0])
