"""The gain from trade, realised and expected."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, broadcast
from fastrates.laws import Law
from fastrates.trade.noise import as_law


def realised_gain(price: ArrayLike, first: ArrayLike, second: ArrayLike) -> Array:
    """The gain from trade :math:`g`: the gap between two valuations, if the price lies in it.

    Examples
    --------
    >>> realised_gain([0, 1, 2], 1, 4).tolist()
    [0.0, 3.0, 3.0]
    """
    posted, *valuations = broadcast(price=price, first=first, second=second)
    low, high = np.minimum(*valuations), np.maximum(*valuations)
    return (high - low) * ((low <= posted) & (posted <= high))


def expected_gain(offset: ArrayLike, noise: Any, other: Any = None) -> Any:
    r"""The expected gain :math:`h(\delta)` of a price that misses the market value by `offset`.

    The relative error is below 1e-6. A price equal to a valuation makes a trade, which matters
    for laws with atoms.

    Parameters
    ----------
    offset
        :math:`\delta`, a number or an array.
    noise
        Law of :math:`\xi`, with mean zero: a frozen ``scipy.stats`` distribution, `Bumps`, or an
        array of observations.
    other
        Law of the second trader's noise :math:`\zeta`, if it differs.

    Examples
    --------
    >>> from scipy import stats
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
    >>> round(price_regret(0.5, stats.t(1.5)), 6)
    0.077288
    """
    return _evaluate(exact_regret, offset, noise, other)


def exact_gain(offset: Array, first: Law, second: Law) -> Array:
    return first.outer(offset) + second.outer(offset) + _ties(offset, first, second)


def exact_regret(offset: Array, first: Law, second: Law) -> Array:
    share = first.inner(offset)
    regret = share + (share if second is first else second.inner(offset))
    if first.has_atoms or second.has_atoms:
        regret += _ties(np.zeros(1), first, second) - _ties(offset, first, second)
    return regret


def _ties(offset: Array, first: Law, second: Law) -> Any:
    """The extra gain from rounds in which one valuation equals the price."""
    extra: Any = 0.0
    for tied, free in [(first, second), (second, first)]:
        if tied.has_atoms and (chance := tied.atom(offset)).any():
            extra = extra + chance * (free.outer(offset) - np.abs(offset) * free.beyond(offset))
    return extra


def _evaluate(exact: Callable[..., Array], offset: ArrayLike, noise: Any, other: Any) -> Any:
    (offsets,), first = broadcast(offset=offset), as_law("noise", noise)
    second = first if other is None else as_law("other", other)
    for name, law in [("noise", first), ("other", second)]:
        if (laws := np.size(law.mean())) not in (1, offsets.size):
            raise ValueError(f"{name} holds {laws} laws, so offset must hold as many numbers")
    result = exact(offsets.ravel(), first, second)
    return result.reshape(offsets.shape) if offsets.ndim else float(result[0])
