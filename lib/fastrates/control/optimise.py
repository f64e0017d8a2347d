"""Maximise a function of the action in many states at once.

SciPy's optimisers take one problem at a time, or need a smooth function in a bracket. Here each
call of the objective serves every state, and the objective may have kinks, jumps and -inf.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastrates.control.grid import chunked
from fastrates.inputs import Array

#: From states and actions, one pair a row, to their worth.
Objective = Callable[[Array, Array], Array]
#: From actions and a direction for each, to the number of such steps that stay feasible.
Room = Callable[[Array, Array], Array]

# A search that has found nothing looks this much nearer next time.
SHRINK = 16
# Steps below this share of the first one are lost to round-off.
FINEST = 1e-13
# A search for a kink gains a binary digit a sweep or so, and a float has 53.
MAX_SWEEPS = 100
# A simplex in three dimensions has shrunk to a point by then, or is stuck.
SIMPLEX_STEPS = 150


def pick(objective: Objective, states: Array, options: Array) -> tuple[Array, Array, Array]:
    """The best of each state's row of options, its worth, and the worth of them all."""
    _, count, width = options.shape

    def block(some: Array, their: Array) -> Array:
        return objective(some.repeat(count, axis=0), their.reshape(-1, width)).reshape(-1, count)

    table = chunked(block, count, states, options)
    return options[np.arange(len(states)), table.argmax(axis=1)], table.max(axis=1), table


def climb(
    objective: Objective,
    states: Array,
    actions: Array,
    directions: Array,
    room: Room,
    flat: float,
    finest: float = FINEST,
    sweeps: int = MAX_SWEEPS,
) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Improve each action by line searches along `directions`, in steps of at most about one.

    A state is settled once its objective is a parabola, or level, to the relative error `flat`.
    Return the actions, their values, and which states have settled.
    """
    actions, values = actions.copy(), objective(states, actions)
    reach, settled = np.ones(len(states)), np.zeros(len(states), bool)
    for _ in range(sweeps):
        if not len(rows := np.flatnonzero(~settled & (reach > finest))):
            break
        x, a, value = states[rows], actions[rows], values[rows]
        moved, doubt = np.zeros((2, len(rows)))
        for direction in directions:
            way = reach[rows, None] * direction
            step, gain, unknown = _search(objective, x, a, value, way, room)
            a, value = a + step[:, None] * way, value + gain
            moved, doubt = np.maximum(moved, np.abs(step)), np.maximum(doubt, unknown)
        if len(directions) > 1:
            # A move along one direction shifts the top along the others.
            doubt = np.maximum(doubt, value - values[rows])
        actions[rows], values[rows] = a, value
        settled[rows] = doubt <= flat * np.abs(value)
        reach[rows] = np.minimum(reach[rows] * np.maximum(2 * moved, 1 / SHRINK), 1)
    return actions, values, settled


def _search(
    objective: Objective, x: Array, a: Array, value: Array, way: Array, room: Room
) -> Array:
    """Try a point on either side of `a`, then the top of the parabola through the three.

    Return the best step, its gain, and how much more there may be to gain.
    """
    back, ahead = np.minimum(room(a, -way), 1), np.minimum(room(a, way), 1)
    result = np.zeros((3, len(x)))
    if not (free := back + ahead > FINEST).any():
        return result
    x, a, value, way, back, ahead = (z[free] for z in (x, a, value, way, back, ahead))
    near = np.where(4 * back > ahead, -back, ahead / 2)
    far = np.where(4 * ahead > back, ahead, -back / 2)
    sides = np.concatenate([a + near[:, None] * way, a + far[:, None] * way])
    gains = objective(np.concatenate([x, x]), sides).reshape(2, -1) - value
    walls = np.isinf(gains)
    slopes = np.where(walls, 0, gains) / [near, far]
    bend = (slopes[0] - slopes[1]) / (near - far)
    top = (near / 2 - slopes[0] / np.where(bend < 0, 2 * bend, -np.inf)).clip(-back, ahead)
    curved = (bend < 0) & (top > -back) & (top < ahead) & ~walls.any(axis=0)
    top = np.where(walls[0], near / 3, np.where(walls[1], far / 3, top))
    at_top = objective(x, a + top[:, None] * way) - value
    surprise = np.abs(at_top - top * (slopes[0] + bend * (top - near)))
    options = np.array([np.zeros(len(x)), *gains, at_top])
    best = options.argmax(axis=0)
    rise, swing = options.max(axis=0), np.abs(np.where(np.isinf(options), 0, options)).max(axis=0)
    # Against a bound, a straight fall leaves nothing to gain, however steep it is.
    pinned = (near * far > 0) & ~walls.any(axis=0)
    unknown = np.select(
        [walls.all(axis=0), curved, pinned],
        [np.inf, surprise, np.maximum(np.abs(slopes[0] - slopes[1]), rise)],
        swing,
    )
    result[:, free] = np.choose(best, [0, near, far, top]), rise, unknown
    return result


def crawl(objective: Objective, states: Array, corners: Array, flat: float) -> tuple[Array, Array]:
    """Nelder and Mead's search, which can follow a ridge or a wall that slants across the axes.

    `corners` holds a simplex for each state. Return the best corners, and their values.
    """
    corners, rows = corners.copy(), np.arange(len(states))
    values = pick(objective, states, corners)[2]
    for _ in range(SIMPLEX_STEPS):
        order = np.argsort(-values[rows], axis=1)
        corners[rows] = np.take_along_axis(corners[rows], order[..., None], axis=1)
        values[rows] = np.take_along_axis(values[rows], order, axis=1)
        rows = rows[values[rows, 0] - values[rows, -1] > flat * np.abs(values[rows, 0])]
        if not len(rows):
            break
        best, second_worst, worst = values[rows][:, [0, -2, -1]].T
        centre = corners[rows, :-1].mean(axis=1)
        away = centre - corners[rows, -1]
        mirrored = objective(states[rows], centre + away)
        stretch = np.select([mirrored > best, mirrored > worst], [2, 0.5], -0.5)
        other = objective(states[rows], centre + stretch[:, None] * away)
        prefer = (other > mirrored) & ((mirrored > best) | (mirrored <= second_worst))
        corners[rows, -1] = centre + np.where(prefer, stretch, 1)[:, None] * away
        values[rows, -1] = np.where(prefer, other, mirrored)
        if (failed := values[rows, -1] <= worst).any():
            stuck = rows[failed]
            corners[stuck, -1] = (centre - away)[failed]
            corners[stuck] = (corners[stuck] + corners[stuck, :1]) / 2
            values[stuck] = pick(objective, states[stuck], corners[stuck])[2]
    return corners[np.arange(len(states)), values.argmax(axis=1)], values.max(axis=1)
