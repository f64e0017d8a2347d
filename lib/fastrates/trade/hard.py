r"""Markets that no learner can price well, and the exact regret of the best attempt.

A valuation is uniform on :math:`[-1/2, 1/2]`, except that with a small probability it lands in a
far bump of the same width, the *spike*. Until a spike is seen, the broker cannot tell whether there
is one. The noise of every market here meets Assumptions 1 and 2 given the context, with
:math:`L = \sigma_p = 1`.
"""

import numpy as np
import sympy as sp
from scipy.special import binom, exprel, roots_sh_jacobi

from fastrates.formula import Formula
from fastrates.inputs import Array, count
from fastrates.trade.formulas import HEAVY, beta, p, valid_order, valid_smoothness

LARGEST_GAP = 1 / 8
MAX_HORIZON = 2**62
SERIES_TERMS = 50

epsilon, h = sp.symbols("epsilon h", real=True)

spike_weight = Formula(
    (2 * epsilon) ** (p / (p - 1)) / 2,
    where=[epsilon > 0, 8 * epsilon <= 1, *HEAVY],
    gap=epsilon,
    moment_order=p,
)
r"""(22): the weight of a spike at :math:`a = \varepsilon / q`, with :math:`q a^p = 1/2`."""

tent_height = Formula((h / 2) ** beta, where=[h > 0, beta > 0, beta <= 1], side=h, smoothness=beta)
"""The height up to which a tent on a cell of side :math:`h` has Hölder constant at most 1."""


def linear_lower_bound(horizon: int, moment_order: float) -> float:
    r"""Return a regret that no learner can stay below on every linear market (Remark 6).

    The context is constant. A fair coin decides whether there is a spike of probability
    :math:`1/T` (less at short horizons, to keep the mean at most 1/8). The result is the exact
    expected regret of the best learner that knows all this but not the coin.

    Parameters
    ----------
    horizon
        Number of rounds :math:`T`, at most :math:`2^{62}`.
    moment_order
        :math:`p` in :math:`(1, 2]`.

    Examples
    --------
    >>> from fastrates.trade import linear_lower_bound
    >>> round(linear_lower_bound(2**16, 1.5), 6)
    2.264867
    """
    rounds = count("horizon", horizon, at_most=MAX_HORIZON)
    order = valid_order(moment_order)
    gap = min(LARGEST_GAP, (2 / rounds) ** (1 - 1 / order) / 2)
    return _bayes_regret(rounds, order, gap, share=1.0, profile=np.ones(1), weights=np.ones(1))


def smooth_lower_bound(
    horizon: int,
    moment_order: float,
    smoothness: float,
    dimension: int,
    *,
    cells: int | None = None,
) -> float:
    r"""Return a regret that no learner can stay below on every Hölder market (Proposition 5).

    Contexts are uniform on the cube. In each cell a fair coin decides whether the market value is
    zero or a tent, with :math:`L_H = 1` and height at most 1/8, which spikes of probability
    proportional to the tent produce. The result is the exact expected regret of the best learner
    that knows all this but not the coins.

    Parameters
    ----------
    horizon
        Number of rounds :math:`T`, at most :math:`2^{62}`.
    moment_order
        :math:`p` in :math:`(1, 2]`.
    smoothness
        :math:`\beta` in :math:`(0, 1]`.
    dimension
        :math:`d`, at most 100.
    cells
        Cells per axis, :math:`1/h`. The default is the hardest of 300 candidates, evenly spaced in
        their logarithm.

    Examples
    --------
    >>> from fastrates.trade import smooth_lower_bound
    >>> [round(smooth_lower_bound(2**20, 1.5, 1, 1, cells=k), 2) for k in (10, 100, None)]
    [5.78, 2.18, 24.28]
    """
    rounds = count("horizon", horizon, at_most=MAX_HORIZON)
    order = valid_order(moment_order)
    smoothness = valid_smoothness(smoothness)
    dimension = count("dimension", dimension, at_most=100)
    if cells is None:
        # Beyond this, most cells are never visited twice and the tents only get lower.
        candidates = np.unique(np.geomspace(1, 2 * rounds ** (1 / dimension), 300).round())
    else:
        candidates = np.array([count("cells", cells)], dtype=float)
    # The distance to a cell's centre has a density proportional to r**(d - 1). This rule is exact
    # for the polynomials in r that the series needs.
    radii, weights = roots_sh_jacobi(SERIES_TERMS + 2, dimension, dimension)
    gaps = np.minimum(LARGEST_GAP, tent_height(1 / candidates, smoothness))
    return max(
        _bayes_regret(rounds, order, gap, share, 1 - radii, weights / weights.sum())
        for gap, share in zip(gaps, candidates**-dimension, strict=True)
    )


def _bayes_regret(
    rounds: int, order: float, gap: float, share: float, profile: Array, weights: Array
) -> float:
    # A round costs m**2 / 2 * s / (1 + s), where s is the product of 1 - q(x) over the cell's past
    # valuations and one present one. Each power of s has a closed-form mean, geometric in time.
    powers = np.arange(1, SERIES_TERMS + 1)
    log_quiet = np.outer(powers, np.log1p(-spike_weight.numeric(gap, order) * profile))
    present = np.exp(log_quiet) @ (weights * (gap * profile) ** 2 / 2)
    log_ratio = np.log1p(share * np.expm1(2 * log_quiet) @ weights)
    terms = present * float(rounds) * exprel(float(rounds) * log_ratio) / exprel(log_ratio)
    # s - s**2 + ... hardly converges near s = 1. Euler's average of its partial sums gains a bit
    # with each term, for every s in [0, 1].
    partial_sums = np.cumsum(-((-1) ** powers) * terms)
    return float(partial_sums @ binom(SERIES_TERMS - 1, powers - 1) / 2 ** (SERIES_TERMS - 1))
