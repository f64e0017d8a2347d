"""Seeded replications, and rates fitted to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit
from tqdm import tqdm

from fastrates.inputs import Array, column, count, finite, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Seed = int | np.random.SeedSequence | np.random.Generator | None
Workers = int | Callable[..., Iterable[Any]]

MAX_RUNS = 10**6
FEW_RUNS = 30
RESAMPLES = 1000
QUANTILES = (0.025, 0.975)


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a non-negative integer or a Generator, got {rng!r}"
        ) from None


def replicate(
    task: Callable[[np.random.Generator], ArrayLike],
    runs: int,
    *,
    rng: Seed = 0,
    workers: Workers = 1,
) -> Array:
    """Repeat a random task with independent generators, and stack the results.

    Work that lasts over two seconds shows a progress bar; ``TQDM_DISABLE=1`` turns it off.

    Parameters
    ----------
    task
        Takes a generator and returns a number or an array.
    runs
        Number of repetitions, at most a million.
    rng
        Seed. Run ``i`` depends on it and on ``i`` alone, not on `runs` or `workers`.
    workers
        Number of processes (-1 for one a core), or a map such as ``executor.map``.

    Examples
    --------
    >>> few, many = (replicate(lambda rng: rng.random(2), runs) for runs in (3, 5))
    >>> many.shape, bool((few == many[:3]).all())
    ((5, 2), True)
    """
    runs = count("runs", runs, at_most=MAX_RUNS)
    run = partial(_run, task, generator(rng).integers(2**63, size=2).tolist())
    if callable(workers):
        results = workers(run, range(runs))
    elif hasattr(workers, "map"):
        raise TypeError("workers must be a number or a map: pass executor.map, not the executor")
    elif (processes := count("workers", workers, at_least=-1, at_most=1024)) == 0:
        raise ValueError("workers must be positive, or -1 for one a core, got 0")
    elif processes == 1:
        results = map(run, range(runs))
    else:
        # Unlike multiprocessing, joblib can send the lambdas that a notebook defines.
        from joblib import Parallel, delayed

        results = Parallel(processes, return_as="generator")(map(delayed(run), range(runs)))
    finished = list(tqdm(results, total=runs, unit="run", delay=2, leave=False))
    return finite("the results of task", finished)


def _run(task: Callable[..., ArrayLike], entropy: list[int], index: int) -> ArrayLike:
    return task(np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(index,))))


def mean_interval(values: ArrayLike) -> tuple[Any, Any, Any]:
    """Return the mean over runs (axis 0), and the ends of its 95% Student interval.

    Examples
    --------
    >>> [round(float(x), 2) for x in mean_interval([1, 2, 3, 4])]
    [2.5, 0.45, 4.55]
    """
    table = np.atleast_1d(finite("values", values))
    runs = count("the number of runs in values", len(table), at_least=2)
    mean = table.mean(axis=0)
    margin = stdtrit(runs - 1, QUANTILES[1]) * table.std(axis=0, ddof=1) / np.sqrt(runs)
    return mean, mean - margin, mean + margin


@dataclass(frozen=True, eq=False)
class RateFit:
    """The power law that `fit_rate` found.

    Attributes
    ----------
    slope : float
        Fitted exponent.
    interval : tuple of float
        Its 95% interval. It measures noise, not the distance from the asymptotic exponent.
    sizes, values : ndarray
        The points that were fitted, after averaging over runs.
    band : ndarray
        Lower and upper ends of the 95% interval of each point.
    log_power : float
        Power of the logarithm that was divided out.
    """

    slope: float
    interval: tuple[float, float]
    sizes: Array = field(repr=False)
    values: Array = field(repr=False)
    band: Array = field(repr=False)
    log_power: float = 0.0

    def plot(
        self, theory: float | None = None, *, ax: Axes | None = None, label: str | None = None
    ) -> Axes:
        """Draw the points on log axes, and a dashed line of slope `theory` through their centre."""
        from fastrates import plots

        if ax is None:
            _, ax = plots.subplots()
            ax.set(xlabel="size", ylabel="value")
        low, high = self.interval
        legend = f"slope {self.slope:.2f} [{low:.2f}, {high:.2f}]"
        (line,) = ax.loglog(
            self.sizes, self.values, "o-", label=f"{label}: {legend}" if label else legend
        )
        ax.fill_between(self.sizes, *self.band, color=line.get_color(), **plots.BAND)
        if theory is not None:
            exponent = number("theory", theory)
            shape = exponent * np.log(self.sizes) + _log_factor(self.sizes, self.log_power)
            level = np.mean(np.log(self.values) - shape)
            ax.plot(self.sizes, np.exp(shape + level), label=f"theory {theory:.2f}", **plots.THEORY)
        ax.legend()
        return ax


def fit_rate(
    sizes: ArrayLike,
    values: ArrayLike,
    *,
    log_power: float = 0,
    statistic: Callable[..., Any] = np.mean,
    rng: Seed = 0,
) -> RateFit:
    """Fit ``value = C * size**slope * log(size)**log_power`` by least squares on log axes.

    Parameters
    ----------
    sizes
        Horizons :math:`T` or sample sizes :math:`n`.
    values
        Shape ``(runs, len(sizes))``, and the interval comes from resampling whole runs; or shape
        ``(len(sizes),)``, and it comes from the scatter about the line (infinite for two points).
        Resampling understates the noise of fewer than 30 runs, so Student's factor widens it.
    log_power
        A known power of the logarithm, to divide out before fitting.
    statistic
        How to summarise the runs; it is called with ``axis=0``.
    rng
        Seed of the resampling.

    Examples
    --------
    >>> n = np.array([10, 100, 1000])
    >>> round(fit_rate(n, np.log(n) / n, log_power=1).slope, 6)
    -1.0
    """
    points, log_power = column("sizes", sizes), number("log_power", log_power)
    smallest = 1 if log_power else 0
    if len(np.unique(points)) < 2 or points.min() <= smallest:
        raise ValueError(f"sizes must be above {smallest}, with at least two different ones")
    table = finite("values", values)
    if table.shape in [points.shape, (len(points), 1)]:
        table = table.reshape(1, -1)
    if table.ndim != 2 or table.shape[1] != len(points) or not len(table):
        raise ValueError(
            f"values must have shape ({len(points)},) or (runs, {len(points)}), got {table.shape}"
        )
    if not callable(statistic):
        raise TypeError(f"statistic must be a function such as np.median, got {statistic!r}")
    centre = finite("the result of statistic", statistic(table, axis=0)).copy()
    if centre.shape != points.shape:
        raise ValueError(f"statistic must give one number a size, got shape {centre.shape}")
    if centre.min() <= 0:
        raise ValueError(
            f"values must be positive on average, got {centre.min()} at {points[centre.argmin()]:g}"
        )
    offsets = np.log(points) - np.log(points).mean()
    weights = offsets / (offsets @ offsets)
    factor = _log_factor(points, log_power)
    heights = np.log(centre) - factor
    slope = float(heights @ weights)

    if len(table) == 1:
        band, spare, margin = np.array([centre, centre]), len(points) - 2, np.inf
        if spare:
            scatter = np.sum((heights - heights.mean() - slope * offsets) ** 2) / spare
            margin = stdtrit(spare, QUANTILES[1]) * np.sqrt(scatter * (weights @ weights))
        low, high = slope - margin, slope + margin
    else:
        source, runs = generator(rng), len(table)
        picks = (source.integers(runs, size=runs) for _ in range(RESAMPLES))
        resampled = np.array([statistic(table.take(pick, axis=0), axis=0) for pick in picks])
        band = np.quantile(resampled, QUANTILES, axis=0)
        # A resample with no positive value at some size has no slope, and counts against both ends.
        usable = resampled.min(axis=1) > 0
        slopes = (np.log(np.where(usable[:, None], resampled, 1)) - factor) @ weights
        low = np.quantile(np.where(usable, slopes, -np.inf), QUANTILES[0], method="lower")
        high = np.quantile(np.where(usable, slopes, np.inf), QUANTILES[1], method="higher")
        if runs < FEW_RUNS:
            widen = stdtrit(runs - 1, QUANTILES[1]) / ndtri(QUANTILES[1]) / np.sqrt(1 - 1 / runs)
            low, high = slope + widen * (low - slope), slope + widen * (high - slope)
            band = centre * (np.maximum(band, 0) / centre) ** widen
    return RateFit(slope, (float(low), float(high)), points.copy(), centre, band, log_power)


def _log_factor(sizes: Array, power: float) -> Array:
    return power * np.log(np.log(sizes)) if power else np.zeros_like(sizes)
