"""Huber regression by Newton's method."""

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, number, rows

MAX_STEPS = 1000
TOLERANCE = 1e-10
# This many rows fit the processor's cache.
BLOCK = 2**13


def huber_fit(contexts: ArrayLike, responses: ArrayLike, threshold: float) -> Array:
    """Find the coefficients at which the clipped residuals are orthogonal to every column.

    They minimise Huber's loss, which is quadratic up to `threshold` and linear beyond it.

    Parameters
    ----------
    contexts
        Shape ``(n, d)``. No constant column is added. Columns may be collinear.
    responses
        Shape ``(n,)``.
    threshold
        Residuals are clipped to ``[-threshold, threshold]``.

    Examples
    --------
    >>> huber_fit([1, 1, 1, 1, 1], [1, 2, 3, 4, 1000], threshold=2).round(6).tolist()
    [3.0]
    """
    design, targets = rows("contexts", contexts), column("responses", responses)
    if len(design) != len(targets) or not design.size:
        raise ValueError(
            f"contexts and responses must have one row for each of at least one observation, "
            f"got shapes {design.shape} and {targets.shape}"
        )
    unit, basis = number("threshold", threshold, above=0), whitening(design)
    return unit * basis @ newton(basis.T @ design.T, targets[None] / unit)


def whitening(design: Array) -> Array:
    """Return B such that ``design @ B`` has orthogonal columns of mean square 1, and full rank."""
    parts = [np.linalg.qr(design[i : i + BLOCK], mode="r") for i in range(0, len(design), BLOCK)]
    factors = np.vstack(parts)
    # The rank must not depend on the units of the columns.
    sizes = np.abs(factors).max(axis=0)
    sizes[sizes == 0] = np.inf
    _, values, directions = np.linalg.svd(factors / sizes, full_matrices=False)
    kept = values > 1e-10
    return (directions[kept] / sizes).T / values[kept] * np.sqrt(len(design))


def newton(features: Array, responses: Array) -> Array:
    """Minimise Huber's loss at threshold 1, for whitened `features` (d, n), `responses` (k, n)."""
    residuals, coefficients = responses.copy(), np.zeros(len(features))
    enough = TOLERANCE * abs(responses).clip(max=1).mean()
    for _ in range(MAX_STEPS):
        gradient = (residuals.clip(-1, 1) @ features.T).sum(axis=0)
        error = np.sqrt(gradient @ gradient) / residuals.size
        if error <= enough:
            return coefficients
        direction = np.linalg.solve(_hessian(features, residuals, error), gradient)
        change = direction @ features
        length = _line_search(residuals, change, gradient @ direction)
        coefficients += length * direction
        residuals -= length * change
    raise RuntimeError(f"the Huber fit did not converge in {MAX_STEPS} steps")


def _hessian(features: Array, residuals: Array, damping: float) -> Array:
    # Clipped points have no curvature. Lending them some, which fades with the gradient, keeps
    # the matrix invertible and the last steps quadratic.
    total = np.zeros((len(features), len(features)))
    for start in range(0, features.shape[1], BLOCK):
        part, sizes = features[:, start : start + BLOCK], abs(residuals[:, start : start + BLOCK])
        curvature = np.maximum(sizes <= 1, damping / np.maximum(sizes, 1))
        total += (part * curvature.sum(axis=0)) @ part.T
    return total + 1e-13 * total.trace() * np.eye(len(total))


def _line_search(residuals: Array, change: Array, initial: float) -> float:
    """Find where the loss stops falling along `change`, to within 5% of its `initial` slope."""
    low, high, length = (0.0, initial), None, 1.0
    for _ in range(MAX_STEPS):
        # The loss of one far outlier would swamp the rest in round-off; the slope is bounded.
        moved = residuals - length * change
        slope = (moved.clip(-1, 1, out=moved) @ change).sum()
        if abs(slope) <= 0.05 * initial:
            break
        low, high = ((length, slope), high) if slope > 0 else (low, (length, slope))
        if high is None:
            length *= 2
        else:
            # A secant step, kept away from the ends so that the bracket always shrinks.
            length = low[0] + (high[0] - low[0]) * min(max(low[1] / (low[1] - high[1]), 0.1), 0.9)
    return length
