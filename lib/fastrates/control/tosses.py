"""Simulate the greedy learner on any problem whose only noise is a coin."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastrates.experiment import MAX_RUNS, Seed, generator
from fastrates.inputs import Array, column, count, finite, number


def simulated_regret(
    action_value: Callable[[Array, Array, Array], ArrayLike],
    actions: ArrayLike,
    theta: float,
    n: int,
    runs: int = 20_000,
    rng: Seed = 0,
) -> float:
    r"""Return the mean gap :math:`V^* - Q^*` of acting on the mean of `n` tosses, by brute force.

    It shares no formula with `hard_regret`, so each checks the other.

    Parameters
    ----------
    action_value
        :math:`Q(x, a)` for a coin of a given mean. It gets a column of states, which cover
        :math:`[0, 1]` evenly, the row of `actions`, and a column of means.
    actions
        The actions to choose from.
    theta
        The true mean of the coin, whose faces are :math:`\pm 1`.
    n, runs, rng
        Tosses in a run, the number of runs, and their seed.

    Examples
    --------
    >>> from fastrates.control.tosses import simulated_regret
    >>> round(simulated_regret(lambda x, a, mean: a * mean, [-1, 1], 0.5, 1), 2)
    0.25
    """
    choices, theta = column("actions", actions), number("theta", theta, at_least=-1, at_most=1)
    n, runs = count("n", n), count("runs", runs, at_most=MAX_RUNS)
    states = (np.arange(runs)[:, None] + 0.5) / runs
    means = 2 * generator(rng).binomial(n, (1 + theta) / 2, (runs, 1)) / n - 1
    estimate, truth = (
        finite("the result of action_value", action_value(states, choices, mean))
        for mean in (means, np.full_like(means, theta))
    )
    return float(np.mean(truth.max(axis=1) - truth[np.arange(runs), estimate.argmax(axis=1)]))
