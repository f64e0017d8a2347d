"""Solve a problem, learn it from data, and measure what a policy loses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.control.grid import MAX_NODES
from fastrates.control.policy import Model, Policy, Rule, plain
from fastrates.control.problem import Problem
from fastrates.inputs import Array, count, finite, rows
from fastrates.laws import Joint, Mixture, Sample, as_joint

AnyPolicy = Policy | Callable[[Any], Any]


def solve(problem: Model, noise: Any, cells: int | None = None) -> Policy:
    """Return the optimal policy, with :math:`V^*` and :math:`Q^*` of (2.3)-(2.4).

    Parameters
    ----------
    problem
        An `Inventory`, a `ServiceAllocation` or a `Problem`.
    noise
        A frozen ``scipy.stats`` law, a list of them for independent coordinates, a `Mixture`, or
        observations (one a row), which stand for their empirical law.
    cells
        Equal cells on each axis of the states, for at most 300,000 nodes. By default the grid is
        fitted to the problem and the noise.

    Raises
    ------
    RuntimeError
        If the solver does not converge.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import Inventory
    >>> policy = solve(Inventory(10, 1, 0.5, 4, 0.95), stats.gamma(2))
    >>> round(float(policy.action(0)), 4), round(float(policy.value(0)), 4)
    (3.3305, -68.1752)
    """
    law = as_joint(noise, _width(problem))
    return _fit(problem, law, law, _cells(cells))


def learn(
    problem: Model, samples: ArrayLike, cells: int | None = None, *, split: bool = True
) -> Policy:
    r"""Return the greedy policy of the split-sample estimator (5.2)-(5.3).

    Parameters
    ----------
    problem, cells
        As in `solve`.
    samples
        Observations of the noise, one a row. The first half gives :math:`\widehat V_n` and the
        rest :math:`\widehat Q_n`, so the paper's :math:`n` is half their number.
    split
        If false, all the observations serve both steps.

    Examples
    --------
    >>> from fastrates.control import Inventory
    >>> float(learn(Inventory(10, 1, 0.5, 4, 0.95), [1, 5, 2, 3, 4, 0]).action(0))
    4.0
    """
    table = rows("samples", samples, _width(problem))
    half = count("the number of samples", len(table), at_least=2 if split else 1) // 2
    first = Sample(table[:half] if split else table)
    return _fit(problem, first, Sample(table[half:]) if split else first, _cells(cells))


def regret(
    problem: Model, policy: AnyPolicy, noise: Any, start: ArrayLike = 0.0, cells: int | None = None
) -> float:
    r"""Return the regret :math:`V^*(x) - V^\pi(x)` of Definition 1, with no simulation.

    It is the gap :math:`V^* - Q^*(\cdot, \pi)` integrated over the occupancy measure
    (Proposition 2.1). No term is negative, so a tiny regret keeps its relative accuracy.

    Parameters
    ----------
    problem, noise
        As in `solve`; `noise` is the true law.
    policy
        A `Policy`, or your own function from a state, or from an array of states, to the action.
        With several inventory items, each order may depend on that item's stock only.
    start
        The first state.
    cells
        Cells an axis for the occupancy measure. They serve :math:`Q^*` too in a `Problem`, and in a
        `ServiceAllocation` if they exceed its usual 1024, 96 or 32.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import Inventory
    >>> problem, demand = Inventory(10, 1, 0.5, 4, 0.95), stats.gamma(2)
    >>> round(regret(problem, lambda stock: max(3 - stock, 0), demand), 3)
    0.499
    """
    law = as_joint(noise, _width(problem))
    visits = list(_visits(problem, policy, law, start, cells))
    # A reader's functions and arrays can change between calls, so their solutions are not kept.
    fit = _remembered if isinstance(law, Mixture) and not isinstance(problem, Problem) else _fit
    optimum = fit(problem, law, law, _cells(cells) if cells and cells > problem._fine else None)
    total = 0.0
    for best, (_, _, x, a, mass) in zip(optimum.items or [optimum], visits, strict=True):
        total += mass @ np.maximum(_peaks(best, x.tobytes()) - best._q(x, a), 0)
    return float(total / (1 - problem.discount))


def evaluate(
    problem: Model, policy: AnyPolicy, noise: Any, start: ArrayLike = 0.0, cells: int | None = None
) -> float:
    r"""Return the value :math:`V^\pi(x)` of (2.2), by summing mean rewards; see `regret`.

    Examples
    --------
    >>> from fastrates.control import Inventory
    >>> round(evaluate(Inventory(10, 1, 0.5, 4, 0.95), lambda stock: 0, [1, 3]), 6)
    -160.0
    """
    visits = _visits(problem, policy, as_joint(noise, _width(problem)), start, cells)
    total = sum(mass @ part._reward(law, x, a) for part, law, x, a, mass in visits)
    return float(total / (1 - problem.discount))


@dataclass(frozen=True, eq=False)
class Occupancy:
    """A probability measure on finitely many states.

    Attributes
    ----------
    states, actions, mass : ndarray
        The states, of which the first is the start; the policy's action in each; their masses.
    """

    states: Array
    actions: Array
    mass: Array


def occupancy(
    problem: Model, policy: AnyPolicy, noise: Any, start: ArrayLike = 0.0, cells: int | None = None
) -> Occupancy:
    r"""Return the discounted occupancy measure :math:`\nu^\pi` of Definition 2; see `regret`.

    Examples
    --------
    >>> from fastrates.control import Inventory
    >>> visits = occupancy(Inventory(10, 1, 0.5, 4, 0.95), lambda stock: 3 - stock, [1])
    >>> round(float(visits.mass @ visits.states), 6)
    1.9
    """
    law = as_joint(noise, _width(problem))
    (_, _, x, a, mass), *others = _visits(problem, policy, law, start, cells)
    if others:
        raise ValueError("occupancy takes one inventory item at a time")
    return Occupancy(plain(x), plain(a), mass)


def _width(problem: Model) -> int | None:
    if not isinstance(problem, Model):
        raise TypeError("problem must be an Inventory, a ServiceAllocation or a Problem")
    return problem._noise_width


def _cells(cells: int | None) -> int | None:
    return None if cells is None else count("cells", cells, at_most=MAX_NODES - 1)


def _fit(problem: Model, first: Joint, second: Joint, cells: int | None) -> Policy:
    pairs = zip(problem._split(first), problem._split(second), strict=True)
    items = [part._solve(one, other, cells) for (part, one), (_, other) in pairs]
    if len(items) == 1:
        return items[0]

    def q(states: Array, actions: Array) -> Array:
        return np.sum([p._q(states[:, [i]], actions[:, [i]]) for i, p in enumerate(items)], axis=0)

    def greedy(states: Array) -> Array:
        return np.hstack([p._greedy(states[:, [i]]) for i, p in enumerate(items)])

    size, error = max(p.cells for p in items), sum(p.bellman_error for p in items)
    nodes = np.empty((0, len(items)))
    return Policy(problem, size, error, nodes, np.empty(0), q, greedy, tuple(items))


_remembered = lru_cache(maxsize=8)(_fit)


@lru_cache(maxsize=8)
def _peaks(optimum: Policy, packed: bytes) -> Array:
    """V* at these states. An experiment asks for the same ones in every run."""
    states = np.frombuffer(packed).reshape(-1, optimum.nodes.shape[1])
    return optimum._q(states, optimum._greedy(states))


def _visits(
    problem: Model, policy: AnyPolicy, law: Joint, start: ArrayLike, cells: int | None
) -> Iterator[tuple[Any, ...]]:
    """Yield each independent part, its law, and its states, actions and masses."""
    first = problem._one_state("start", start)
    if isinstance(policy, Policy) and policy.problem._states.shape != problem._states.shape:
        raise ValueError("policy is for a problem whose states have another number of coordinates")
    parts = problem._split(law)
    if len(parts) == 1:
        policies: Any = [policy]
    elif isinstance(policy, Policy) and len(policy.items) == len(parts):
        policies = policy.items
    else:
        policies = _separate(problem, _rule(problem, policy), first)
    starts = np.split(first, len(parts), axis=1)
    for (part, noise), own, origin in zip(parts, policies, starts, strict=True):
        jumps = not isinstance(own, Policy)
        yield part, noise, *part._visits(noise, _rule(part, own), origin, _cells(cells), jumps)


def _rule(problem: Model, policy: AnyPolicy) -> Rule:
    """Make a policy map rows of states to rows of feasible actions."""
    function = policy.action if isinstance(policy, Policy) else policy
    if not callable(function):
        raise TypeError("policy must be a Policy, or a function from state to action")
    width = problem._actions.shape[1]

    def one_by_one(states: Array) -> Array:
        actions = finite("the policy's action", [function(x) for x in plain(states.copy())])
        if actions.size != len(states) * width:
            raise ValueError(f"policy must return {width} numbers a state, got {actions[0].size}")
        return actions.reshape(-1, width)

    def at_once(states: Array) -> Array:
        return rows("the policy's action", function(plain(states.copy())), width)

    def attempt(way: Rule, states: Array) -> Array | None:
        try:
            actions = way(states)
        except (TypeError, ValueError, IndexError):
            return None
        return actions if len(actions) == len(states) else None

    def rule(states: Array) -> Array:
        actions = at_once(states) if isinstance(policy, Policy) else attempt(at_once, states)
        if actions is not None and not isinstance(policy, Policy):
            # A function written for one state may accept an array and mean something else by it.
            some = np.linspace(0, len(states) - 1, 8).astype(int)
            single = attempt(one_by_one, states[some])
            if single is not None and not np.allclose(single, actions[some], rtol=1e-6, atol=0):
                actions = None
        chosen = one_by_one(states) if actions is None else actions
        return problem._feasible("the policy's action", plain(chosen))

    return rule


def _separate(problem: Model, rule: Rule, start: Array) -> list[Callable[[Array], Array]]:
    """Split a rule for several items into one for each, if the items ignore each other."""

    def alone(item: int) -> Callable[[Array], Array]:
        def order(stock: Array) -> Array:
            states = start.repeat(np.size(stock), axis=0)
            states[:, item] = stock
            return rule(states)[:, item]

        return order

    rules = [alone(item) for item in range(start.shape[1])]
    probes = problem._states[1] * np.random.default_rng(0).random((256, len(rules))) ** 3
    apart = np.column_stack([own(stock) for own, stock in zip(rules, probes.T, strict=True)])
    if not np.allclose(rule(probes), apart, rtol=1e-9, atol=0):
        raise ValueError("policy orders one item by the stock of another; use a Problem for that")
    return rules
