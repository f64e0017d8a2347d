"""A quadrature rule for several independent continuous variables.

A product of rules can afford only a few values on each axis, too few to find a quantile of one
variable. A rank-1 lattice gives every point its own value on every axis. The price is that
it is only nearly independent: the mean of a product of three skewed variables can be off by a
tenth.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastrates.control.grid import corners, lattice
from fastrates.inputs import Array, count
from fastrates.laws import Joint, Marginal, Mixture, Sample
from fastrates.laws.atoms import MAX_ATOMS
from fastrates.laws.atoms import ROUND_OFF as TAIL

CANDIDATES = 1000
WAVES = np.arange(1, 7)


def equal_weights(nodes: Array, weights: Array) -> Array:
    """Turn two Gauss points a slice into two equally likely ones, with their mean and variance."""
    nodes, weights = nodes.reshape(2, -1), weights.reshape(2, -1)
    mean = np.average(nodes, axis=0, weights=weights)
    deviation = np.sqrt(np.average((nodes - mean) ** 2, axis=0, weights=weights))
    # A heavy tail's variance would push a point out of the support, or into the other tail.
    room = np.abs([mean - nodes.min(), mean - nodes.max(), mean - np.median(mean)]).min(axis=0)
    radius = np.minimum(deviation, room)
    return np.sort(np.concatenate([mean - radius, mean + radius]))


def interleave(axes: Sequence[Array]) -> Array:
    """Pair sorted values, one array an axis, by the lattice that looks most independent."""
    ranks = np.arange(size := len(axes[0]))
    waves = np.cos(np.pi * np.outer(ranks + 0.5, WAVES) / size) / WAVES

    def features(values: Array) -> Array:
        return np.column_stack([waves, (values - values.mean()) / values.std()])

    generator = np.random.default_rng(0)
    strides = generator.choice(ranks[np.gcd(ranks, size) == 1], (CANDIDATES, 1))
    orders = (strides * ranks + generator.integers(size, size=(CANDIDATES, 1))) % size
    columns, placed = [axes[0]], features(axes[0])
    for values in axes[1:]:
        own = features(values)
        order = orders[((placed.T @ own[orders]) ** 2).sum(axis=(1, 2)).argmin()]
        columns.append(values[order])
        placed = np.hstack([placed, own[order]])
    return np.column_stack(columns)


def _gauss_points(part: Marginal, size: int) -> tuple[Array, Array]:
    """A quadrature rule: few atoms as they are, else two Gauss points a slice of equal mass."""
    atoms = np.diff(part.heights, prepend=0)
    if part.discrete and (likely := atoms > TAIL).sum() <= 4 * size:
        return part.knots[likely], atoms[likely] / atoms[likely].sum()
    slices = 2 * size if part.discrete else size // 2
    tails = 0.5 ** np.arange(1, 41)
    cuts = [np.linspace(0, 1, slices + 1), tails, 1 - tails, part.heights.clip(0, 1)]
    edges = np.unique(np.concatenate(cuts))
    roots, weights = np.polynomial.legendre.leggauss(3)
    levels = (edges[:-1, None] + np.outer(np.diff(edges), roots + 1) / 2).ravel()
    mass = np.outer(np.diff(edges), weights).ravel() * slices / 2
    values, group = part.quantile(levels), np.minimum(levels * slices, slices - 1).astype(int)
    mean = np.bincount(group, mass * values)
    second, third = (np.bincount(group, mass * (values - mean[group]) ** k) for k in (2, 3))
    lean = third / np.maximum(2 * second, 1e-300)
    radius = np.sqrt(second + lean**2)
    upper = (1 - lean / np.maximum(radius, 1e-300)) / 2
    nodes = np.concatenate([mean + lean - radius, mean + lean + radius])
    return nodes.clip(*part.knots[[0, -1]]), np.concatenate([1 - upper, upper]) / slices


@lru_cache(maxsize=8)
def _product_rule(parts: tuple[Marginal, ...], each: int) -> tuple[Array, Array]:
    """Points and masses for independent coordinates. Continuous ones share one lattice."""
    smooth = [axis for axis, part in enumerate(parts) if not part.discrete]
    shared = smooth if len(smooth) > 1 else []
    alone = [axis for axis in range(len(parts)) if axis not in shared]
    rules = [_gauss_points(parts[axis], each) for axis in alone]
    if shared:
        size = min(max(each ** len(shared), 16), 1024) // 2 * 2
        points = interleave([equal_weights(*_gauss_points(parts[axis], size)) for axis in shared])
        rules.append((points, np.full(size, 1 / size)))
    count("the number of noise points", math.prod(len(m) for _, m in rules), at_most=MAX_ATOMS)
    picks = np.indices([len(mass) for _, mass in rules]).reshape(len(rules), -1)
    nodes = np.column_stack([points[pick] for (points, _), pick in zip(rules, picks, strict=True)])
    return nodes[:, np.argsort(alone + shared)], lattice([m for _, m in rules]).prod(axis=1)


def noise_points(law: Joint, size: int) -> tuple[Array, Array]:
    """About `size` points, one a row, and their masses."""
    if isinstance(law, Sample):
        if len(law.marginals) == 1:
            return noise_points(Mixture(law.marginals), size)
        nodes, counts = np.unique(law.table, axis=0, return_counts=True)
        return nodes, counts / len(law.table)
    each = max(round(size ** (1 / len(law.marginals))), 2)
    rules = [_product_rule(tuple(parts), each) for parts in law.parts]
    masses = [weight * mass for weight, (_, mass) in zip(law.weights, rules, strict=True)]
    return np.concatenate([points for points, _ in rules]), np.concatenate(masses)


def noise_bins(law: Joint, steps: Array, cells: Any) -> Array:
    """Share each mass among the nearest nodes of the grid from 0 to ``cells * steps``."""
    if isinstance(law, Sample):
        shape, around = np.add(cells, 1), corners(law.table / steps, cells)
        counts = sum(np.bincount(node, share, shape.prod()) for node, share in around)
        return np.reshape(counts, shape) / len(law.table)

    def masses(axis: int, part: Marginal) -> Array:
        mass = part.bins(steps[axis], cells[axis])
        return np.concatenate([mass, np.zeros(cells[axis] + 1 - len(mass))])

    return law.tabulate(masses)
