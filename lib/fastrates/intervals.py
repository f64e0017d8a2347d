"""The interval for a mean over runs, which both experiments and plots show."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from fastrates.inputs import count, finite

QUANTILES = (0.025, 0.975)


def mean_interval(values: ArrayLike) -> tuple[Any, Any, Any]:
    """Return the mean over runs (axis 0), and the ends of its 95% Student interval.

    Examples
    --------
    >>> from fastrates.experiment import mean_interval
    >>> [round(float(x), 2) for x in mean_interval([1, 2, 3, 4])]
    [2.5, 0.45, 4.55]
    """
    table = np.atleast_1d(finite("values", values))
    runs = count("the number of runs in values", len(table), at_least=2)
    mean = table.mean(axis=0)
    margin = stdtrit(runs - 1, QUANTILES[1]) * table.std(axis=0, ddof=1) / np.sqrt(runs)
    return mean, mean - margin, mean + margin
