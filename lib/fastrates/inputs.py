"""Turn what callers pass into clean numbers and arrays, or say which argument is wrong."""

import math
import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def finite(name: str, values: ArrayLike) -> Array:
    """Return `values` as a float array, or name the first entry that is no finite number."""
    if values is None:
        raise TypeError(f"{name} must hold real numbers, got None")
    try:
        cells = np.asarray(values)
    except ValueError:
        raise TypeError(f"{name} must hold real numbers only, in rows of equal length") from None
    # NumPy would cast these silently, dropping the imaginary part or counting nanoseconds.
    if cells.dtype.kind in "cmM":
        raise TypeError(f"{name} must hold real numbers only, got {cells.dtype}")
    try:
        array = cells.astype(float, copy=False)
    except (OverflowError, TypeError, ValueError):
        place = next(place for place, cell in np.ndenumerate(cells) if not _is_number(cell))
        found = f"{reprlib.repr(cells.item(place))}{_where(values, place)}"
        raise TypeError(f"{name} must hold real numbers only, got {found}") from None
    if not np.isfinite(array).all() or np.ma.is_masked(values):
        place = tuple(np.argwhere(~np.isfinite(array) | np.ma.getmask(values))[0])
        found = "infinity" if np.isinf(array[place]) else "NaN or a missing value"
        raise ValueError(f"{name} must be finite, but holds {found}{_where(values, place)}")
    return array


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (OverflowError, TypeError, ValueError):
        return False
    return True


def _where(values: Any, place: tuple[Any, ...]) -> str:
    """An entry's place in words: by label in a pandas object, and otherwise counted from 0."""
    if axes := _axes(values):
        place = tuple(axis[[index]].tolist()[0] for axis, index in zip(axes, place, strict=True))
    marks = [repr(mark) if isinstance(mark, str) else str(mark) for mark in place]
    if len(marks) > 2:
        return f" at [{', '.join(marks)}]"
    return ",".join(map("{} {}".format, [" in row", " column"], marks))


def _axes(values: Any) -> list[Any]:
    """The index of a Series; the index and columns of a frame; nothing for anything else."""
    return values.axes if hasattr(values, "iloc") else []


def labels_of(values: Any) -> tuple[Any, ...] | None:
    """The labels along the last axis: a frame's columns, a Series' index, or None."""
    return tuple(axes[-1]) if (axes := _axes(values)) else None


def in_order(name: str, values: Any, labels: Sequence[Any] | None, source: str) -> Any:
    """Put the last axis of a pandas object in the order of `labels`, which came from `source`.

    If either side has no labels, `values` is returned as it is. Beside names, the numbers
    0, 1, ... that pandas gives by default count as no labels.
    """
    if labels is None or (own := labels_of(values)) is None:
        return values
    for numbered, named in [(own, labels), (labels, own)]:
        if list(numbered) == list(range(len(named))) and all(isinstance(n, str) for n in named):
            return values
    return _reordered(name, values, values.ndim - 1, labels, source)


def _reordered(name: str, values: Any, axis: int, labels: Any, source: str) -> Any:
    own = values.axes[axis]
    if own is labels or own.equals(labels) or list(own) == list(labels):
        return values
    places = own.get_indexer(labels) if own.is_unique else np.array([-1])
    if not np.array_equal(np.sort(places), np.arange(len(own))):
        unmatched = sorted(set(own) ^ set(labels), key=str)
        fault = f"only one has {reprlib.repr(unmatched)}" if unmatched else "labels are repeated"
        raise ValueError(
            f"{name} cannot be matched to {source} by label: {fault}. "
            "Give them the same labels, or use .to_numpy() to match by position"
        )
    return values.take(places, axis=axis)


def same_rows(**named: Any) -> list[Any]:
    """Return the arguments, with the rows of each pandas object in the order of the first one."""
    return _aligned(named, axis=0)


def _aligned(named: dict[str, Any], axis: int) -> list[Any]:
    labelled = [name for name, values in named.items() if len(_axes(values)) >= max(-axis, 1)]
    result = dict(named)
    for name in labelled[1:]:
        first, values = labelled[0], named[name]
        result[name] = _reordered(name, values, axis % values.ndim, named[first].axes[axis], first)
        if result[name] is values:
            continue
        for other in named:
            if not _axes(named[other]) and np.size(named[other]) > 1:
                raise ValueError(
                    f"{first} and {name} have their labels in different orders, "
                    f"so {other}, which has no labels, could follow either"
                )
    return list(result.values())


def matched(**named: Any) -> dict[str, Any]:
    """Match the labels on axes that broadcast together; one column counts as a sequence."""
    for name, values in named.items():
        if len(_axes(values)) == 2 and values.shape[1] == 1:
            named[name] = values.iloc[:, 0]
    for axis in (-1, -2):
        named = dict(zip(named, _aligned(named, axis), strict=True))
    return named


def broadcast(**named: Any) -> tuple[Array, ...]:
    """Return finite arrays of one shape, matched by label."""
    arrays = {name: finite(name, values) for name, values in matched(**named).items()}
    try:
        return np.broadcast_arrays(*arrays.values())
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"the shapes do not broadcast: {shapes}") from None


def column(name: str, values: ArrayLike) -> Array:
    """Return a sequence, or a table with one column, as a one-dimensional array."""
    return rows(name, values, width=1)[:, 0]


def rows(name: str, values: ArrayLike, width: int | None = None) -> Array:
    """Return a table with one row an observation; a plain sequence is one column."""
    array = finite(name, values)
    table = array.reshape(-1, 1) if array.ndim < 2 else array
    if table.ndim > 2 or width not in (None, table.shape[1]):
        wanted = {None: "(n,) or (n, d)", 1: "(n,) or (n, 1)"}.get(width, f"(n, {width})")
        raise ValueError(f"{name} must have shape {wanted}, got {array.shape}")
    return table


def number(
    name: str,
    value: Any,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
) -> float:
    """Return one finite number that lies within the given bounds."""
    array = finite(name, value)
    if array.ndim:
        raise TypeError(f"{name} must be one number, got shape {array.shape}")
    result = float(array)
    bounds = [
        ("above", above, operator.gt),
        ("at least", at_least, operator.ge),
        ("below", below, operator.lt),
        ("at most", at_most, operator.le),
    ]
    if not all(holds(result, bound) for _, bound, holds in bounds):
        wanted = " and ".join(f"{words} {b:,}" for words, b, _ in bounds if math.isfinite(b))
        raise ValueError(f"{name} must be {wanted}, got {value}")
    return result


def count(name: str, value: Any, *, at_least: int = 1, at_most: float = math.inf) -> int:
    """Return a whole number that lies within the given bounds; ``1e6`` counts as one."""
    result = number(name, value, at_least=at_least, at_most=at_most)
    if not result.is_integer():
        raise ValueError(f"{name} must be a whole number, got {value}")
    return int(value) if isinstance(value, int | np.integer) else int(result)
