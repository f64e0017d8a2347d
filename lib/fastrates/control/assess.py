"""Advice from one history: what to do, how sure that is, and what more data would save."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from fastrates import plots
from fastrates.control.model import Model, by_label
from fastrates.control.policy import Policy
from fastrates.control.regret import regret
from fastrates.control.solve import checked, learn
from fastrates.experiment import RateFit, Seed, fit_rate, generator, replicate
from fastrates.inputs import Array, count, number, rows
from fastrates.laws import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TAIL = 0.025
FEWEST_SAMPLES = 30
FEWEST_BLOCKS = 4
# A block three times as long as the memory keeps five sixths of an autoregression's variance.
BLOCK_MEMORIES = 3
# A short history may make do with two, since chance alone often inflates its measured memory.
FEWEST_MEMORIES = 2
# A value seen this often is taken for the edge of the law, and not for the edge of the sample.
EDGE_TIES = 4
# A loss below this share of the value is the difference of two equal numbers.
ROUND_OFF = 1e-13
# The slope is measured to about 0.15, so a flatter one cannot be told from none.
FLATTEST_SLOPE = -0.25
CURVE_SHARES = np.array([1 / 9, 1 / 3, 1])


@dataclass(frozen=True, eq=False)
class Assessment:
    """What `assess` found.

    Attributes
    ----------
    policy : Policy
        The best policy for the whole history, with no sample split.
    interval : tuple
        Ends of the 95% interval for the best action at the start; arrays, with an interval for
        each coordinate, if the action has several.
    regret : float
        Estimated mean regret :math:`V^* - V^\\pi` at the start, of a policy learnt from this many
        samples. It is a discounted total: times :math:`1 - \\gamma`, it is a loss per period.
        It can be off severalfold if the noise takes only a few values.
    curve : RateFit or None
        Mean regret against the number of samples, or None if at some size no resample loses
        anything. Its slope and interval describe the law of this history.
    samples, block : int
        The length of the history, and of the runs of days that were resampled together.
    """

    policy: Policy = field(repr=False)
    interval: tuple[Any, Any]
    regret: float
    curve: RateFit | None
    samples: int
    block: int

    def samples_for(self, regret: float) -> int:
        """Estimate how many samples, in all, would bring the mean regret to `regret`.

        This follows the measured slope, but promises no fall faster than :math:`n^{-1}`.
        """
        if not self.regret:
            number("regret", regret, at_least=0)
            return self.samples
        share = number("regret", regret, above=0) / self.regret
        if self.curve is None or self.curve.slope > FLATTEST_SLOPE:
            raise ValueError("the regret barely falls yet, so this history cannot say how many")
        return math.ceil(self.samples * share ** (1 / max(self.curve.slope, -1)))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the learning curve, and where :math:`n^{-1}` and :math:`n^{-1/2}` would lead."""
        if ax is None:
            _, ax = plots.subplots()
        ax.set(xlabel="samples $n$", ylabel="mean regret")
        if self.curve is None:
            ax.text(0.5, 0.5, "Too little regret to measure.", ha="center", transform=ax.transAxes)
            return ax
        self.curve.plot(ax=ax, label="resampled")
        sizes = np.array([self.curve.sizes[0], 4 * self.samples])
        shares = sizes / self.samples
        ax.plot(sizes, self.regret / shares, label="$n^{-1}$", **plots.THEORY)
        ax.plot(sizes, self.regret / np.sqrt(shares), "k:", label="$n^{-1/2}$")
        ax.legend()
        return ax


def assess(
    problem: Model,
    samples: ArrayLike,
    start: ArrayLike = 0.0,
    rng: Seed = 0,
    *,
    runs: int = 100,
    cells: int | None = None,
) -> Assessment:
    """Learn from a whole history, and say how far to trust the result.

    The history is resampled in blocks of consecutive rows, which keeps the dependence between
    nearby days. Each resample's policy is scored on the history itself. The law is taken to be
    the same in future, and the best action is that for independent draws from it.

    Parameters
    ----------
    problem
        As in `solve`.
    samples
        At least 30 observations of the noise, one a row, in the order of time.
    start
        The state for the interval and the regret.
    rng
        Seed of the resampling.
    runs
        Resamples at each size, at least 40. Each run solves the problem four times, which takes
        milliseconds for an `Inventory` and can take seconds for the other models.
    cells
        As in `solve`, for the resamples alone. A coarse grid makes a slow problem quick.

    Raises
    ------
    ValueError
        If the history is too short: outright, for its dependence, or to bound the best action.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates import control
    >>> history = stats.poisson(20).rvs(180, random_state=0)
    >>> report = control.assess(control.Inventory(100, 1, 0.5, 4, 0.95), history)
    >>> float(report.policy.action(0)), [float(end) for end in report.interval]
    (24.0, [23.0, 25.0])
    """
    labels = checked(problem).labels_for(samples)
    table = rows("samples", by_label("samples", samples, labels))
    (state,) = problem.one_state("start", start, labels)
    n = count("the number of samples", len(table), at_least=FEWEST_SAMPLES)
    runs, source = count("runs", runs, at_least=40), generator(rng)
    policy = learn(problem, samples, split=False)
    block, memory = _block_length(table)
    # Blocks lose variance twice: they centre on their own history, and cut the ties at their ends
    # (counted as for an autoregression). A resample that is shorter by as much restores it.
    kept = (1 - block / n) * (1 - (memory - 1 / memory) / (2 * block))
    sizes, law = np.ceil(n * CURVE_SHARES), Sample(table)

    def relearn(size: float, rng: np.random.Generator) -> Policy:
        length = round(size * kept)
        picks = rng.integers(n, size=(-(-length // block), 1)) + np.arange(block)
        return learn(problem, table[picks.ravel()[:length] % n], cells, split=False)

    def run(rng: np.random.Generator) -> Array:
        policies = [relearn(size, rng) for size in [*sizes, n]]
        losses = [
            regret(problem, learnt, law, state, cells, optimum=policy) for learnt in policies[:-1]
        ]
        return np.hstack([losses, *(learnt.action(state) for learnt in policies[-2:])])

    losses, actions = np.hsplit(replicate(run, runs, rng=source), [len(sizes)])
    actions = np.sort(actions.reshape(2 * runs, -1), axis=0)
    # Few blocks measure the spread poorly, so the tails are those of Student's law.
    tail = special.ndtr(special.stdtrit(n / block - 1, TAIL))
    rank = max(round(tail * (len(actions) + 1)), 1)
    _require_bounded(problem, table, state, actions)
    losses[losses < ROUND_OFF * abs(policy.value(start))] = 0
    curve = fit_rate(sizes, losses, rng=source) if losses.any(axis=0).all() else None
    low, high = actions[[rank - 1, -rank]].reshape(2, *np.shape(policy.action(start)))
    return Assessment(policy, (low, high), float(losses[:, -1].mean()), curve, n, block)


def _block_length(table: Array) -> tuple[int, float]:
    """Return a block's length, and the memory: how many days are worth one independent day."""
    n, ranks = len(table), stats.rankdata(table, axis=0)
    # Ranks have a variance under any tail. Their distance from the middle shows wild spells.
    scores = np.hstack([ranks, np.abs(ranks - ranks.mean(axis=0))])
    scores = scores[:, np.ptp(scores, axis=0) > 0]
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    totals = np.vstack([scores, scores]).cumsum(axis=0)
    for block in np.geomspace(math.isqrt(n), n // FEWEST_BLOCKS, 16).round().astype(int):
        sums = totals[block : block + n] - totals[:n]
        memory = np.mean(sums**2, axis=0).max(initial=0) / block / (1 - block / n)
        if block >= BLOCK_MEMORIES * memory:
            break
    if block >= FEWEST_MEMORIES * memory:
        return int(block), max(memory, 1)
    raise ValueError(
        f"the {n} samples are too few for how slowly they vary: they drift, or are sorted. Give "
        "them in the order of time, and either a longer history or a stretch with no trend"
    )


def _require_bounded(problem: Model, table: Array, start: ArrayLike, actions: Array) -> None:
    """Refuse if the sorted `actions` pile up on that of the most extreme day, which hides worse."""
    ends, depth = actions[[0, -1]], math.ceil(TAIL * len(actions))
    doubtful = (ends == actions[[depth, -1 - depth]]) & (ends != problem.actions.bounds)
    if not doubtful.any():
        return
    ordered = np.sort(table, axis=0)
    for edge, inner in [ordered[[0, EDGE_TIES - 1]], ordered[[-1, -EDGE_TIES]]]:
        extreme, usual = (learn(problem, [day], split=False).action(start) for day in (edge, inner))
        if (doubtful & np.isclose(ends, extreme, atol=0) & (extreme != usual)).any():
            raise ValueError(
                f"the {len(table)} samples are too few to bound the best action: it depends on "
                "days more extreme than any that they hold. learn(..., split=False) gives a policy"
            )
