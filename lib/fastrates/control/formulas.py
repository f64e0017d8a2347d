"""The control paper's formulas, each written once for both the proofs and the simulations."""

from typing import Any

import sympy as sp

from fastrates.formula import Formula

p, q, m, x, a, d, y, theta = sp.symbols("p q m x a d y theta", real=True)

# Comparing the reciprocals of the two exponents of (3.1) avoids a division by zero at p = q.
regret_exponent = Formula(
    1 / (2 * sp.Max((p - q) / p, m / (m + 1))),
    where=[p > 0, q >= 0, q <= 1, p >= q, m > 0],
    growth=p,
    regularity=q,
    margin=m,
)


def exponent(growth: Any, regularity: Any, margin: Any) -> Any:
    r"""Return the exponent of (3.1): regret falls as ``n**-exponent``.

    It is :math:`\min\{p/(2(p-q)),\ (m+1)/(2m)\}`, the first term being infinite at :math:`p = q`.
    Where the two terms are equal, regret has a further factor :math:`\log n`.
    The arguments may be numbers, arrays or SymPy expressions.

    Parameters
    ----------
    growth
        :math:`p > 0` of (2.8), with :math:`p \ge q`.
    regularity
        :math:`q \in [0, 1]` of Assumption 2.
    margin
        :math:`m > 0` of (2.9).

    Examples
    --------
    >>> from fastrates.control import exponent
    >>> exponent(2, 1, 1), exponent(2, 0, 1), exponent(1, 1, 2)
    (1.0, 0.5, 0.75)
    """
    return regret_exponent(growth, regularity, margin)


# A hard family's reward is linear in the coin. One formula therefore gives the reward (y is the
# toss), the true action value (y is theta) and its plug-in estimate (y is the sample mean).
_COIN = [y >= -1, y <= 1]
_ACTION = [a >= -1, a <= 1]
_STATE = [x >= 0, x <= 1]
_THETA = [theta >= -1, theta <= 1]
_SHAPE = [q >= 0, q <= 1, p > q]

# (4.1)
blend = Formula(
    (1 + a) ** p / ((1 + a) ** p + (1 - a) ** p), where=[*_ACTION, p > 0], action=a, growth=p
)

# (4.2)
plus_width = Formula((abs(theta) / 2) ** (1 / m), where=[*_THETA, m > 0], theta=theta, margin=m)

# (4.3) and (C.1)
plus_action_value = Formula(
    x**m * blend.expr + sp.Piecewise((y, x <= d), (0, True)) * (1 - blend.expr),
    where=[*_STATE, *_ACTION, *_COIN, d >= 0, p > 0, m > 0],
    state=x,
    action=a,
    coin=y,
    width=d,
    growth=p,
    margin=m,
)

# What the action -1 earns over the action 1, summed over the states from 0 to x.
plus_gain = Formula(
    theta * x - x ** (m + 1) / (m + 1),
    where=[*_STATE, *_THETA, m > 0],
    state=x,
    theta=theta,
    margin=m,
)

# (4.4)
minus_width = Formula(
    abs(theta) ** (1 / (p - q)), where=[*_THETA, *_SHAPE], theta=theta, growth=p, regularity=q
)

# (4.5) and (C.2)
minus_action_value = Formula(
    y * sp.sign(a) * sp.Min(abs(a), d) ** q - abs(abs(a) - d) ** p,
    where=[*_ACTION, *_COIN, d >= 0, *_SHAPE],
    action=a,
    coin=y,
    width=d,
    growth=p,
    regularity=q,
)

# (4.11)
minus_value = Formula(
    abs(theta) ** (p / (p - q)), where=[*_THETA, *_SHAPE], theta=theta, growth=p, regularity=q
)

# The book's own family: (4.5) with the penalty scaled by x**m.
joint_action_value = Formula(
    y * sp.sign(a) * sp.Min(abs(a), d) ** q - x**m * abs(abs(a) - d) ** p,
    where=[*_STATE, *_ACTION, *_COIN, d >= 0, *_SHAPE, m > 0],
    state=x,
    action=a,
    coin=y,
    width=d,
    growth=p,
    regularity=q,
    margin=m,
)

# Example 1
c, h, l, gamma, left, short, G, f = sp.symbols("c h ell gamma I L G f", real=True)
_COSTS = {"order_cost": c, "holding_cost": h, "shortage_cost": l, "discount": gamma}
_WORTH_ORDERING = (c >= 0, h >= 0, l > c, gamma > 0, gamma < 1)

#: The chance that demand does not exceed the best order-up-to level.
critical_ratio = Formula((l - c) / (l + h - gamma * c), _WORTH_ORDERING, **_COSTS)
#: G(y), the cost of a day that starts with y, if stock left over is credited at its order cost.
daily_cost = Formula(
    c * y + (h - gamma * c) * left + l * short, level=y, leftover=left, shortage=short, **_COSTS
)
#: The value of an empty shelf, from G at the order-up-to level.
empty_value = Formula(-G / (1 - gamma), (gamma > 0, gamma < 1), daily_cost=G, discount=gamma)
#: The limit of n times the regret of ordering up to the sample quantile; f is the density there.
regret_limit = Formula(
    (l - c) * (1 - critical_ratio.expr) / (2 * (1 - gamma) * f),
    (*_WORTH_ORDERING, f > 0),
    **_COSTS,
    density=f,
)
