"""Huber regression by Newton's method."""

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, number, rows
from fastrates.trade.estimators import blocks, whitening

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
    # No residual exceeds this bound, and far above it the scaled responses would underflow.
    bound = np.sqrt(len(targets)) * float(np.abs(targets).max()) or 1.0
    unit, basis = min(number("threshold", threshold, above=0), bound), whitening(design)
    return unit * basis @ newton(basis.T @ design.T, targets[None] / unit)


def newton(features: Array, residuals: Array) -> Array:
    """Minimise Huber's loss at threshold 1, for whitened `features` of shape (d, n).

    `residuals`, of shape (k, n), holds the responses at first, and is updated in place.
    """
    coefficients = np.zeros(len(features))
    pieces = [(features[:, part], residuals[:, part]) for part in blocks(features.shape[1])]
    enough = TOLERANCE * sum(abs(r).clip(max=1).sum() for _, r in pieces) / residuals.size
    for _ in range(MAX_STEPS):
        gradient = np.sum([r.clip(-1, 1) @ x.T for x, r in pieces], axis=(0, 1))
        error = np.sqrt(gradient @ gradient) / residuals.size
        if error <= enough:
            return coefficients
        direction = np.linalg.solve(_hessian(pieces, error), gradient)
        moves = [(direction @ x, r) for x, r in pieces]
        length = _line_search(moves, gradient @ direction)
        coefficients += length * direction
        for change, r in moves:
            r -= length * change
    raise RuntimeError(f"the Huber fit did not converge in {MAX_STEPS} steps")


def _hessian(pieces: list[tuple[Array, Array]], damping: float) -> Array:
    # Clipped points have no curvature. Lending them some, which fades with the gradient, keeps
    # the matrix invertible and the last steps quadratic.
    total = np.zeros((len(pieces[0][0]),) * 2)
    for features, residuals in pieces:
        sizes = abs(residuals)
        curvature = np.maximum(sizes <= 1, damping / np.maximum(sizes, 1))
        total += (features * curvature.sum(axis=0)) @ features.T
    return total + 1e-13 * total.trace() * np.eye(len(total))


def _line_search(moves: list[tuple[Array, Array]], initial: float) -> float:
    """Find where the loss stops falling along the `moves`, to within 5% of its `initial` slope."""
    low, high, length = (0.0, initial), None, 1.0
    for _ in range(MAX_STEPS):
        # The loss of one far outlier would swamp the rest in round-off; the slope is bounded.
        slope = sum(((r - length * change).clip(-1, 1) @ change).sum() for change, r in moves)
        if abs(slope) <= 0.05 * initial:
            break
        low, high = ((length, slope), high) if slope > 0 else (low, (length, slope))
        if high is None:
            length *= 2
        else:
            # A secant step, kept away from the ends so that the bracket always shrinks.
            length = low[0] + (high[0] - low[0]) * min(max(low[1] / (low[1] - high[1]), 0.1), 0.9)
    return length
