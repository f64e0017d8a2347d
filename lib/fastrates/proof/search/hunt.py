"""Look for counterexamples, starting from a sample of the domain."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy as sp

from fastrates.proof.core.language import RELATIONS, Undecided, whole
from fastrates.proof.core.points import Point, enclosure
from fastrates.proof.search.floats import ROUND_OFF
from fastrates.proof.search.sample import CHAINS, Sample, distinct

_ROUNDS = 60
_TRIES = 12
# For each try in turn, its chance of being moved onto any one edge of the domain.
_EDGE_CHANCES = (0.2, 0, 0.4, 0)
_FIRST_STEP, _LEAST_STEP, _LARGEST_STEP = 0.3, 1e-14, 3
_TEN = sp.Integer(10)


class Hunt:
    """Exact points at which one goal may fail."""

    def __init__(self, sample: Sample, goal: sp.Expr) -> None:
        self.sample, self.goal = sample, goal
        self.costs = self._cost(sample.points)

    def violations(self) -> Iterator[Point]:
        """Yield the simplest points at which the goal plainly fails."""
        for row in distinct(self.sample.points[self.costs < -ROUND_OFF])[:4]:
            yield from self.sample.near(row)

    def near_misses(self) -> Iterator[Point]:
        """Yield points where the goal is tightest, and points that floats cannot judge."""
        sample = self.sample
        ties = distinct(sample.points[self.costs <= ROUND_OFF])
        for row in [*ties[:12], *ties[12::16]]:
            yield from sample.near(row, (17,))
        lowest = self._descend() if sample.unknowns else sample.points[:0]
        for row in lowest:
            yield from sample.near(row)
        for row in lowest[:1]:
            yield from self._polish(sample.rounded(row, 17))
        for row in [*ties[:3], *lowest[:1], sample.points[0]]:
            yield from self._moved(sample.rounded(row, 3), (-3, -6, -12, -40), relative=True)
        yield from self.far_out()

    def far_out(self) -> Iterator[Point]:
        """Yield the simplest point, with each coordinate in turn made huge."""
        centre = self.sample.rounded(self.sample.points[0], 3)
        return self._moved(centre, (3, 30, 9, 1000), relative=False)

    def _moved(self, centre: dict, exponents: tuple[int, ...], relative: bool) -> Iterator[Point]:
        """Move one coordinate by, or to, a power of ten."""
        for unknown, exponent, side in product(self.sample.unknowns, exponents, (1, -1)):
            if exponent > 0 or not whole(unknown):
                value = (centre[unknown] if relative else 0) + side * _TEN**exponent
                yield from self.sample.completed(centre | {unknown: value})

    def _cost(self, points: np.ndarray) -> np.ndarray:
        """Return the goal's margin, or infinity outside the domain."""
        margins = self.sample.margins((self.goal, *self.sample.known), points)
        usable = (margins[1:] >= 0).all(axis=0) & ~np.isnan(margins[0])
        return np.where(usable, margins[0], np.inf)

    def _descend(self) -> np.ndarray:
        """Push the margin down from the best starts and some others; return the best ends."""
        starts = np.argsort(self.costs, kind="stable")[np.r_[:16, 16:CHAINS:5]]
        points, costs = self.sample.points[starts], self.costs[starts]
        steps, rows = np.full(len(starts), _FIRST_STEP), np.arange(len(starts))
        for _ in range(_ROUNDS):
            sizes, trials = self._trials(points, steps)
            new = self._cost(np.concatenate(trials)).reshape(_TRIES, -1)
            best = new.argmin(axis=0)
            better = new[best, rows] < costs - ROUND_OFF / 1000
            points[better], costs[better] = trials[best, rows][better], new[best, rows][better]
            # A step that worked is kept, one that failed shrinks, and one that is spent restarts.
            steps = np.where(better, sizes[best, rows], steps / 3).clip(_LEAST_STEP, _LARGEST_STEP)
            steps[(steps == _LEAST_STEP) & (costs > -ROUND_OFF)] = _FIRST_STEP
            if costs.min() < -10 * ROUND_OFF:
                break
        return points[np.argsort(costs, kind="stable")[:3]]

    def _trials(self, points: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return step sizes near each point's own, and the points moved by them. One try jumps."""
        rng = self.sample.rng
        sizes = steps * 10 ** rng.uniform(-1.5, 1, (_TRIES, len(points)))
        moves = rng.normal(size=(_TRIES, *points.shape))
        moves *= rng.random(moves.shape) < 0.6
        with np.errstate(over="ignore"):
            trials = self.sample.tidy(
                points + sizes[..., None] * moves * np.where(points, points, 1)
            )
        trials[0] = self.sample.jump(points)
        chances = np.repeat(np.resize(_EDGE_CHANCES, _TRIES), len(points))
        trials = self.sample.onto_edges(np.concatenate(trials), chances).reshape(trials.shape)
        return sizes, trials

    def _polish(self, point: dict) -> Iterator[Point]:
        """Take Newton steps towards a smooth minimum, with many more digits than a float has."""
        if not isinstance(self.goal, RELATIONS):
            return
        gap, h = self.goal.args[0].xreplace(self.sample.solved), _TEN**-25
        for unknown in [u for u in self.sample.unknowns if not whole(u)] * 2:
            x = point[unknown]
            try:
                low, mid, high = (
                    enclosure(gap, 90, point | {unknown: x + k * h})[0] for k in (-1, 0, 1)
                )
            except Undecided:
                return
            if (bend := low + high - 2 * mid) > _TEN**-80:
                step = h * (high - low) / (2 * bend)
                point = point | {unknown: (x - step).limit_denominator(10**40)}
                yield from self.sample.completed(point)
