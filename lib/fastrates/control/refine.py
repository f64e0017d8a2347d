"""Choose the next grid and quadrature rule, from where the error of the last ones came from."""

import math

import numpy as np

from fastrates.control.bellman import Primitives
from fastrates.control.collocation import Estimate
from fastrates.control.grid import Grid, representatives, round_off
from fastrates.control.quadrature import MAX_CLOUD, Quadrature, cloud_of
from fastrates.control.residuals import Probe, refined_rule
from fastrates.inputs import Array

# A source of error is reduced if it uses more than this share of what is allowed.
GRID_SHARE, RULE_SHARE, CLOUD_SHARE = 0.4, 0.25, 0.2
# The cells that are halved in a round bear this share of the grid's error. One that alone has
# SEVERE times what is allowed is cut in four; with linear interpolation, once is enough.
# A grid that is not small grows at most GROWTH times.
BULK, SEVERE, GROWTH, SMALL_GRID = 0.9, 30, 2.5, 400
# A rule's error is reduced at most this many times in a round, as the integrands will change.
STRIDE = 30
# On a line a rule of this size, for one noise or for several, costs little. So it aims POLISH times
# lower than it must, since the error in an action is the square root of that in its value.
CHEAP_RULE, POLISH = (192, 512), 100
# The search for all reachable states gives up beyond this many cases a step, steps, or nodes.
MAX_CASES, MAX_STEPS, MAX_REACHED = 2**20, 128, 25_000
# So many next states are searched for atoms.
LANDINGS = 2**15


def refinement(estimate: Estimate, weights: Array) -> tuple[Grid, list[Quadrature]]:
    """The grid and rules that bring the errors of `estimate`, times `weights`, to a sum near 1."""
    solution, residuals = estimate.solution, estimate.solution.residuals
    mass = residuals.chain.visits(weights @ estimate.step.nodes)
    probes = [[(probe, mass)] for probe in solution.probes]
    probes[-1].append((estimate.probe, weights))
    arrivals = weights @ estimate.step.places + mass @ residuals.chain.places
    places = solution.grid.places(estimate.states)
    blame = arrivals * residuals.tables
    blame += np.bincount(places, weights * estimate.surprise, len(arrivals))
    # While the grid is far off, the integrands are not yet the ones that will matter.
    slack = max(1, blame.sum() / STRIDE) / len(probes)
    rules = [_next_rule(each, slack) for each in probes]
    return _next_grid(estimate, blame, np.append(weights, mass)), rules


def cheap_size(probe: Probe) -> int:
    """The size up to which the probe's rule costs little."""
    noises = probe.bellman.rule.points.shape[1]
    return CHEAP_RULE[noises > 1] if len(probe.grid.axes) == 1 else 0


def _next_rule(probes: list[tuple[Probe, Array]], slack: float) -> Quadrature:
    rule, cheap = probes[0][0].bellman.rule, cheap_size(probes[0][0])
    of_rule, of_cloud = np.sum([[p.of_rule, p.of_cloud] @ m for p, m in probes], axis=0) / slack
    if of_rule > RULE_SHARE / (POLISH / 2 if len(rule.points) < cheap else 1):
        goal = slack * max(RULE_SHARE / 2, of_cloud / 4, of_rule / STRIDE)
        rule = refined_rule(rule, probes, goal, goal / POLISH, cheap)
    if of_cloud > CLOUD_SHARE and len(rule.cloud.points) < MAX_CLOUD:
        size = len(rule.cloud.points) * (16 if of_cloud > 8 * CLOUD_SHARE else 4)
        rule = rule.on(cloud_of(rule.law, min(size, MAX_CLOUD)))
    return rule


def _next_grid(estimate: Estimate, blame: Array, mass: Array) -> Grid:
    """Cut the cells that bear most of the blame, which has a table of places for each axis."""
    grid = estimate.solution.grid
    errors = [
        np.moveaxis(table.reshape(grid.place_shape), axis, 0)[1::2].reshape(n - 1, -1).sum(axis=1)
        for axis, (table, n) in enumerate(zip(blame, grid.shape, strict=True))
    ]
    ranked = np.sort(np.concatenate(errors))[::-1]
    if (total := ranked.sum()) <= GRID_SHARE:
        return grid
    atoms = _atoms(estimate, mass) if grid.degree == 1 else [np.empty(0)] * len(errors)

    def cut(least: float, severe: float) -> Grid:
        extra = []
        for axis, error, points in zip(grid.axes, errors, atoms, strict=True):
            cells = np.flatnonzero(error >= least)
            quartered = cells[error[cells] >= severe]
            positions = np.concatenate([cells + 0.5, quartered + 0.25, quartered + 0.75])
            landed = points[np.isin(np.searchsorted(axis, points) - 1, cells)]
            extra.append(np.append(np.interp(positions, np.arange(len(axis)), axis), landed))
        return grid.joined(extra)

    last = np.searchsorted(ranked.cumsum(), min(BULK * total, total - GRID_SHARE / 2))
    finer = cut(ranked[last], SEVERE if grid.degree == 2 else 1)
    while finer.size > max(GROWTH * grid.size, SMALL_GRID) and last >= 0:
        finer, last = cut(ranked[last], np.inf), last * 3 // 4 if last else -1
    return finer


def _atoms(estimate: Estimate, mass: Array) -> list[Array]:
    """On each axis, the coordinates at which much of the mass that enters a cell lands."""
    solution, rule = estimate.solution, estimate.solution.rules[0]
    some = representatives(mass, max(LANDINGS // len(rule.points), 1))
    x = np.vstack([estimate.states, solution.grid.nodes])[some]
    a = np.vstack([estimate.actions, solution.actions])[some]
    _, landing = solution.problem.outcomes(x, a, rule.points, rule.weights)
    atoms = []
    for axis, column in zip(solution.grid.axes, landing.T, strict=True):
        points, which = np.unique(column, return_inverse=True)
        each = np.bincount(which, np.tile(rule.weights, len(some))) * ~np.isin(points, axis)
        cell = np.searchsorted(axis, points)
        atoms.append(points[each > np.bincount(cell, each)[cell] / 4])
    return atoms


def reachable(problem: Primitives, rule: Quadrature, states: Array) -> list[Array] | None:
    """On each axis, the coordinates of all the states that can follow these, if they are few."""
    seen = fresh = states
    # Round-off builds up along a path.
    unit = MAX_STEPS * round_off(problem.states)
    for _ in range(MAX_STEPS if rule.cloud.exact and problem.actions.listed else 0):
        options = problem.actions.rivals(fresh)
        if len(fresh) * options.shape[1] * len(rule.points) > MAX_CASES:
            break
        pairs = fresh.repeat(options.shape[1], axis=0), options.reshape(-1, options.shape[2])
        both = np.vstack([seen, problem.outcomes(*pairs, rule.points, rule.weights)[1]])
        ranks = [np.unique(column, return_inverse=True)[1] for column in np.rint(both / unit).T]
        if math.prod(shape := [int(rank.max()) + 1 for rank in ranks]) > MAX_REACHED:
            break
        first = np.unique(np.ravel_multi_index(ranks, shape), return_index=True)[1]
        seen, fresh = both[first], both[first[first >= len(seen)]]
        if not len(fresh):
            return [np.unique(column) for column in seen.T]
    return None
