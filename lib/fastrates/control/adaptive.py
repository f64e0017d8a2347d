"""Refine the grid and the quadrature until the values that were asked for are accurate.

Quadratic splines need few nodes where the value is smooth, but ring where it jumps. Linear
interpolation is monotone, and exact when all the states that can be reached are nodes. One kind is
refined first, and the other joins the race if that is slow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastrates.control.bellman import ACTION_LOSS, Bellman, Primitives
from fastrates.control.collocation import Collocation, Estimate
from fastrates.control.grid import (
    ROUND_OFF,
    Grid,
    check_size,
    even_axes,
    representatives,
    shown,
    spread,
)
from fastrates.control.model import (
    ROUGHER,
    TOLERANCE,
    AccuracyError,
    Answer,
    Solution,
    Tolerance,
    Visits,
)
from fastrates.control.optimise import pick
from fastrates.control.quadrature import Quadrature, cloud_of
from fastrates.control.refine import POLISH, RULE_SHARE, cheap_size, reachable, refinement
from fastrates.control.residuals import Chain, Probe, refined_rule
from fastrates.inputs import Array
from fastrates.laws import Joint

# The budget of one question: evaluations of the dynamics and reward (about a minute), and nodes.
MAX_WORK, MAX_NODES = 3 * 10**8, 100_000
# The fixed cost of a round, in such evaluations.
ROUND_WORK = 10**6
# `solve` spends at most this share of the budget on the centre of the box, before any question.
HEAD_START = 0.02
# An error is only estimated, so the estimate must be within this share of the tolerance.
SAFETY = 0.5

# Policy iteration is taken this near its fixed point, as a share of the tolerance.
PRECISION = 0.02
# By number of coordinates, the cells an axis of the first grid.
FIRST_CELLS = {1: 32, 2: 8, 3: 6}
# Likewise the least size of the first rule, and the most atoms that are used as they are.
FIRST_RULE = {1: (12, 384), 2: (6, 48), 3: (6, 24)}
# A round stalls if a finer grid leaves more than PROGRESS of the error. After STALLS of them the
# other spline joins in, and one that is HANDICAP times behind does that much less work.
PROGRESS, STALLS, HANDICAP = 0.7, 2, 4
# The cloud that looks for rare events. If outcomes less likely than REMOTE make up more than this
# share of the mean absolute reward, the mean is infinite for all that a computer can tell.
SCREEN, REMOTE, REMOTE_SHARE = 2**15, 1e-15, 0.1
# A close look is taken at so many nodes, and acted on if it moves a value by this share.
CLOSE_LOOKS, NOTICEABLE = 3, TOLERANCE / 8


class Refinable(Solution):
    """A `Collocation` that answers a question from a finer one if it must."""

    def __init__(self, found: Collocation, previous: Collocation | None = None) -> None:
        self.found, self._previous = found, previous
        self.nodes, self.values, self.cells = (
            found.grid.nodes,
            found.values,
            max(found.grid.shape) - 1,
        )
        self.bellman_error = float(found.unsolved.max() / (1 - found.problem.discount))
        self.final = found.fixed and all(rule.exact for rule in found.rules)

    def q(self, states: Array, actions: Array) -> Array:
        return self.found.q(states, actions)

    def greedy(self, states: Array) -> Array:
        return self.found.greedy(states)

    def error(self, states: Array) -> Array:
        found = self.found
        judged = replace(found, fixed=False, start=found) if found.fixed else found
        return Estimate(judged, states, None).errors

    def answer(self, states: Array, actions: Array | None, tolerance: Tolerance) -> Answer:
        if self.final or not len(states):
            return super().answer(states, actions, tolerance)
        estimate, excess, _, previous = _race(
            self.found, _Question(states, actions, tolerance, MAX_WORK)
        )
        if excess.max() > 1:
            raise AccuracyError(_complaint(estimate, int(excess.argmax())))
        solution = (
            self if estimate.solution is self.found else Refinable(estimate.solution, previous)
        )
        return Answer(solution, estimate.actions, estimate.values)

    def rougher(self, states: Array, actions: Array) -> tuple[Solution, float]:
        if not self._previous:
            return self, 1
        own, other = (
            Estimate(each, states, actions).errors for each in (self.found, self._previous)
        )
        return Refinable(self._previous), float(np.quantile(other / (own + ROUND_OFF**2), 0.25))

    def finer(self, states: Array, actions: Array, enough: float) -> Solution:
        estimate = Estimate(self.found, states, actions)
        scale = np.maximum(np.abs(estimate.values), estimate.sizes) + np.finfo(float).tiny
        relative = max(np.quantile(estimate.errors / scale, 0.75) / 2 / SAFETY, 10 * ACTION_LOSS)
        return self.answer(states, actions, Tolerance(relative, 1, enough)).solution

    def visits(self, start: Array) -> Visits:
        """The occupancy of the greedy policy, on the nodes."""
        found, first = self.found, self.greedy(start)
        arrivals = Chain(found.bellmans[0], found.grid, start, first).nodes.toarray()[0]
        mass = (1 - found.problem.discount) * np.append(1, found.chain.visits(arrivals))
        return Visits(np.vstack([start, self.nodes]), np.vstack([first, found.actions]), mass)


def solve_on_grid(
    problem: Primitives,
    laws: list[Joint],
    cells: int | None,
    tolerance: float,
    start: Array | None = None,
) -> Any:
    """A first solution, on `cells` even cells an axis or on a grid that follows the questions.

    With a `start`, no work is spent on other states.
    """
    width = problem.states.shape[1]
    check_size(cells or 1, width)
    first = min(cells or MAX_NODES, FIRST_CELLS[width])
    grid = Grid(even_axes(problem.states, first), 1 if cells else 2)
    rules = [Quadrature.of(law, *FIRST_RULE[width]) for law in laws]
    everywhere, precision = spread(problem.states, 16), PRECISION * tolerance
    solution = Collocation(problem, grid, rules, everywhere, bool(cells), precision)
    changes: Any = {
        "rules": [_screened(solution, _polished(solution, p, tolerance)) for p in solution.probes]
    }
    focus = problem.states.mean(axis=0, keepdims=True) if start is None else start
    if cells:
        changes |= {"grid": Grid(even_axes(problem.states, cells), 1), "precision": 2 * ACTION_LOSS}
    elif axes := reachable(problem, rules[0], focus):
        changes |= {"grid": grid.linear.joined(axes)}
    if changes != {"rules": rules}:
        solution = replace(solution, start=solution, **changes)
    solution = _finished(solution, tolerance)
    if start is not None:
        return Refinable(solution)
    if cells:
        return Refinable(solution).answer(everywhere, None, Tolerance(tolerance)).solution
    question = _Question(focus, None, Tolerance(tolerance), HEAD_START * MAX_WORK)
    *_, last = _ladder(solution, question)
    return Refinable(last.estimate.solution, last.previous)


def _finished(solution: Collocation, tolerance: float) -> Collocation:
    """The solution, found again if its actions have outrun the scan or a cheap rule."""
    solution = _thorough(solution)
    rules = [_polished(solution, probe, tolerance) for probe in solution.probes]
    return solution if rules == solution.rules else replace(solution, start=solution, rules=rules)


def _polished(solution: Collocation, probe: Probe, tolerance: float) -> Quadrature:
    """The probe's rule; on a line, made as accurate as it can be while it costs little."""
    rule, cheap = probe.bellman.rule, cheap_size(probe)
    size = solution.mass @ solution.sizes / solution.mass.sum() + ROUND_OFF**2
    mass = solution.mass / (len(solution.focus) * size * SAFETY * tolerance)
    if len(rule.points) >= cheap or mass @ probe.of_rule <= 2 * RULE_SHARE / POLISH:
        return rule
    return refined_rule(rule, [(probe, mass)], np.inf, RULE_SHARE / POLISH, cheap)


def _screened(solution: Collocation, rule: Quadrature) -> Quadrature:
    """The rule, on a much larger cloud if that shows something new at a few nodes."""
    if rule.cloud.exact or solution.problem.steps:
        return rule
    problem, small, large = solution.problem, rule.cloud, cloud_of(rule.law, SCREEN)
    some = representatives(np.ones(solution.grid.size), CLOSE_LOOKS)
    x, a = solution.grid.nodes[some], solution.actions[some]
    rewards, landing = problem.outcomes(x, a, large.points, large.weights)
    if np.isinf(rewards).any():
        return rule
    shares = np.abs(rewards) * large.weights
    if (shares @ (large.weights < REMOTE) > REMOTE_SHARE * shares.sum(axis=1)).any():
        raise ValueError("reward must have a finite mean, but its tail under noise is too heavy")
    closer = rewards + problem.discount * solution.future(landing).reshape(rewards.shape)
    table = Bellman(problem, rule).returns(solution.future, x, a, small.points, small.weights)
    change = np.abs(closer @ large.weights - table @ small.weights) - 4 * small.error(table)
    return rule.on(large) if _noticeable(solution, some, change) else rule


def _thorough(solution: Collocation) -> Collocation:
    """The solution, found again with a closer scan of the actions if that gains at a few nodes."""
    problem = solution.problem
    if (actions := problem.actions.thorough()) is problem.actions:
        return solution
    some = np.append(
        solution.grid.nearest(solution.focus[:1]), representatives(solution.mass, CLOSE_LOOKS)
    )
    x, closer = solution.grid.nodes[some], replace(problem, actions=actions)
    bellman, probe = solution.bellmans[0], solution.probes[0]
    worth = pick(partial(bellman.q, solution.future), x, actions.rivals(x))[1]
    # A rule's own steps make small peaks, which are not worth finding.
    known = solution.values + solution.unsolved + 4 * probe.of_rule
    return (
        replace(solution, problem=closer, start=solution)
        if _noticeable(solution, some, worth - known[some])
        else solution
    )


def _noticeable(solution: Collocation, some: Any, change: Array) -> bool:
    least = NOTICEABLE * (1 - solution.problem.discount) * solution.sizes[some]
    return bool((change > least + solution.round_off).any())


class _Question(NamedTuple):
    states: Array
    actions: Array | None
    tolerance: Tolerance
    budget: float


class _Rung(NamedTuple):
    """An estimate; each error over what is allowed; the work it took; a rougher solution."""

    estimate: Estimate
    excess: Array
    work: float
    previous: Collocation | None


@dataclass
class _Lane:
    """One kind of spline in the race: its refinements, latest excess, work so far, and nodes."""

    rungs: Iterator[_Rung]
    excess: float = np.inf
    work: float = 0.0
    size: int = 0


def _race(solution: Collocation, question: _Question) -> _Rung:
    """Refine until a solution is accurate or the budget is spent, and return the best."""
    best = next(rungs := _ladder(solution, question))
    lanes, waiting, stalls, spent = (
        [_Lane(rungs, best.excess.max(), size=solution.grid.size)],
        not solution.fixed,
        0,
        0.0,
    )
    while best.excess.max() > 1 and spent < question.budget:
        if waiting and (stalls >= STALLS or not lanes):
            other = _other_spline(best.estimate.solution, question.states)
            lanes, waiting = [_Lane(_ladder(other, question)), *lanes], False
        if not lanes:
            break
        least = min(lane.excess for lane in lanes)
        lane = min(
            lanes, key=lambda lane: lane.work * (1 if lane.excess < HANDICAP * least else HANDICAP)
        )
        if (rung := next(lane.rungs, None)) is None:
            lanes.remove(lane)
            continue
        grew = rung.estimate.solution.grid.size > lane.size
        stalls += grew and rung.excess.max() > PROGRESS * lane.excess
        lane.size = rung.estimate.solution.grid.size
        lane.excess, lane.work, spent = rung.excess.max(), lane.work + rung.work, spent + rung.work
        best = rung if lane.excess < best.excess.max() else best
    return best


def _ladder(solution: Collocation, question: _Question) -> Iterator[_Rung]:
    """Ever finer solutions, until one is accurate, or the next would be too large or the same."""
    states, actions, tolerance, budget = question
    history: list[tuple[float, Collocation]] = []
    while True:
        estimate = Estimate(solution, states, actions)
        allowed = SAFETY * tolerance.allowed(estimate.values, estimate.sizes)
        allowed = np.maximum(allowed, solution.round_off or ROUND_OFF**2)
        excess = estimate.errors / allowed
        if (
            excess.max() <= 1
            and history
            and (closer := _finished(solution, tolerance.relative)) is not solution
        ):
            solution = closer
            continue
        rougher = [each for worst, each in history if worst >= ROUGHER * excess.max()]
        yield _Rung(estimate, excess, solution.cost + ROUND_WORK, rougher[-1] if rougher else None)
        if not (failing := excess > 1).any():
            return
        grid, rules = refinement(estimate, failing / allowed / failing.sum())
        if (
            grid.degree == 1
            and not history
            and (axes := reachable(solution.problem, rules[0], states))
        ):
            grid = grid if solution.fixed else solution.grid.joined(axes)
        precision = min(solution.precision, PRECISION * tolerance.relative)
        if history and grid.size == solution.grid.size and rules == solution.rules:
            precision /= 10
        growth = (
            grid.size * len(rules[0].points) / solution.grid.size / len(solution.rules[0].points)
        )
        budget -= growth * solution.cost + ROUND_WORK
        if (
            budget < 0
            or precision < ACTION_LOSS / 10
            or (grid.size > MAX_NODES and not solution.fixed)
        ):
            return
        changes: Any = {"grid": grid, "rules": rules, "precision": precision}
        history = [*history[-1:], (excess.max(), solution)]
        solution = replace(solution, start=solution, focus=states[failing], **changes)


def _other_spline(solution: Collocation, states: Array) -> Collocation:
    grid = Grid(
        even_axes(solution.problem.states, FIRST_CELLS[states.shape[1]]), 3 - solution.grid.degree
    )
    return replace(solution, grid=grid, focus=states, start=solution)


def _complaint(estimate: Estimate, worst: int) -> str:
    noise = estimate.probe.of_rule[worst] + estimate.probe.of_cloud[worst]
    if noise > (1 - estimate.solution.problem.discount) * estimate.errors[worst] / 2:
        advice = "quadrature: write the mean of a rare or heavy-tailed term into the reward"
    else:
        advice = "grid: shrink the box of states, or fix a grid with cells= and read Policy.error"
    return (
        f"the value {estimate.values[worst]:.6g} at state {shown(estimate.states[worst])} has an "
        f"estimated error of {estimate.errors[worst]:.2g}, and the budget is spent ({MAX_WORK:,} "
        f"evaluations, {MAX_NODES:,} nodes). Allow more with tolerance=, or mend the {advice}"
    )
