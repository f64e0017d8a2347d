"""Huber regression by Newton's method."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from fastrates.inputs import Array, column, number, rows

MAX_STEPS = 1000
TOLERANCE = 1e-10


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
    triangle = np.linalg.qr(design, mode="r")
    # The rank must not depend on the units of the columns.
    sizes = np.abs(triangle).max(axis=0)
    sizes[sizes == 0] = np.inf
    _, values, directions = np.linalg.svd(triangle / sizes, full_matrices=False)
    kept = values > 1e-10
    return (directions[kept] / sizes).T / values[kept] * np.sqrt(len(design))


def newton(features: Array, responses: Array) -> Array:
    """Minimise Huber's loss at threshold 1, for whitened `features` (d, n), `responses` (k, n)."""
    residuals, coefficients = responses.copy(), np.zeros(len(features))
    for _ in range(MAX_STEPS):
        gradient = features @ residuals.clip(-1, 1).sum(axis=0)
        error = np.linalg.norm(gradient) / residuals.size
        if error <= TOLERANCE:
            return coefficients
        # Clipped points have no curvature. Lending them some, which fades with the error, keeps
        # the Hessian invertible and the last steps quadratic.
        sizes = np.abs(residuals)
        curvature = np.where(sizes <= 1, 1, error / np.maximum(sizes, 1)).sum(axis=0)
        hessian = (features * curvature) @ features.T
        hessian += 1e-13 * hessian.trace() * np.eye(len(hessian))
        direction = np.linalg.solve(hessian, gradient)
        change = direction @ features
        length = _line_search(residuals, change)
        coefficients += length * direction
        residuals -= length * change
    raise RuntimeError(f"the Huber fit did not converge in {MAX_STEPS} steps")


def _line_search(residuals: Array, change: Array) -> float:
    # The loss of one far outlier would swamp the rest in round-off; its derivative is bounded.
    def descent(length: float) -> float:
        return float(((residuals - length * change).clip(-1, 1) @ change).sum())

    low, high = 0.0, 1.0
    while descent(high) > 0:
        low, high = high, 2 * high
    return brentq(descent, low, high, xtol=1e-300, rtol=1e-6, disp=False)
