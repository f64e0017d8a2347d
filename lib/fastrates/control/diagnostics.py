"""Measure the quantities in the paper's assumptions, on a solved problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.control.grid import box_lattice, chunked
from fastrates.control.inventory import Inventory
from fastrates.control.learning import Occupancy, solve
from fastrates.control.policy import Model, Policy, plain
from fastrates.control.service import ServiceAllocation
from fastrates.experiment import fit_rate
from fastrates.inputs import Array, column, count, finite, number
from fastrates.laws import Sample, as_joint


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
    >>> from fastrates.control import Inventory
    >>> problem = Inventory(10, 0, 0, 1, 0.5)
    >>> error = estimation_error(solve(problem, [3]), solve(problem, [2]))
    >>> round(error.uniform, 6), round(error.modulus, 6)
    (1.0, 1.0)
    """
    exponent = number("regularity", regularity, at_least=0, at_most=1)
    problem = _problem("optimum", optimum)
    if not np.array_equal(_problem("policy", policy)._states, problem._states):
        raise ValueError("policy and optimum must have the same box of states")
    x = _spread(problem._states, 16) if states is None else problem._state_rows("states", states)
    count("the number of states", len(x))
    a = _actions(problem, actions, 64)
    pairs = plain(x[:, None]), plain(a[None])
    error = policy.q(*pairs) - optimum.q(*pairs)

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
    >>> from fastrates.control import Inventory
    >>> optimum = solve(Inventory(10, 1, 0.5, 4, 0.95), stats.gamma(2))
    >>> round(growth_exponent(optimum, 0, [0.01, 0.02, 0.04]), 1)
    2.0
    """
    problem, lengths = _problem("optimum", optimum), column("distances", distances)
    if len(np.unique(lengths)) < 2 or lengths.min() <= 0:
        raise ValueError("distances must be above 0, with at least two different ones")
    x = problem._one_state("state", state)
    best = optimum._greedy(x)
    axes = np.eye(best.shape[1])
    ways = [*axes, *-axes, *((u - v) / np.sqrt(2) for u in axes for v in axes if u @ v == 0)]
    ways = [way for way in ways if problem._room(best, way)[0] >= lengths.max()]
    if not ways:
        raise ValueError(
            f"distances reach {lengths.max()}, and no action is that far from the best"
        )
    moved = optimum.q(plain(x), plain(best + lengths[:, None, None] * ways))
    losses = optimum._q(x, best) - moved.max(axis=1)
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
    >>> from fastrates.control import Inventory
    >>> optimum = solve(Inventory(1, 0, 1, 4, 0.5), [1])
    >>> growth_coefficient(optimum, [0], growth=1).round(6).tolist()
    [4.0]
    """
    exponent, problem = number("growth", growth, above=0), _problem("optimum", optimum)
    a, x = _actions(problem, actions, 256), problem._state_rows("states", states)
    # Closer than this, the loss is no larger than the error in locating the best action.
    nearest = 1e-3 * np.linalg.norm(np.ptp(a, axis=0))

    def least(x: Array, best: Array) -> Array:
        loss = optimum._q(x, best)[:, None] - optimum.q(plain(x[:, None]), plain(a[None]))
        distance = np.linalg.norm(a - best[:, None], axis=2)
        apart = distance > nearest
        return (loss / np.where(apart, distance, 1) ** exponent).min(1, where=apart, initial=np.inf)

    return np.maximum(chunked(least, len(a), x, optimum._greedy(x)), 0)


def margin_mass(
    optimum: Policy, measure: Occupancy, thresholds: ArrayLike, growth: float = 2.0
) -> Array:
    r"""Measure (2.9): the mass of :math:`\{x : g_p(x) \le t\}` for each :math:`t` in `thresholds`.

    The reference `measure` comes from `occupancy`, and :math:`g_p` from `growth_coefficient`.

    Examples
    --------
    >>> from fastrates.control import Inventory, occupancy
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
    >>> [round(shift_modulus(law, 0.01), 6) for law in (stats.uniform(), stats.poisson(6))]
    [0.02, 2.0]
    """
    offsets, law = column("shift", shift), as_joint(noise)
    if len(offsets) != len(law.marginals):
        raise ValueError(f"shift must have the noise's {len(law.marginals)} coordinates")
    if isinstance(law, Sample):
        both = np.vstack([law.table, law.table - offsets])
        keys = np.round(both / np.abs(both).max(axis=0).clip(1e-300), 12)
        cell = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return float(
            np.abs(np.bincount(cell, np.repeat([1, -1], len(law.table)))).sum() / len(law.table)
        )
    pieces = {1: 4096, 2: 512, 3: 48}[count("the length of shift", len(offsets), at_most=3)]
    cuts = []
    for part, offset in zip(law.marginals, offsets, strict=True):
        jumps = part.knots[
            part.cdf(part.knots) - part.cdf(np.nextafter(part.knots, -np.inf)) > 1e-9
        ]
        marks = np.append(part.quantile(np.linspace(0, 1, pieces + 1)), jumps)
        # Cutting just above an atom keeps it in one cell despite round-off in the shift.
        marks = marks + 1e-14 * (np.abs(marks) + abs(offset))
        cuts.append(np.union1d(marks, marks - offset))
    count("the number of cells in the partition", np.prod([*map(len, cuts)]), at_most=2 * 10**7)

    def masses(by: Array) -> Array:
        return law.tabulate(lambda i, w: np.diff(w.cdf(cuts[i] + by[i]), prepend=0, append=1))

    return float(np.abs(masses(offsets) - masses(0 * offsets)).sum())


def grid_error(problem: Model, noise: Any, cells: int | None = None) -> float:
    """Estimate the error in the values of ``solve(problem, noise, cells)``.

    The estimate is their largest change when the cells are doubled in width. That is about the
    error if it falls as the step, and three times it if, as is usual, it falls as the step squared.
    It is no bound: at a kink in the reward, two grids can agree by chance.
    The default grid of an `Inventory` is uneven, and is compared with a very fine even one.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import ServiceAllocation
    >>> grid_error(ServiceAllocation(6, 2, 1, 1, 0.9), stats.expon()) < 0.001
    True
    """
    fine = solve(problem, noise, cells)
    if cells is None and isinstance(problem, Inventory):
        other = solve(problem, noise, 2**18)
    elif cells is None and isinstance(problem, ServiceAllocation):
        law = as_joint(noise)
        other = problem._solve(law, law, fine.cells // 2, nested=True)
    else:
        other = solve(problem, noise, count("cells", fine.cells, at_least=2) // 2)
    states = plain(_spread(problem._states, 100))
    return float(np.abs(fine.value(states) - other.value(states)).max())


def _spread(box: Array, size: int) -> Array:
    """About `size` points of a box: a lattice, or seeded draws when there are many coordinates."""
    if box.shape[1] > 3:
        return np.random.default_rng(0).uniform(box[0], box[1], (size, box.shape[1]))
    return box_lattice(box, round(size ** (1 / box.shape[1])))


def _problem(name: str, policy: Policy) -> Model:
    if not isinstance(policy, Policy):
        raise TypeError(f"{name} must be a Policy, from solve or learn")
    return policy.problem


def _actions(problem: Model, actions: ArrayLike | None, size: int) -> Array:
    if actions is not None:
        given = problem._feasible("action", actions).reshape(-1, problem._actions.shape[1])
        count("the number of actions", len(given))
        return given
    points = _spread(problem._actions, size)
    return points[points.sum(axis=1) <= problem._action_total * (1 + 1e-12)]
