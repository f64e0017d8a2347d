"""The trade paper's formulas. The chapters prove things about these very objects."""

import sympy as sp

from fastrates.formula import Formula
from fastrates.inputs import number

p, beta, d, T, n, u = sp.symbols("p beta d T n u", real=True)
B, sigma, ell, delta, nu = sp.symbols("B sigma_p ell delta nu", real=True)
HEAVY = (p > 1, p <= 2)
SMOOTH = (*HEAVY, beta > 0, beta <= 1, d >= 1)
SAMPLED = (*HEAVY, u > 0, n > 0, ell > 0)


def valid_order(moment_order: float) -> float:
    return number("moment_order", moment_order, above=1, at_most=2)


def valid_smoothness(smoothness: float) -> float:
    return number("smoothness", smoothness, above=0, at_most=1)


linear_exponent = Formula((2 - p) / p, HEAVY, moment_order=p)
"""Theorem 2: in a linear market, regret grows as ``T**linear_exponent(p)``.

>>> from fastrates.trade import linear_exponent
>>> round(linear_exponent(1.5), 4)
0.3333
"""

smooth_exponent = Formula(
    1 - 2 * beta * (p - 1) / (beta * p + d * (p - 1)),
    SMOOTH,
    moment_order=p,
    smoothness=beta,
    dimension=d,
)
"""Theorem 3, (19): in a smooth market, regret grows as ``T**smooth_exponent(p, beta, d)``.

>>> from fastrates.trade import smooth_exponent
>>> smooth_exponent(1.5, 1, 1)
0.5
"""

raw_moment = Formula(
    (B + sigma) ** p, (*HEAVY, B >= 0, sigma > 0), moment_order=p, noise_norm=sigma, value_bound=B
)
"""(3): the bound :math:`u` on the :math:`p`-th moment of an observation."""

threshold = Formula(
    (u * n / ell) ** (1 / p), SAMPLED, moment_order=p, raw_moment=u, samples=n, confidence=ell
)
r"""(4): the threshold :math:`\tau`. The paper's `confidence` is :math:`\log(dT)`."""

radius = Formula(
    4 * u ** (1 / p) * (ell / n) ** ((p - 1) / p),
    SAMPLED,
    moment_order=p,
    raw_moment=u,
    samples=n,
    confidence=ell,
)
"""(5): the truncated mean errs by more with probability at most ``exp(-confidence)``."""

bandwidth = Formula(
    T ** (-(p - 1) / (beta * p + d * (p - 1))),
    (*SMOOTH, T >= 1),
    horizon=T,
    moment_order=p,
    smoothness=beta,
    dimension=d,
)
"""(18): the side :math:`h` of a cell."""

clip_level = Formula(4 * sigma, [sigma > 0], noise_norm=sigma)
"""The Huber threshold, wide enough that the moment bound alone makes the fit well conditioned."""

cell_side = Formula(
    n ** (-1 / (2 * beta + d)), [n >= 1, beta > 0, d >= 1], samples=n, smoothness=beta, dimension=d
)
"""The side of a cell: the classical bandwidth for a finite variance."""

two_stage_exponent = Formula(
    sp.Max(d / (2 * beta + d), linear_exponent.expr),
    SMOOTH,
    moment_order=p,
    smoothness=beta,
    dimension=d,
)
"""The regret of `TwoStage` grows as ``T**two_stage_exponent(p, beta, d)``.

>>> from fastrates.trade import two_stage_exponent
>>> round(two_stage_exponent(1.5, 1, 1), 4)
0.3333
"""

_evidence, _bar, _cost = sp.symbols("E b rho", real=True)
skew_bar = Formula(sp.log(_cost) + 3 * sp.log(n) / 2, [n >= 1, _cost > 0], samples=n, cost=_cost)
"""The evidence of skew, a squared z-score, at which the adaptive learners half believe in it.

`cost` is the variance of the correction over that of Huber's fit.
"""

skew_trust = Formula(
    sp.Max(0, sp.Min((_evidence - _bar + 5) / 10, 1)), evidence=_evidence, bar=_bar
)
"""The share of the clipped tails that the adaptive learners give back."""

# One trader's share of (32), the integral of s f(s) from 0 to delta. Each law is the standard
# one of scipy.stats, moved to mean zero.
uniform_regret = Formula(sp.Min(delta**2, sp.Rational(1, 4)) / 2, offset=delta)
laplace_regret = Formula((1 - (1 + sp.Abs(delta)) * sp.exp(-sp.Abs(delta))) / 2, offset=delta)
normal_regret = Formula((1 - sp.exp(-(delta**2) / 2)) / sp.sqrt(2 * sp.pi), offset=delta)

_student_peak = sp.gamma((nu + 1) / 2) / (sp.sqrt(sp.pi * nu) * sp.gamma(nu / 2))
student_regret = Formula(
    _student_peak * nu / (nu - 1) * (1 - (1 + delta**2 / nu) ** ((1 - nu) / 2)),
    [nu > 1],
    offset=delta,
    tail_index=nu,
)

_pareto_mean = nu / (nu - 1)
_pareto_point = sp.Max(delta + _pareto_mean, 1)
pareto_regret = Formula(
    _pareto_mean
    * ((_pareto_mean - 1) * _pareto_mean**-nu - (_pareto_point - 1) * _pareto_point**-nu),
    [nu > 1],
    offset=delta,
    tail_index=nu,
)
