"""Measure the quantities in the paper's assumptions, on a solved problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.control.grid import ROUND_OFF, chunked, plain, spread
from fastrates.control.model import Model, Tolerance, by_label
from fastrates.control.policy import Policy
from fastrates.control.regret import Occupancy
from fastrates.control.solve import solve
from fastrates.experiment import fit_rate
from fastrates.inputs import Array, column, count, finite, labels_of, number
from fastrates.laws import Sample, as_joint

# Nearer than this share of the box to the best action, a loss is no more than the search's error.
NEAREST_ACTION = 1e-3
# A cut this far above an atom, relative to its size, keeps it in one cell despite round-off.
ABOVE_ATOM = 1e-14
# By number of coordinates, the quantiles that cut each axis; and the most cells that they may make.
PIECES, MAX_PARTITION = {1: 4096, 2: 512, 3: 48}, 2 * 10**7


@dataclass(frozen=True)
class EstimationError:
    r"""The two envelopes of Assumption 2.

    Attributes
    ----------
    uniform : float
        :math:`\delta_n`, the largest error in :math:`Q`.
    modulus : float
        :math:`\Lambda_n(q)`, the largest Hölder ratio of that error between two actions.
    """

    uniform: float
    modulus: float


def estimation_error(
    policy: Policy,
    optimum: Policy,
    regularity: float = 1.0,
    *,
    states: ArrayLike | None = None,
    actions: ArrayLike | None = None,
) -> EstimationError:
    r"""Measure :math:`\delta_n` and :math:`\Lambda_n(q)` of Assumption 2, from below.

    Parameters
    ----------
    policy, optimum
        The results of `learn`, and of `solve` under the true law.
    regularity
        The exponent :math:`q`, in [0, 1].
    states, actions
        Where to take the suprema; by default, points spread over their boxes.

    Examples
    --------
    >>> from fastrates.control import Inventory, estimation_error, solve
    >>> problem = Inventory(10, 0, 0, 1, 0.5)
    >>> error = estimation_error(solve(problem, [3]), solve(problem, [2]))
    >>> round(error.uniform, 6), round(error.modulus, 6)
    (1.0, 1.0)
    """
    exponent = number("regularity", regularity, at_least=0, at_most=1)
    problem = _problem("optimum", optimum)
    if not np.array_equal(_problem("policy", policy).states, problem.states):
        raise ValueError("policy and optimum must have the same box of states")
    if policy.labels and optimum.labels and policy.labels != optimum.labels:
        raise ValueError(f"policy has the items {policy.labels}, but optimum has {optimum.labels}")
    x = (
        spread(problem.states, 16)
        if states is None
        else problem.state_rows("states", states, optimum.labels)
    )
    count("the number of states", len(x))
    a = _actions(optimum, actions, 64)
    pairs = plain(x[:, None]), plain(a[None])
    ours, theirs = policy.q(*pairs), optimum.q(*pairs)
    if np.isinf([ours, theirs]).any():
        raise ValueError("actions must be allowed in all the states; choose both to make it so")
    error = ours - theirs

    def steepest(some: Array, errors: Array) -> Array:
        distance = np.linalg.norm(some[:, None] - a, axis=2)
        rise = np.abs(errors.T[:, :, None] - error[:, None]).max(axis=0)
        return (rise / np.where(distance > 0, distance**exponent, np.inf)).max(axis=1)

    modulus = chunked(steepest, error.size, a, error.T).max()
    return EstimationError(float(np.abs(error).max()), float(modulus))


def growth_exponent(optimum: Policy, state: ArrayLike, distances: ArrayLike) -> float:
    """Measure :math:`p` in (2.8): how fast :math:`Q^*` falls as the action leaves the best one.

    The loss at each of the `distances` is the least over feasible moves along an axis or between
    two axes. The result is its slope on log axes.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import Inventory, growth_exponent, solve
    >>> optimum = solve(Inventory(10, 1, 0.5, 4, 0.95), stats.gamma(2))
    >>> round(growth_exponent(optimum, 0, [0.01, 0.02, 0.04]), 1)
    2.0
    """
    problem, lengths = _problem("optimum", optimum), column("distances", distances)
    if len(np.unique(lengths)) < 2 or lengths.min() <= 0:
        raise ValueError("distances must be above 0, with at least two different ones")
    x = problem.one_state("state", state, optimum.labels)
    solution, best, _ = optimum.solution.answer(x, None, Tolerance(optimum.tolerance, share=1))
    axes = np.eye(best.shape[1])
    ways = [*axes, *-axes, *((u - v) / np.sqrt(2) for u in axes for v in axes if u @ v == 0)]
    ways = [way for way in ways if problem.actions.room(best, way[None])[0] >= lengths.max()]
    if not ways:
        raise ValueError(
            f"distances reach {lengths.max()}, and no action is that far from the best"
        )
    moved = (best + lengths[:, None, None] * ways).reshape(-1, len(axes))
    q = solution.q(x.repeat(len(moved), axis=0), moved)
    losses = solution.q(x, best) - q.reshape(len(lengths), -1).max(axis=1)
    if losses.min() <= 0:
        raise ValueError("Q does not fall at these distances: the best action is not unique")
    return fit_rate(lengths, losses).slope


def growth_coefficient(
    optimum: Policy, states: ArrayLike, growth: float = 2.0, *, actions: ArrayLike | None = None
) -> Array:
    """Measure :math:`g_p(x)` in (2.8) from above, where the best action is unique.

    For each of the `states`, it is the least ratio of the loss in :math:`Q^*` to the distance from
    the best action raised to `growth`, over `actions` (by default spread over the feasible set).

    Examples
    --------
    >>> from fastrates.control import Inventory, growth_coefficient, solve
    >>> optimum = solve(Inventory(1, 0, 1, 4, 0.5), [1])
    >>> growth_coefficient(optimum, [0], growth=1).round(6).tolist()
    [4.0]
    """
    exponent, problem = number("growth", growth, above=0), _problem("optimum", optimum)
    a, x = _actions(optimum, actions, 256), problem.state_rows("states", states, optimum.labels)
    nearest = NEAREST_ACTION * np.linalg.norm(np.ptp(a, axis=0))
    solution, best, values = optimum.solution.answer(x, None, Tolerance(optimum.tolerance, share=1))

    def least(x: Array, best: Array, values: Array) -> Array:
        q = solution.q(x.repeat(len(a), axis=0), np.tile(a, (len(x), 1)))
        loss = values[:, None] - q.reshape(len(x), len(a))
        distance = np.linalg.norm(a - best[:, None], axis=2)
        apart = distance > nearest
        return (loss / np.where(apart, distance, 1) ** exponent).min(1, where=apart, initial=np.inf)

    return np.maximum(chunked(least, len(a), x, best, values), 0)


def margin_mass(
    optimum: Policy, measure: Occupancy, thresholds: ArrayLike, growth: float = 2.0
) -> Array:
    r"""Measure (2.9): the mass of :math:`\{x : g_p(x) \le t\}` for each :math:`t` in `thresholds`.

    The reference `measure` comes from `occupancy`, and :math:`g_p` from `growth_coefficient`.

    Examples
    --------
    >>> from fastrates.control import Inventory, margin_mass, occupancy, solve
    >>> problem = Inventory(1, 0, 1, 4, 0.5)
    >>> optimum = solve(problem, [1])
    >>> margin_mass(optimum, occupancy(problem, optimum, [1]), [3, 5], growth=1).round(6).tolist()
    [0.0, 1.0]
    """
    if not isinstance(measure, Occupancy):
        raise TypeError("measure must be an Occupancy, from occupancy")
    coefficients = growth_coefficient(optimum, measure.states, growth)
    return (coefficients <= finite("thresholds", thresholds)[..., None]) @ measure.mass


def shift_modulus(noise: Any, shift: ArrayLike) -> float:
    r"""Measure :math:`\|p(\cdot + h) - p\|_{L^1}` in (5.6), for the law `noise` and :math:`h`.

    It is twice the total variation between the law and its shift, so atoms are allowed. The two
    are compared on a fine partition, which errs downward.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import shift_modulus
    >>> [round(shift_modulus(law, 0.01), 6) for law in (stats.uniform(), stats.poisson(6))]
    [0.02, 2.0]
    """
    law = as_joint(noise)
    offsets = column(
        "shift", by_label("shift", shift, labels_of(noise) if len(law.marginals) > 1 else None)
    )
    if len(offsets) != len(law.marginals):
        raise ValueError(f"shift must have the noise's {len(law.marginals)} coordinates")
    if isinstance(law, Sample):
        both = np.vstack([law.table, law.table - offsets])
        keys = np.rint(both / np.abs(both).max(axis=0).clip(np.finfo(float).tiny) / ROUND_OFF)
        cell = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return float(
            np.abs(np.bincount(cell, np.repeat([1, -1], len(law.table)))).sum() / len(law.table)
        )
    pieces = PIECES[count("the length of shift", len(offsets), at_most=3)]
    cuts = []
    for part, offset in zip(law.marginals, offsets, strict=True):
        marks = np.append(part.quantile(np.linspace(0, 1, pieces + 1)), part.atoms[0])
        marks = marks + ABOVE_ATOM * (np.abs(marks) + abs(offset))
        cuts.append(np.union1d(marks, marks - offset))
    count("the number of cells in the partition", np.prod([*map(len, cuts)]), at_most=MAX_PARTITION)

    def masses(by: Array) -> Array:
        return law.tabulate(lambda i, w: np.diff(w.cdf(cuts[i] + by[i]), prepend=0, append=1))

    return float(np.abs(masses(offsets) - masses(0 * offsets)).sum())


def grid_error(problem: Model, noise: Any, cells: int | None = None) -> float:
    """Estimate the largest error in the values of ``solve(problem, noise, cells)``.

    It is the largest `Policy.error` at about 100 states spread over the box. The largest values
    tend to have it, so ask `Policy.error` itself about the states that you care for.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates import control
    >>> control.grid_error(control.ServiceAllocation(6, 2, 1, 1, 0.9), stats.expon()) < 0.001
    True
    """
    policy = solve(problem, noise, cells)
    return float(policy.error(plain(spread(problem.states, 100))).max())


def _problem(name: str, policy: Policy) -> Model:
    if not isinstance(policy, Policy):
        raise TypeError(f"{name} must be a Policy, from solve or learn")
    return policy.problem


def _actions(optimum: Policy, actions: ArrayLike | None, size: int) -> Array:
    allowed = optimum.problem.actions
    if actions is None:
        return allowed.spread(size)
    given = allowed.feasible("action", by_label("actions", actions, optimum.labels))
    count("the number of actions", len(given := given.reshape(-1, given.shape[-1])))
    return given
