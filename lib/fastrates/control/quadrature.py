"""Means over the noise: a small rule for the solver's work, checked against a large cloud.

The cloud is many weighted points that reach far into the tails; for a sample, or a law with few
atoms, it is the law itself. The rule cuts the cloud into cells, and keeps of each cell just enough
points to match its means and covariances. So it is exact for quadratics, and never leaves the
support. Cells are cut further wherever rule and cloud disagree on the integrands that matter.
"""

import heapq
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

from fastrates.control.grid import lattice
from fastrates.inputs import Array
from fastrates.laws import Joint, Marginal, Sample

# The first size of a cloud, for one noise and for several; and the largest.
FIRST_CLOUD = (2**10, 2**12)
MAX_CLOUD = 2**20
# A law with no more atoms than this is its own cloud.
MAX_EXACT = 2**16
# Atoms less likely than this are left out, as even the largest cloud would leave them.
UNSEEN = 1e-30
# A cloud is this many smaller ones, whose disagreement estimates its error.
REPLICATES = 4
# Each noise is drawn as a normal score with this deviation, and weighted back. One noise then
# reaches probabilities of 1e-15 at the first size. With many, wide draws would be wasted.
WIDEST, WIDENING = 2.4, 3
# A rule grows at most this many times at once, lest it overshoot a budget that it could have met.
MAX_POINTS, GROWTH = 2**13, 5


class Cloud(NamedTuple):
    """Weighted points, one a row. `shares` has a row of weights for each replicate."""

    points: Array
    weights: Array
    shares: Array

    @property
    def exact(self) -> bool:
        """Whether the cloud is the law itself."""
        return len(self.shares) == 1

    def error(self, table: Array) -> Array:
        """The error in the cloud's mean of each row of integrands."""
        return np.std(table @ self.shares.T, axis=1)


def cloud_of(law: Joint, size: int) -> Cloud:
    """A cloud of about `size` points, or all of the law's atoms."""
    if isinstance(law, Sample):
        points, counts = np.unique(law.table, axis=0, return_counts=True)
        return Cloud(points, counts / counts.sum(), counts[None] / counts.sum())
    size = max(size >> (len(law.parts) - 1).bit_length(), FIRST_CLOUD[0] // 4)
    clouds = [_independent(tuple(parts), size) for parts in law.parts]
    shape = max(len(cloud.shares) for cloud in clouds)
    shares = np.hstack(
        [
            weight * np.broadcast_to(cloud.shares, (shape, len(cloud.points)))
            for weight, cloud in zip(law.weights, clouds, strict=True)
        ]
    )
    return Cloud(np.vstack([cloud.points for cloud in clouds]), shares.mean(axis=0), shares)


@lru_cache(maxsize=16)
def _independent(parts: Sequence[Marginal], size: int) -> Cloud:
    atoms = [
        (points[mass > UNSEEN], mass[mass > UNSEEN]) for points, mass in (p.atoms for p in parts)
    ]
    if 0 < math.prod(len(points) for points, _ in atoms) <= MAX_EXACT:
        points, masses = map(lattice, zip(*atoms, strict=True))
        weights = masses.prod(axis=1) / masses.prod(axis=1).sum()
        return Cloud(points, weights, weights[None])
    if len(parts) == 1:
        levels = (np.arange(size)[:, None] + 0.5) / size
        replicate = np.arange(size) % REPLICATES
    else:
        engine = qmc.Sobol(len(parts), rng=np.random.default_rng(0))
        levels = engine.random(size) + 0.5 / engine.maxn
        replicate = np.arange(size) * REPLICATES // size
    deviation = min(WIDEST, 1 + WIDENING / max(len(parts), 3) if len(parts) > 1 else WIDEST)
    scores = deviation * special.ndtri(levels)
    points = np.empty_like(scores)
    for part, score, column in zip(parts, scores.T, points.T, strict=True):
        column[score < 0] = part.quantile(special.ndtr(score[score < 0]))
        column[score >= 0] = part.upper_quantile(special.ndtr(-score[score >= 0]))
    density = np.exp((deviation**-2 - 1) / 2 * (scores**2).sum(axis=1))
    shares = density * (replicate == np.arange(REPLICATES)[:, None])
    shares /= shares.sum(axis=1, keepdims=True)
    return Cloud(points, shares.mean(axis=0), shares)


class Cell(NamedTuple):
    """Some of a cloud's points, by index; those that the rule keeps; and their weights."""

    members: Any
    kept: Any
    weights: Array


class Quadrature:
    """A rule with `points` and `weights`. Each of `cuts` is a cell, an axis and a threshold."""

    def __init__(self, law: Joint, cloud: Cloud, cells: list[Cell], cuts: list[Any]) -> None:
        self.law, self.cloud, self._cells, self._cuts = law, cloud, cells, cuts
        self._kept = np.concatenate([cell.kept for cell in cells])
        self.points = cloud.points[self._kept]
        self.weights = np.concatenate([cell.weights for cell in cells])
        self.exact = cloud.exact and len(self.points) == len(cloud.points)

    @classmethod
    def of(cls, law: Joint, size: int, whole: int) -> "Quadrature":
        """A rule of at least `size` points; or all the atoms, if there are at most `whole`."""
        cloud = cloud_of(law, FIRST_CLOUD[len(law.marginals) > 1])
        everything = np.arange(len(cloud.points))
        if cloud.exact and len(everything) <= whole:
            return cls(law, cloud, [Cell(everything, everything, cloud.weights)], [])
        cells: list[Cell] = [_cell(cloud, everything)]
        cuts: list[Any] = []
        while sum(len(cell.kept) for cell in cells) < min(size, len(everything)):
            masses = [c.weights.sum() if len(c.kept) < len(c.members) else -1 for c in cells]
            if max(masses) < 0:
                break
            _cut(cloud, cells, cuts, int(np.argmax(masses)), None)
        return cls(law, cloud, cells, cuts)

    def on(self, cloud: Cloud) -> "Quadrature":
        """The rule with the same cuts, on another cloud."""
        groups = [np.arange(len(cloud.points))]
        for index, axis, threshold in self._cuts:
            below = cloud.points[groups[index], axis] <= threshold
            groups.append(groups[index][~below])
            groups[index] = groups[index][below]
        return Quadrature(self.law, cloud, [_cell(cloud, group) for group in groups], self._cuts)

    def error(self, table: Array) -> Array:
        """The rule's error against the cloud, for integrands tabulated on it, one a row."""
        errors = np.array([_error(self.cloud, cell, table) for cell in self._cells])
        # Errors that cancel by luck at one action do not at the next.
        return np.maximum(np.abs(errors.sum(axis=0)), np.linalg.norm(errors, axis=0))

    def refined(
        self, table: Array, importance: Array, excused: Array, goal: float, hope: float, cheap: int
    ) -> "Quadrature":
        """Cut cells until the errors beyond `excused`, weighted by `importance`, sum to `goal`.

        While the rule has fewer than `cheap` points, it aims at the smaller sum `hope`.
        """
        cells, cuts = self._cells.copy(), self._cuts.copy()
        errors = np.array([_error(self.cloud, cell, table) for cell in cells])
        size = len(self.points)
        most = min(max(GROWTH * size, cheap), MAX_POINTS)
        while size < most:
            total = np.maximum(np.abs(errors.sum(axis=0)), np.linalg.norm(errors, axis=0))
            excess = np.maximum(total - excused, 0)
            if importance @ excess <= (goal if size >= cheap else hope):
                break
            weights = importance * np.divide(excess, total, out=excess, where=total > 0)
            blame = np.abs(errors) @ weights
            # Cutting many cells at a time keeps the work linear in their number.
            worst = heapq.nlargest(1 + len(cells) // 8, range(len(cells)), blame.__getitem__)
            worst = [i for i in worst if blame[i] > blame.max() / 4]
            worst = [i for i in worst if len(cells[i].kept) < len(cells[i].members)]
            if not worst:
                break
            for index in worst:
                leading = table[np.argmax(weights * np.abs(errors[index]))]
                _cut(self.cloud, cells, cuts, index, leading)
                errors[index] = _error(self.cloud, cells[index], table)
            fresh = [_error(self.cloud, cell, table) for cell in cells[len(errors) :]]
            errors, size = np.vstack([errors, fresh]), sum(len(cell.kept) for cell in cells)
        return Quadrature(self.law, self.cloud, cells, cuts) if cuts != self._cuts else self


def _error(cloud: Cloud, cell: Cell, table: Array) -> Array:
    return table[:, cell.kept] @ cell.weights - table[:, cell.members] @ cloud.weights[cell.members]


def _cell(cloud: Cloud, members: Any) -> Cell:
    """Keep few points with the same first two moments, by non-negative least squares."""
    points, weights = cloud.points[members], cloud.weights[members]
    first, second = np.triu_indices(points.shape[1] + 1)
    if len(members) <= len(first):
        return Cell(members, members, weights)
    chances = weights / weights.sum()
    if not (varied := points - points[chances.argmax()]).any():
        return Cell(members, members[:1], weights.sum(keepdims=True))
    varied -= chances @ varied
    varied /= np.sqrt(chances @ varied**2) + np.finfo(float).tiny
    terms = np.vstack([np.ones(len(members)), varied.T])
    moments = terms[first] * terms[second]
    # Scaled so, the columns of likely points are the first to be taken.
    scale = np.sqrt(chances / chances.max() / (moments**2).sum(axis=0))
    found = scale * optimize.nnls(moments * scale, moments @ chances, maxiter=100 * len(first))[0]
    return Cell(members, members[found > 0], found[found > 0] * weights.sum() / found.sum())


def _cut(cloud: Cloud, cells: list[Cell], cuts: list[Any], index: int, integrand: Any) -> None:
    """Halve a cell across the axis that best explains the integrand, or else the likeliest one."""
    members = cells[index].members
    points, weights = cloud.points[members], cloud.weights[members]

    def merit(axis: int) -> float:
        if np.ptp(points[:, axis]) == 0:
            return -1
        if integrand is None:
            return float(np.ptp(np.searchsorted(np.sort(cloud.points[:, axis]), points[:, axis])))
        quarter = np.argsort(np.argsort(points[:, axis])) * 4 // len(members)
        centred = weights * (integrand[members] - np.average(integrand[members], weights=weights))
        masses = np.bincount(quarter, weights) + np.finfo(float).tiny
        return float((np.bincount(quarter, centred) ** 2 / masses).sum())

    axis = max(range(points.shape[1]), key=merit) if points.shape[1] > 1 else 0
    values = points[:, axis]
    threshold = min(np.median(values), values[values < values.max()].max(initial=values.min()))
    cuts.append((index, axis, threshold))
    cells[index] = _cell(cloud, members[values <= threshold])
    cells.append(_cell(cloud, members[values > threshold]))
