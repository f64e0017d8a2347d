"""A quadrature rule for several independent continuous variables.

A product of rules can afford only a few values on each axis, too few to find a quantile of one
variable. A rank-1 lattice gives every point its own value on every axis. The price is that
it is only nearly independent: the mean of a product of three skewed variables can be off by a
tenth.
"""

from collections.abc import Sequence

import numpy as np

from fastrates.inputs import Array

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
