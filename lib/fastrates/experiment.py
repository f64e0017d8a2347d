"""Seeded replications, and rates fitted to them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit
from tqdm import tqdm

from fastrates.inputs import Array, column, count, finite, in_order, labels_of, number, same_rows
from fastrates.intervals import QUANTILES
from fastrates.intervals import mean_interval as mean_interval
from fastrates.page import progress_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Seed = int | np.random.SeedSequence | np.random.Generator | None
Workers = int | Callable[..., Iterable[Any]]

MAX_RUNS = 10**6
# With two runs, a nominal 95% interval can cover as little as half the time.
FEWEST_RUNS = 3
RESAMPLES = 1000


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
    >>> from fastrates.experiment import replicate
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
    bar = tqdm(results, total=runs, unit="run", delay=2, leave=False, file=progress_stream())
    first, *others = bar
    if labels_of(first):
        others = [same_rows(first_result=first, result=later)[1] for later in others]
        others = [in_order("result", later, labels_of(first), "first_result") for later in others]
    return finite("the results of task", [first, *others])


def _run(task: Callable[..., ArrayLike], entropy: list[int], index: int) -> ArrayLike:
    return task(np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(index,))))


@dataclass(frozen=True, eq=False)
class RateFit:
    """The power law that `fit_rate` found.

    Attributes
    ----------
    slope : float
        Fitted exponent.
    interval : tuple of float
        Its 95% interval, or ``(-inf, inf)`` if the data cannot back one. It measures noise, not
        the distance from the asymptotic exponent.
    sizes, values : ndarray
        The points that were fitted, after averaging over runs.
    band : ndarray
        Lower and upper ends of the 95% interval of each point. Where there is none, both are
        the point itself.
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
        legend = f"slope {self.slope:.2f}"
        if np.isfinite(self.interval).any():
            legend += f" [{low:.2f}, {high:.2f}]"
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
    independent: bool = False,
    rng: Seed = 0,
) -> RateFit:
    """Fit ``value = C * size**slope * log(size)**log_power`` by least squares on log axes.

    Parameters
    ----------
    sizes
        Horizons :math:`T` or sample sizes :math:`n`.
    values
        Shape ``(runs, len(sizes))``, or ``(len(sizes),)`` for one curve. A pandas object that is
        labelled with the sizes, or like `sizes`, is matched to them by label.
    log_power
        A known power of the logarithm, to divide out before fitting.
    statistic
        How to summarise the runs; it is called with ``axis=0``.
    independent
        Whether each size was measured on data of its own, so that the scatter of one curve about
        the line gives an interval. This is not so for a cumulative regret or a running mean.
    rng
        Seed of the resampling.

    Notes
    -----
    The interval comes from resampling whole runs, so it needs at least three. Resampling
    understates the noise when a few runs carry most of the variance, so Student's factor for that
    number of runs widens it. No method can allow for outcomes too rare to have been seen: if the
    runs may have infinite variance, fit their median.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrates import fit_rate
    >>> n = np.array([10, 100, 1000])
    >>> round(fit_rate(n, np.log(n) / n, log_power=1).slope, 6)
    -1.0
    """
    points, log_power = column("sizes", sizes), number("log_power", log_power)
    smallest = 1 if log_power else 0
    if len(np.unique(points)) < 2 or points.min() <= smallest:
        raise ValueError(f"sizes must be above {smallest}, with at least two different ones")
    table = finite("values", _by_size(sizes, points, values))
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

    if len(table) < FEWEST_RUNS:
        band, spare, margin = np.array([centre, centre]), len(points) - 2, np.inf
        if independent and spare:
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
        # A mean feels each run in proportion to its deviation. A quantile feels all runs alike.
        is_mean = np.allclose(table.mean(axis=0) / centre, 1)
        pulls = table / centre - 1 if is_mean else np.zeros_like(table)
        widen = _widening(pulls @ weights)
        low, high = slope + widen * (low - slope), slope + widen * (high - slope)
        band = centre * (np.maximum(band, 0) / centre) ** _widening(pulls)
    return RateFit(slope, (float(low), float(high)), points.copy(), centre, band, log_power)


def _widening(pulls: Array) -> Any:
    """Student's quantile over the normal one, for the number of runs that carry the variance."""
    runs, squares = len(pulls), pulls**2
    with np.errstate(invalid="ignore"):
        carrying = np.fmin(squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0), runs - 1)
    return stdtrit(carrying, QUANTILES[1]) / ndtri(QUANTILES[1]) / np.sqrt(1 - 1 / runs)


def _by_size(sizes: Any, points: Array, values: Any) -> Any:
    """Put a pandas object in the order of the sizes, which its labels may spell, as in "n=64"."""
    if labels_of(values) is None:
        return values
    if values.ndim == 2 and values.shape[1] == 1:
        values = values.iloc[:, 0]
    index = None if labels_of(sizes) is None else tuple(sizes.index)
    if (labels := labels_of(values) or ()) == index:
        return values
    numbers = [re.findall(r"\d+\.?\d*(?:e[+-]?\d+)?", str(label)) for label in labels]
    spelled = [float(found[0]) if len(found) == 1 else np.nan for found in numbers]
    if np.isin(points, spelled).mean() > 1 / 2 and spelled != list(range(len(spelled))):
        return in_order(
            "values", values.set_axis(spelled, axis=values.ndim - 1), points.tolist(), "sizes"
        )
    return in_order("values", values, index, "sizes")


def _log_factor(sizes: Array, power: float) -> Array:
    return power * np.log(np.log(sizes)) if power else np.zeros_like(sizes)
