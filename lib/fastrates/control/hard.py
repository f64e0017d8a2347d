"""Exact regret on one-stage problems whose only unknown is the mean of a coin."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike
from scipy import linalg, optimize, special, stats

from fastrates.control import formulas
from fastrates.inputs import Array, count, matched, number

MAX_SAMPLES = 1e100
# Rounding in SciPy's beta density can reach 1e-16 * n. From this size on, Stirling's series is
# better: the sample mean then strays under 0.05, so SERIES_TERMS terms leave only round-off.
STIRLING_FROM, SERIES_TERMS = 10**6, 12
# By Hoeffding's inequality the mass beyond REACH / sqrt(n) is below the smallest float.
REACH = 40
NODES = 20


def hard_regret(
    family: str,
    theta: ArrayLike,
    n: ArrayLike,
    growth: float = 2,
    regularity: float = 1,
    margin: float = 1,
) -> Any:
    r"""Return the expected regret (4.15) of the greedy policy for the estimate (C.1) or (C.2).

    The expectation is a sum over the binomial law, good to about nine digits at any `n`.
    When `n` is even and the tosses tie, a fair coin picks between equally good actions.

    Parameters
    ----------
    family
        ``"plus"`` is (4.3), limited by margin mass. ``"minus"`` is (4.5), limited by growth.
        ``"joint"`` is the book's own family, limited by both.
    theta
        Mean :math:`\theta \in [-1, 1]` of the coin; it broadcasts against `n`.
    n
        Number of tosses, at most ``1e100``.
    growth, regularity, margin
        :math:`p > q`, :math:`q \in [0, 1]` and :math:`m > 0`. The plus family allows :math:`p = q`.
        At :math:`q = 0`, where (4.5) jumps, a ramp between its two peaks has the same regret.

    Examples
    --------
    >>> from fastrates.control import hard_regret
    >>> round(1024 * hard_regret("minus", 0.5, 5), 9)
    53.0
    >>> hard_regret("plus", 0.1, [101, 1001]).round(6).tolist()
    [0.00081, 4.6e-05]
    """
    shape = _shape(family, growth, regularity, margin)
    return _elementwise(partial(_regret, family, *shape), theta=theta, n=n)


def worst_regret(
    family: str, n: ArrayLike, growth: float = 2, regularity: float = 1, margin: float = 1
) -> Any:
    r"""Return the maximum of `hard_regret` over :math:`\theta \in [-1, 1]`, found numerically.

    Examples
    --------
    >>> from fastrates.control import worst_regret
    >>> round(10**6 * worst_regret("minus", 10**6), 4)
    0.3314
    """
    growth, regularity, margin = _shape(family, growth, regularity, margin)
    # The stake is at most a power of theta, and the chance of losing it at most
    # exp(-n theta**2 / 8), which bounds the place of the peak.
    power = 1 + 1 / margin if family == "plus" else growth / (growth - regularity)
    regret = partial(_regret, family, growth, regularity, margin)

    def worst(size: Any) -> float:
        limit = min(1, 3 * math.sqrt(power / count("n", size, at_most=MAX_SAMPLES)))
        ends = [limit, -limit] if family == "plus" else [limit]
        return max(_peak(lambda theta: regret(theta, size), end) for end in ends)

    return _elementwise(worst, n=n)


def fair_coin_regret(
    n: ArrayLike, growth: float = 2, regularity: float = 1, margin: float = 1
) -> Any:
    r"""Return the greedy policy's expected regret on one problem that shows all of Theorem 2.

    The reward is :math:`y \operatorname{sign}(a) |a|^q - x^m |a|^p`, for a fair coin
    :math:`y = \pm 1`, a state uniform on :math:`[0, 1]` and an action in :math:`[-1, 1]`.
    The arguments are those of `hard_regret`, with :math:`p \ge q > 0`.

    Examples
    --------
    >>> from fastrates.control import fair_coin_regret
    >>> round(fair_coin_regret(101), 9)
    0.007766551
    """
    growth, regularity, margin = _shape("plus", growth, regularity, margin)
    ratio = number("regularity", regularity, above=0) / growth

    def loss(mean: Array) -> Array:
        # Greedy goes to an end of the action set wherever x**m is below this level.
        level = ratio * abs(mean)
        flat = level ** (1 + 1 / margin) / (margin + 1)
        return flat + _steep_states(level, growth, regularity, margin)

    return _elementwise(lambda size: _expect(loss, 0, count("n", size, at_most=MAX_SAMPLES)), n=n)


def _shape(family: str, growth: float, regularity: float, margin: float) -> tuple[float, ...]:
    if family not in ("plus", "minus", "joint"):
        raise ValueError(f"family must be 'plus', 'minus' or 'joint', got {family!r}")
    growth = number("growth", growth, above=0)
    regularity = number("regularity", regularity, at_least=0, at_most=1)
    if growth < regularity or (growth == regularity and family != "plus"):
        wanted = "at least" if family == "plus" else "above"
        raise ValueError(f"growth must be {wanted} regularity = {regularity}, got {growth}")
    return growth, regularity, number("margin", margin, above=0)


def _elementwise(function: Callable[..., float], **arguments: ArrayLike) -> Any:
    # Objects, because a float would lose the parity of a large n.
    arrays = {name: np.asarray(value, dtype=object) for name, value in matched(**arguments).items()}
    try:
        grid = np.broadcast(*arrays.values())
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"the shapes do not broadcast: {shapes}") from None
    result = np.reshape([function(*values) for values in grid], grid.shape)
    return result if result.ndim else float(result)


def _regret(
    family: str, growth: float, regularity: float, margin: float, theta: Any, n: Any
) -> float:
    theta = number("theta", theta, at_least=-1, at_most=1)
    n = count("n", n, at_most=MAX_SAMPLES)
    # Every loss needs the sample mean to miss theta by half of theta.
    if abs(theta) / 2 > REACH / math.sqrt(n):
        return 0.0
    if family == "plus":
        width = formulas.plus_width.numeric(theta, margin)
        gain = partial(formulas.plus_gain.numeric, theta=theta, m=margin)

        def loss(mean: Array) -> Array:
            # Greedy plays -1 up to this state. Sharing one array makes a right choice lose 0.
            edges = np.append(np.minimum(mean.clip(0) ** (1 / margin), width), width * (theta > 0))
            gains = gain(edges)
            return gains[-1] - gains[:-1]

        return _expect(loss, theta, n, kinks=[abs(theta) / 2])
    if family == "minus":
        value = formulas.minus_value.numeric(theta, growth, regularity)
    else:
        level = np.array(abs(theta))
        value = level ** (1 + 1 / margin) + _steep_states(level, growth, regularity, margin)
    return float(value * _expect(lambda mean: 1 - np.sign(theta) * np.sign(mean), theta, n))


def _steep_states(level: Array, growth: float, regularity: float, margin: float) -> Array:
    """Integrate level**beta * x**(-m alpha) over the states with x**m above `level`."""
    if growth == regularity:
        return np.zeros_like(level)
    powers = growth / (growth - regularity), 1 + 1 / margin
    # The closed form is a difference quotient in the two powers. Through exprel it stays
    # accurate as they meet, which is the critical line.
    depth = -np.log(np.where(level > 0, level, 1))
    return level ** min(powers) * depth / margin * special.exprel(-np.ptp(powers) * depth)


def _peak(function: Callable[[float], float], end: float) -> float:
    """Maximise between 0 and `end`: scan, then refine around the best point."""
    grid = np.linspace(0, 1, 13)
    values = [function(end * share) for share in grid]
    best = int(np.argmax(values))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = optimize.minimize_scalar(lambda share: -function(end * share), bounds=bounds)
    return max(values[best], -found.fun)


def _expect(
    loss: Callable[[Array], Array], theta: float, n: int, kinks: Iterable[float] = ()
) -> float:
    """Average a function of the mean of n tosses, smooth away from 0 and from `kinks`.

    Outcome j has the total ``2 j + n % 2``. The outcomes are cut into blocks, no wider than a
    standard deviation or than their distance from 0, and Gauss's rule sums each block.
    """
    odd, size, spread = n % 2, float(n), math.sqrt(n)

    def first_above(mean: float) -> float:
        return float(np.floor((size * mean - odd) / 2) + 1)

    start = max(first_above(theta - REACH / spread), float(-(n // 2) - odd))
    stop = min(first_above(theta + REACH / spread), float(n // 2 + 1))
    powers = 2.0 ** np.arange(max(math.log2(spread), 5) // 1)
    regular = powers[-1] * np.arange(start // powers[-1], stop // powers[-1] + 2)
    cuts = np.r_[regular, powers, -powers, 0, [first_above(kink) for kink in kinks]]
    edges = np.unique(cuts.clip(start, stop))
    nodes, weights = zip(*map(_summation_rule, np.diff(edges)), strict=True)
    totals = 2 * (np.repeat(edges[:-1], list(map(len, nodes))) + np.concatenate(nodes)) + odd
    terms = np.concatenate(weights) * loss(totals / size)
    totals, terms = totals[terms > 0], terms[terms > 0]
    return float(terms @ _mass(totals, theta, size))


def _mass(totals: Array, theta: float, n: float) -> Array:
    """The binomial probability of each total of n tosses, continued between the integers."""
    heads, tails = (n + totals) / 2, (n - totals) / 2
    if n < STIRLING_FROM:
        return stats.beta.pdf((1 + theta) / 2, heads + 1, tails + 1) / (n + 1)
    # The relative entropy, through the series of (1 + u) log(1 + u) - u, which nothing cancels.
    orders, stray = np.arange(2, SERIES_TERMS + 2), totals / n - theta
    series = np.r_[0, 0, (-1.0) ** orders / (orders * (orders - 1))]
    entropy = sum(
        (1 + side * theta) / 2 * polyval(side * stray / (1 + side * theta), series)
        for side in (1, -1)
    )
    correction = (1 / n - 1 / heads - 1 / tails) / 12
    return np.exp(correction - n * entropy) * np.sqrt(n / heads / tails / (2 * np.pi))


@lru_cache(maxsize=1024)
def _summation_rule(size: float) -> tuple[Array, Array]:
    """Return nodes and weights that sum any polynomial of degree below 2 NODES over range(size)."""
    if size <= NODES:
        return np.arange(size), np.ones(int(size))
    # The recurrence of the discrete Chebyshev polynomials, solved as Golub and Welsch do.
    order = np.arange(1, NODES)
    recurrence = order * np.sqrt((size**2 - order**2) / (16 * order**2 - 4))
    nodes, vectors = linalg.eigh_tridiagonal(np.zeros(NODES), recurrence)
    return nodes + (size - 1) / 2, size * vectors[0] ** 2
