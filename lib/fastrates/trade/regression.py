"""Linear regression in whitened coordinates, where no shift or scale of a column matters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, number, rows, same_rows

# So many rows of a few columns fit the processor's cache.
CACHED_ROWS = 2**13
# A stored number is known to a few units in its last place, and a factorisation adds some more.
STORED, COMPUTED = 1e-15, 1e-13
# A combination of standardised columns that varies less than this is taken to be constant.
COLLINEAR = 1e-10
# A Gram matrix is quick, but loses twice the digits that a QR factor does. It is used when its
# least eigenvalue exceeds the first bound, and the second keeps its squares from overflowing.
WELL_CONDITIONED, SQUARABLE = 1e-5, 1e100
# Newton's method stops when the gradient is this share of the mean clipped residual, and its line
# search when the slope is this share of what it was.
CONVERGED, FLAT = 1e-10, 0.05
MAX_STEPS = 1000


def blocks(size: int) -> list[slice]:
    """Cut `size` rows into pieces that fit the processor's cache."""
    return [slice(start, start + CACHED_ROWS) for start in range(0, size, CACHED_ROWS)]


@dataclass(frozen=True, eq=False)
class LinearRule:
    """The price ``intercept + x @ slopes``, measured from `origin` so that it keeps its digits."""

    intercept: float
    slopes: Array
    origin: Array
    price_at_origin: float

    def __call__(self, contexts: Array) -> Array:
        # A matrix product would round a row differently alone than in a batch.
        prices = np.full(len(contexts), self.price_at_origin)
        for values, origin, slope in zip(contexts.T, self.origin, self.slopes, strict=True):
            prices += (values - origin if origin else values) * slope
        return prices


class Design:
    """Orthogonal features of mean square 1 that span the columns of `contexts`.

    With `intercept` they span the constants too, and the first is 1. The features of a context x
    are ``levels + (x - origin) @ slopes``. Collinear columns get the shortest slopes. If
    `centred`, shifting a column changes no feature, provided that the columns span the constants.
    """

    def __init__(self, contexts: Array, *, intercept: bool = False, centred: bool = False) -> None:
        self.contexts, self.intercept, self.parts = contexts, intercept, blocks(len(contexts))
        if intercept or centred or not self._whiten_about_zero():
            self._whiten_about_mean()

    def _whiten_about_zero(self) -> bool:
        """Most contexts need no centring, which would take longer than all the rest of a fit."""
        with np.errstate(all="ignore"):
            gram = self.contexts.T @ self.contexts / len(self.contexts)
        units = np.sqrt(gram.diagonal())
        if not 1 / SQUARABLE < units.min() <= units.max() < SQUARABLE:
            return False
        squares, vectors = np.linalg.eigh(gram / np.outer(units, units))
        if squares[0] < WELL_CONDITIONED:
            return False
        self.origin = self.levels = np.zeros(len(units))
        self.slopes = vectors / units[:, None] / np.sqrt(squares)
        return True

    def _whiten_about_mean(self) -> None:
        self.origin = self.contexts[0].copy()
        centre, ranges = np.zeros((2, len(self.origin)))
        for shifted in map(self._shifted, self.parts):
            centre += shifted.sum(axis=1) / len(self.contexts)
            ranges = np.maximum(ranges, np.abs(shifted).max(axis=1))
        directions, spreads = self._principal(centre, ranges)
        rounding = STORED * np.abs(self.origin + centre) @ np.abs(directions)
        varies = spreads > np.maximum(COLLINEAR, rounding)
        basis = directions[:, varies] / spreads[varies]
        self.slopes, self.levels = np.c_[np.zeros(len(basis)), basis], np.r_[1, -centre @ basis]
        if not self.intercept:
            self._drop_intercept(self.origin + centre, directions[:, ~varies], spreads[~varies])

    def _shifted(self, part: slice) -> Array:
        if not self.origin.any():
            return self.contexts[part].T
        # Subtracting a row is exact for a column far from zero, and clears a constant one.
        return np.subtract(self.contexts[part].T, self.origin[:, None], order="C")

    def _principal(self, centre: Array, ranges: Array) -> tuple[Array, Array]:
        """Directions along which the contexts are uncorrelated, and the spread along each."""
        # A column that varies only in its last digit or two is constant.
        ranges = np.where(ranges > 10 * STORED * np.abs(self.origin), ranges, 0)
        units = np.where(ranges > 0, ranges, np.where(self.origin, STORED * np.abs(self.origin), 1))
        axes, spreads, live = np.eye(len(units)), np.zeros(len(units)), np.flatnonzero(ranges)

        def standard(part: slice) -> Array:
            return (self._shifted(part)[live] - centre[live, None]) / units[live, None]

        gram = np.sum([x @ x.T for x in map(standard, self.parts)], axis=0) / len(self.contexts)
        squares, vectors = np.linalg.eigh(gram)
        if (squares < WELL_CONDITIONED).any():
            factor = np.vstack([np.linalg.qr(standard(part).T, "r") for part in self.parts])
            _, values, rotation = np.linalg.svd(factor, full_matrices=len(factor) < len(live))
            squares, vectors = values**2 / len(self.contexts), rotation.T
            vectors[np.abs(vectors) < COMPUTED] = 0
        axes[np.ix_(live, live)], spreads[live[: len(squares)]] = vectors, np.sqrt(squares)
        return axes / units[:, None], spreads

    def _drop_intercept(self, mean: Array, flat: Array, spreads: Array) -> None:
        """Keep the features that vanish at zero. Along `flat`, the contexts do not vary."""
        basis = self.slopes[:, 1:]
        offsets, heights = mean @ basis, mean @ flat
        doubts = (spreads + COMPUTED) * (np.linalg.norm(offsets) + 1 / np.sqrt(WELL_CONDITIONED))
        heights[np.abs(heights) <= doubts] = 0
        if heights.any():
            # Some combination of the columns is 1 in every row, and does the intercept's work.
            best = np.argmax(np.abs(heights) / doubts)
            one = flat[:, best] / heights[best]
            self.slopes = np.c_[one, basis - np.outer(one, offsets)]
            flat = np.delete(flat - np.outer(one, heights), best, axis=1)
        else:
            # After this rotation only the first feature has a mean, which adds to its size.
            rotation, means = np.linalg.qr(offsets[:, None], "complete")
            sizes = np.hypot(1, means.sum(axis=1))
            self.slopes = basis @ rotation / sizes
            self.levels = (self.levels[1:] @ rotation + means.sum(axis=1)) / sizes
        unseen = np.linalg.qr(flat)[0]
        slack = unseen @ (unseen.T @ self.slopes)
        # Length depends on units. Where they differ vastly, shortening would spoil the fit.
        changes = (slack.T @ self._shifted(part) for part in self.parts)
        if flat.size and all((np.abs(change) < COLLINEAR).all() for change in changes):
            self.slopes -= slack

    def features(self) -> Array:
        """The features of every row, of shape (rank, n)."""
        table = np.empty((len(self.levels), len(self.contexts)))
        for part in self.parts:
            table[:, part] = self.slopes.T @ self._shifted(part) + self.levels[:, None]
        return table

    def least_squares(self, responses: Array, parts: list[slice] | None = None) -> Array:
        """The mean of each feature times the response, over these `parts` of the rows or all."""
        pieces = [(part, responses[part]) for part in parts or self.parts]
        moments = np.sum([self._shifted(part) @ y for part, y in pieces], axis=0)
        total, size = np.sum([(y.sum(), len(y)) for _, y in pieces], axis=0)
        return (moments @ self.slopes + total * self.levels) / size

    def rule(self, weights: Array) -> LinearRule:
        """The rule that gives the features these weights."""
        slopes, price = self.slopes @ weights, float(self.levels @ weights)
        intercept = float(price - self.origin @ slopes) if self.intercept else 0.0
        return LinearRule(intercept, slopes, self.origin, price)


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
    >>> from fastrates.trade import huber_fit
    >>> huber_fit([1, 1, 1, 1, 1], [1, 2, 3, 4, 1000], threshold=2).round(6).tolist()
    [3.0]
    """
    contexts, responses = same_rows(contexts=contexts, responses=responses)
    table, targets = rows("contexts", contexts), column("responses", responses)
    if len(table) != len(targets) or not table.size:
        raise ValueError(
            f"contexts and responses must have one row for each of at least one observation, "
            f"got shapes {table.shape} and {targets.shape}"
        )
    # No residual exceeds this bound, and far above it the scaled responses would underflow.
    bound = np.sqrt(len(targets)) * float(np.abs(targets).max()) or 1.0
    unit, design = min(number("threshold", threshold, above=0), bound), Design(table)
    return unit * design.slopes @ newton(design.features(), targets[None] / unit)


def newton(features: Array, residuals: Array) -> Array:
    """Minimise Huber's loss at threshold 1, for whitened `features` of shape (d, n).

    `residuals`, of shape (k, n), holds the responses at first, and is updated in place.
    """
    coefficients = np.zeros(len(features))
    pieces = [(features[:, part], residuals[:, part]) for part in blocks(features.shape[1])]
    enough = CONVERGED * sum(abs(r).clip(max=1).sum() for _, r in pieces) / residuals.size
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
    return total + COMPUTED * total.trace() * np.eye(len(total))


def _line_search(moves: list[tuple[Array, Array]], initial: float) -> float:
    """Find where the loss stops falling along the `moves`, given its `initial` slope."""
    low, high, length = (0.0, initial), None, 1.0
    for _ in range(MAX_STEPS):
        # The loss of one far outlier would swamp the rest in round-off; the slope is bounded.
        slope = sum(((r - length * change).clip(-1, 1) @ change).sum() for change, r in moves)
        if abs(slope) <= FLAT * initial:
            break
        low, high = ((length, slope), high) if slope > 0 else (low, (length, slope))
        if high is None:
            length *= 2
        else:
            # A secant step, kept away from the ends so that the bracket always shrinks.
            length = low[0] + (high[0] - low[0]) * min(max(low[1] / (low[1] - high[1]), 0.1), 0.9)
    return length
