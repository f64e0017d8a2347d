"""Markets, and the regret of a learner in one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastrates.experiment import Seed, Workers, generator, replicate
from fastrates.inputs import Array, column, count, rows
from fastrates.laws import Law
from fastrates.trade.broker import MAX_HORIZON, MAX_STORED, Broker, Learner, one_each, read_only
from fastrates.trade.gain import exact_regret
from fastrates.trade.noise import as_noise

# Rounds are drawn in blocks that fit the processor's cache, whatever the learner's epochs.
BLOCK = 2**15


class Market:
    r"""Traders whose valuations are :math:`V = m(x) + \xi` and :math:`W = m(x) + \zeta`.

    Parameters
    ----------
    value
        :math:`m`: takes contexts of shape ``(n, d)`` and returns shape ``(n,)``.
    contexts
        Takes a generator and ``n``, and returns ``n`` independent contexts, of shape ``(n, d)``.
    noise
        Law of :math:`\xi`, as for `expected_gain`. For noise that depends on the context, give
        `Scaled`, or any function from contexts to a law with one parameter for each of them.
    other
        The same for :math:`\zeta`, if it differs.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.trade import Market
    >>> market = Market(
    ...     value=lambda x: x[:, 0],
    ...     contexts=lambda rng, n: rng.random((n, 1)),
    ...     noise=lambda x: stats.t(1.5, scale=1 + x[:, 0]),
    ... )
    >>> [part.shape for part in market.sample(100)]
    [(100, 1), (100,), (100,)]
    """

    def __init__(
        self,
        value: Callable[[Array], ArrayLike],
        contexts: Callable[[np.random.Generator, int], ArrayLike],
        noise: Any,
        other: Any = None,
    ) -> None:
        if not callable(value) or not callable(contexts):
            raise TypeError("value and contexts must be functions: value(x) and contexts(rng, n)")
        self.value, self.contexts = value, contexts
        given = {"noise": noise} if other is None else {"noise": noise, "other": other}
        self._noises = [as_noise(name, law) for name, law in given.items()]

    def _arrive(self, rng: np.random.Generator, size: int) -> tuple[Array, Array, tuple[Law, Law]]:
        """Draw contexts, and return them with their values and the two traders' laws."""
        contexts = read_only(rows("contexts(rng, n)", self.contexts(rng, size)))
        if len(contexts) != size or not contexts.size:
            raise ValueError(f"contexts(rng, {size}) must have shape ({size}, d): {contexts.shape}")
        laws = [noise(contexts) for noise in self._noises]
        values = one_each("value(contexts)", self.value(contexts), contexts)
        return contexts, values, (laws[0], laws[-1])

    def sample(self, size: int, *, rng: Seed = 0) -> tuple[Array, Array, Array]:
        """Draw a log of `size` rounds for `replay`: contexts, and the two traders' valuations."""
        source, size = generator(rng), count("size", size, at_most=MAX_HORIZON)
        contexts, values, laws = self._arrive(source, size)
        first, second = (values + law.sample(source, size) for law in laws)
        return contexts.copy(), first, second


@dataclass(frozen=True, eq=False)
class Simulation:
    """What `simulate` found.

    Attributes
    ----------
    rounds : ndarray
        The rounds at which regret was recorded; the last is the horizon.
    regret : ndarray
        Cumulative expected regret up to each of them, of shape ``(runs, len(rounds))``.
    """

    rounds: NDArray[np.int64]
    regret: Array


def simulate(
    market: Market,
    learner: Learner,
    horizon: int,
    runs: int = 200,
    *,
    rng: Seed = 0,
    workers: Workers = 1,
    rounds: ArrayLike | None = None,
) -> Simulation:
    """Run a learner in a market, and add up the exact expected regret of the prices it posts.

    Parameters
    ----------
    market, learner
        Where to trade, and who sets the prices.
    horizon
        :math:`T`, at most ``2**26``; :math:`T (d + 2)` may be at most ``2**29``.
    runs
        Number of independent runs; times the number of `rounds`, at most ``2**29``.
    rng
        Seed. Under one seed and horizon, run ``i`` of every learner meets the same traders.
    workers
        Number of processes (-1 for one a core), or a map such as ``executor.map``.
    rounds
        When to record the regret, besides at the horizon; by default at the powers of 2.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from fastrates.trade import LeastSquares, Market, simulate
    >>> market = Market(lambda x: x[:, 0], lambda rng, n: np.ones((n, 1)), stats.t(1.5))
    >>> result = simulate(market, LeastSquares(), horizon=10, runs=3)
    >>> result.rounds.tolist(), result.regret[:, 0].round(4).tolist()
    ([1, 2, 4, 8, 10], [0.2451, 0.2451, 0.2451])
    """
    if not isinstance(market, Market):
        raise TypeError(f"market must be a trade.Market, got {market!r}")
    horizon = Broker(learner, horizon).horizon
    marks = 2 ** np.arange(horizon.bit_length()) if rounds is None else column("rounds", rounds)
    if ((marks < 1) | (marks > horizon) | (marks % 1 != 0)).any():
        raise ValueError(f"rounds must be whole numbers from 1 to the horizon, {horizon}")
    recorded = np.union1d(marks, [horizon]).astype(np.int64)
    if count("runs", runs) * len(recorded) > MAX_STORED:
        raise ValueError(f"runs times the number of rounds must be at most {MAX_STORED:,}")
    task = partial(_run, market, learner, recorded)
    return Simulation(recorded, replicate(task, runs, rng=rng, workers=workers))


def _run(market: Market, learner: Learner, rounds: Any, rng: np.random.Generator) -> Array:
    broker, total, recorded = Broker(learner, rounds[-1]), 0.0, np.empty(len(rounds))
    # With a stream of its own, noise that no learner would ever see need not be drawn.
    context_rng, noise_rng = rng.spawn(2)
    while (start := broker.played) < broker.horizon:
        size = min(BLOCK - (start + 1) % BLOCK, broker.horizon - start)
        contexts, values, laws = market._arrive(context_rng, size)
        valuations = [values + law.sample(noise_rng, size) for law in laws if broker.learning]
        regret = exact_regret(broker.play(contexts, *valuations) - values, *laws)
        due = slice(*np.searchsorted(rounds, [start, broker.played], side="right"))
        if due.start < due.stop:
            recorded[due] = total + regret.cumsum()[rounds[due] - start - 1]
        total += regret.sum()
    return recorded
