"""Measure what a policy earns, what it loses, and where it goes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.control.actions import Strategy
from fastrates.control.grid import inside, plain, representatives
from fastrates.control.model import (
    ROUGHER,
    TOLERANCE,
    Labels,
    Model,
    Solution,
    Tolerance,
    Visits,
    by_label,
)
from fastrates.control.policy import Policy
from fastrates.control.solve import check_cells, check_tolerance, read_noise
from fastrates.inputs import Array, finite, rows
from fastrates.laws import Joint

AnyPolicy = Policy | Callable[[Any], Any]

# A regret is allowed this many times the relative error of a value: 5% by default. An error of
# this share of what is allowed in the value, 0.05% of it by default, is negligible in any regret.
REGRET_TOLERANCE, NEGLIGIBLE = 10, 0.1
# Q* is checked at this many of the pairs that a policy visits.
TYPICAL = 32
# Two ways of calling a reader's function agree if they differ by no more than single precision.
SAME_ACTION = 1e-6


def regret(
    problem: Model,
    policy: AnyPolicy,
    noise: Any,
    start: ArrayLike = 0.0,
    cells: int | None = None,
    *,
    tolerance: float = TOLERANCE,
    optimum: Policy | None = None,
) -> float:
    r"""Return the regret :math:`V^*(x) - V^\pi(x)` of Definition 1, with no simulation.

    It is the gap :math:`V^* - Q^*(\cdot, \pi)` integrated over the occupancy measure
    (Proposition 2.1). No term is negative, so a tiny regret is not lost to cancellation. By default
    the result is within 5%, or within 0.05% of :math:`V^*(x)`; otherwise `AccuracyError` is raised.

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
        Fixed cells an axis for the occupancy measure. They serve :math:`Q^*` too in a `Problem`,
        and in a `ServiceAllocation` if they exceed its usual 1024, 96 or 32.
    tolerance
        That of a value, as in `solve`. Both limits above are proportional to it.
    optimum
        The result of ``solve(problem, noise)``, to save solving again in each of many calls.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates import control
    >>> shop, demand = control.Inventory(10, 1, 0.5, 4, 0.95), stats.gamma(2)
    >>> round(control.regret(shop, lambda stock: max(3 - stock, 0), demand), 3)
    0.499
    """
    cells, relative = check_cells(cells), check_tolerance(tolerance)
    parts = list(_parts(problem, policy, noise, start))
    if optimum is None:
        judges = [Policy(part, part.optimum(law, cells), relative) for part, law, _, _ in parts]
    elif isinstance(optimum, Policy) and optimum.problem is problem:
        judges = list(optimum.items or [optimum])
    else:
        raise ValueError("optimum must be the result of solve for this problem and noise")
    pairs = zip(judges, parts, strict=True)
    return sum(_regret(judge, *part, cells, relative) for judge, part in pairs)


def _regret(
    optimum: Policy,
    problem: Model,
    law: Joint,
    strategy: Strategy,
    start: Array,
    cells: int | None,
    relative: float,
) -> float:
    """Sum the gaps, then see whether a finer Q* would change them where the policy goes."""
    tolerance = Tolerance(relative, share=1)
    best, _, (value,) = optimum.solution.answer(start, None, tolerance)
    # Half of the allowed error goes to Q*. The sum is cheaper, and is held to less than its half.
    half = Tolerance(
        REGRET_TOLERANCE * relative / 2, absolute=NEGLIGIBLE * relative * abs(value) / 10
    )
    while True:
        optimum.solution = best
        total, visits = problem.total(law, strategy, start, cells, half, partial(_advantage, best))
        if best.final:
            return abs(total)
        x, a, weights = _typical(best, visits)
        pairs = x, a
        if not cells:
            pairs = np.vstack([start, x, x]), np.vstack([best.greedy(np.vstack([start, x])), a])
        if (better := best.answer(*pairs, tolerance).solution) is not best:
            best = better
            continue
        if cells:
            return abs(total)
        within = max(REGRET_TOLERANCE * abs(total), NEGLIGIBLE * abs(value)) * relative / 2
        change = partial(_change, best, x, a, weights / (1 - problem.discount))
        rough, times = best.rougher(*pairs)
        # The root is caution: the regret's error need not fall as fast as that of the values.
        if times >= ROUGHER and change(rough) <= within * np.sqrt(times / ROUGHER):
            return abs(total)
        if change(best := best.finer(*pairs, within)) <= within:
            return abs(total)


def _typical(optimum: Solution, visits: Visits) -> tuple[Array, Array, Array]:
    """A few pairs, drawn by their mass and their gap, with weights that undo the latter."""
    gaps = -_advantage(optimum, visits.states, visits.actions)
    emphasis = gaps + (visits.mass @ gaps or 1)
    some = representatives(visits.mass * emphasis, TYPICAL)
    weights = visits.mass @ emphasis / emphasis[some] / TYPICAL
    return visits.states[some], visits.actions[some], weights


def _change(one: Solution, x: Array, a: Array, weights: Array, other: Solution) -> float:
    return abs(float(weights @ (_advantage(one, x, a) - _advantage(other, x, a))))


def _advantage(optimum: Solution, states: Array, actions: Array) -> Array:
    return np.minimum(optimum.q(states, actions) - _peaks(optimum, states.tobytes()), 0)


@lru_cache(maxsize=8)
def _peaks(optimum: Solution, packed: bytes) -> Array:
    """V* at these states. An experiment asks for the same ones in every run."""
    states = np.frombuffer(packed).reshape(-1, optimum.nodes.shape[1])
    return optimum.q(states, optimum.greedy(states))


def evaluate(
    problem: Model,
    policy: AnyPolicy,
    noise: Any,
    start: ArrayLike = 0.0,
    cells: int | None = None,
    *,
    tolerance: float = TOLERANCE,
) -> float:
    r"""Return the value :math:`V^\pi(x)` of (2.2), within the `tolerance` of `solve`; see `regret`.

    Examples
    --------
    >>> from fastrates import control
    >>> shop = control.Inventory(10, 1, 0.5, 4, 0.95)
    >>> round(control.evaluate(shop, lambda stock: 0, [1, 3]), 6)
    -160.0
    """
    cells, allowed = check_cells(cells), Tolerance(check_tolerance(tolerance))
    parts = _parts(problem, policy, noise, start)
    return sum(part.total(law, strategy, x, cells, allowed)[0] for part, law, strategy, x in parts)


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

    Each state's mass is shared among the nodes around it, which keeps the mean but widens the law.

    Examples
    --------
    >>> from fastrates import control
    >>> shop = control.Inventory(10, 1, 0.5, 4, 0.95)
    >>> visits = control.occupancy(shop, lambda stock: 3 - stock, [1])
    >>> round(float(visits.mass @ visits.states), 6)
    1.9
    """
    (part, law, strategy, first), *others = _parts(problem, policy, noise, start)
    if others:
        raise ValueError("occupancy takes one inventory item at a time")
    states, actions, mass = part.visits(law, strategy, first, check_cells(cells))
    return Occupancy(plain(states), plain(actions), mass)


def _parts(
    problem: Model, policy: AnyPolicy, noise: Any, start: ArrayLike
) -> Iterator[tuple[Model, Joint, Strategy, Array]]:
    """Yield each independent part of a problem, with its law, strategy and start."""
    law, labels = read_noise(problem, noise, policy.labels if isinstance(policy, Policy) else None)
    first, parts = problem.one_state("start", start, labels), problem.parts(law)
    if isinstance(policy, Policy):
        if policy.problem.states.shape != problem.states.shape:
            raise ValueError("policy is for states with another number of coordinates")
        if policy.labels and policy.labels != labels:
            raise ValueError(f"policy has the items {policy.labels}, but the problem has {labels}")
    policies: Any = [policy]
    if len(parts) > 1:
        items = policy.items if isinstance(policy, Policy) else ()
        policies = items or _separate(problem, _strategy(problem, policy, first, labels), first)
    starts = np.split(first, len(parts), axis=1)
    for (part, own), chosen, x in zip(parts, policies, starts, strict=True):
        yield part, own, _strategy(part, chosen, x, labels if len(parts) == 1 else None), x


def _strategy(problem: Model, policy: AnyPolicy, start: Array, labels: Labels) -> Strategy:
    """Make a policy map rows of states to rows of feasible actions."""
    if isinstance(policy, Policy):
        # The policy is made accurate from the start, and is then the same in every call.
        if not policy.solution.final:
            policy.action(plain(start))
        choose = partial(_greedy, policy.solution, policy.problem.states)
    elif callable(policy):

        def ordered(states: Any) -> Any:
            return by_label("the policy's action", policy(states), labels)

        choose = partial(_called, ordered, problem.actions.bounds.shape[1])
    else:
        raise TypeError("policy must be a Policy, or a function from state to action")
    return lambda states: problem.actions.feasible("the policy's action", plain(choose(states)))


def _greedy(solution: Solution, box: Array, states: Array) -> Array:
    return solution.greedy(inside("state", plain(states), box))


def _called(function: Callable[[Any], Any], width: int, states: Array) -> Array:
    """Call a reader's function on all the states at once if it allows that, or else on each."""

    def one_by_one(some: Array) -> Array:
        actions = finite("the policy's action", [function(x) for x in plain(some.copy())])
        if actions.size != len(some) * width:
            raise ValueError(f"policy must return {width} numbers a state, got {actions[0].size}")
        return actions.reshape(-1, width)

    def at_once(some: Array) -> Array:
        return rows("the policy's action", function(plain(some.copy())), width)

    def attempt(way: Strategy, some: Array) -> Array | None:
        try:
            actions = way(some)
        except (TypeError, ValueError, IndexError):
            return None
        return actions if len(actions) == len(some) else None

    if (actions := attempt(at_once, states)) is not None:
        # A function written for one state may accept an array and mean something else by it.
        some = np.linspace(0, len(states) - 1, min(len(states), 8)).astype(int)
        single = attempt(one_by_one, states[some])
        if single is None or np.allclose(single, actions[some], rtol=SAME_ACTION, atol=0):
            return actions
    return one_by_one(states)


def _separate(problem: Model, strategy: Strategy, start: Array) -> list[Callable[[Array], Array]]:
    """Split a strategy for several items into one for each, if the items ignore each other."""

    def alone(item: int) -> Callable[[Array], Array]:
        def order(stock: Array) -> Array:
            states = start.repeat(np.size(stock), axis=0)
            states[:, item] = stock
            return strategy(states)[:, item]

        return order

    rules = [alone(item) for item in range(start.shape[1])]
    probes = problem.states[1] * np.random.default_rng(0).random((256, len(rules))) ** 3
    apart = np.column_stack([own(stock) for own, stock in zip(rules, probes.T, strict=True)])
    if not np.allclose(strategy(probes), apart, rtol=SAME_ACTION, atol=0):
        raise ValueError("policy orders one item by the stock of another; use a Problem for that")
    return rules
