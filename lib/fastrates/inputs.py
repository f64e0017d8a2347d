"""Turn what callers pass into clean numbers and arrays, or say which argument is wrong."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def finite(name: str, values: ArrayLike) -> Array:
    """Return `values` as a float array with no NaN and no infinity."""
    if values is None:
        raise TypeError(f"{name} must hold real numbers, got None")
    try:
        array = np.asarray(values)
        # NumPy would cast these silently, dropping the imaginary part or counting nanoseconds.
        if array.dtype.kind in "cmM":
            raise TypeError(f"got {array.dtype}")
        array = array.astype(float, copy=False)
    except (OverflowError, TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers only: {error}") from None
    if not np.isfinite(array).all() or np.ma.is_masked(values):
        raise ValueError(f"{name} must be finite, but holds NaN, infinity or a missing value")
    return array


def broadcast(**named: ArrayLike) -> tuple[Array, ...]:
    """Return finite arrays of one shape; a frame with one column counts as a sequence."""
    arrays = {
        name: column(name, values)
        if len(getattr(values, "columns", ())) == 1
        else finite(name, values)
        for name, values in named.items()
    }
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
