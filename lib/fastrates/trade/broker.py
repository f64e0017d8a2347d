"""What a learner is, and the one epoch loop that runs every learner."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column, count, rows
from fastrates.trade.gain import realised_gain

Rule = Callable[[Array], ArrayLike]

MAX_HORIZON = 2**26
MAX_STORED = 2**29


@dataclass(frozen=True, eq=False)
class History:
    """The rounds that a learner is fitted to. All have been priced, and all arrays are read-only.

    Attributes
    ----------
    contexts : ndarray
        :math:`x_s`, of shape ``(n, d)``.
    first, second : ndarray
        The valuations :math:`V_s` and :math:`W_s`.
    horizon : int
        :math:`T`.
    """

    contexts: Array
    first: Array
    second: Array
    horizon: int

    @cached_property
    def midpoints(self) -> Array:
        """:math:`Y_s = (V_s + W_s) / 2`."""
        return read_only((self.first + self.second) / 2)


class Learner(ABC):
    """A way to turn past rounds into a pricing rule. Subclass it and write `fit`.

    The first epoch is priced at 0. Each run gets its own deep copy of the learner, so `fit` may
    keep state between epochs.

    Attributes
    ----------
    pooled : bool
        Whether `fit` sees every earlier round, or only the last epoch as in the paper.

    Examples
    --------
    >>> class LastMidpoint(Learner):
    ...     def fit(self, history):
    ...         return lambda contexts: np.full(len(contexts), history.midpoints[-1])
    >>> replay(LastMidpoint(), [1, 1, 1, 1], [2, 4, 6, 8], [0, 0, 0, 0]).prices.tolist()
    [0.0, 1.0, 1.0, 3.0]
    """

    pooled = False

    @abstractmethod
    def fit(self, history: History) -> Rule:
        """Return the next epoch's rule: a function from contexts ``(n, d)`` to prices ``(n,)``."""

    def next_epoch(self, start: int) -> int:
        """The round that opens the epoch after the one opened by round `start`, counting from 1."""
        return 2 * start


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def one_each(name: str, values: ArrayLike, contexts: Array) -> Array:
    """Return `values`, checked to hold one finite number for each context."""
    result = column(name, values)
    if len(result) != len(contexts):
        raise ValueError(f"{name} must have shape ({len(contexts)},), got {np.shape(values)}")
    return result


class Broker:
    """One run of a learner: it prices each epoch, and only then passes on the valuations."""

    def __init__(self, learner: Learner, horizon: int) -> None:
        if not isinstance(learner, Learner):
            raise TypeError(f"learner must be an instance of a trade.Learner, got {learner!r}")
        self.learner = copy.deepcopy(learner)
        self.horizon = count("horizon", horizon, at_most=MAX_HORIZON)
        self.rule: Rule = lambda contexts: np.zeros(len(contexts))
        # Rounds are counted from 0 here, so that each entry of `ends` is the end of a slice.
        self.ends = [0]
        while self.ends[-1] < self.horizon:
            start = self.ends[-1] + 1
            following = self.learner.next_epoch(start)
            self.ends.append(count("next_epoch", following, at_least=start + 1) - 1)
        self.played, self.epoch, self.kept_from = 0, 1, 0
        self.kept: list[Array] = []

    @property
    def learning(self) -> bool:
        """Whether a refit is still to come that will use the next round's valuations."""
        return self.played < self.ends[-2]

    def play(self, contexts: Array, *valuations: Array) -> Array:
        """Price the next rounds. The two traders' valuations are needed only while `learning`."""
        prices, done = np.empty(len(contexts)), 0
        while done < len(contexts):
            if self.played == self.ends[self.epoch]:
                self._refit()
            size = min(len(contexts) - done, self.ends[self.epoch] - self.played)
            part = slice(done, done + size)
            prices[part] = post(self.rule, contexts[part])
            if self.learning:
                self._keep([array[part] for array in (contexts, *valuations)])
            self.played, done = self.played + size, done + size
        return prices

    def _keep(self, arrays: list[Array]) -> None:
        if not self.kept:
            self.kept_from = self.played
            size = self.ends[-2 if self.learner.pooled else self.epoch] - self.played
            if self.ends[-2] * (arrays[0].shape[1] + 2) > MAX_STORED:
                raise ValueError(f"horizon times (d + 2) must be at most {MAX_STORED:,}")
            self.kept = [np.empty((size, *array.shape[1:])) for array in arrays]
        for store, array in zip(self.kept, arrays, strict=True):
            store[self.played - self.kept_from :][: len(array)] = array

    def _refit(self) -> None:
        self.rule = self.fit(*(store[: self.played - self.kept_from] for store in self.kept))
        self.epoch += 1
        if not self.learner.pooled:
            self.kept = []

    def fit(self, *arrays: Array) -> Rule:
        contexts, first, second = map(read_only, arrays)
        rule = self.learner.fit(History(contexts, first, second, self.horizon))
        if not callable(rule):
            raise TypeError(f"the learner's fit must return a function of contexts, got {rule!r}")
        return rule


def post(rule: Rule, contexts: Array) -> Array:
    return one_each("the learner's prices", rule(read_only(contexts)), contexts)


@dataclass(frozen=True, eq=False)
class Replay:
    """What `replay` found.

    Attributes
    ----------
    prices, gains : ndarray
        The price posted in each round, from earlier rounds alone, and the gain it realised.
    rule : callable
        The learner fitted to the whole log: it maps new contexts to prices.
    """

    prices: Array
    gains: Array
    rule: Callable[[ArrayLike], Array] = field(repr=False)


def replay(learner: Learner, contexts: ArrayLike, first: ArrayLike, second: ArrayLike) -> Replay:
    """Run a learner through a log of contexts and both traders' valuations, in the log's order.

    Examples
    --------
    >>> from fastrates.trade import LeastSquares
    >>> log = replay(LeastSquares(), [1, 2, 3], first=[1, 3, 5], second=[3, 5, 7])
    >>> log.prices.round(6).tolist(), log.gains.tolist(), log.rule([10]).round(6).tolist()
    ([0.0, 4.0, 6.0], [0.0, 2.0, 2.0], [20.0])
    """
    table = rows("contexts", contexts).copy()
    if not table.size:
        raise ValueError("contexts must hold at least one round")
    valuations = one_each("first", first, table).copy(), one_each("second", second, table).copy()
    broker, names = Broker(learner, len(table)), list(getattr(contexts, "columns", []))
    prices = broker.play(table, *valuations)
    rule = broker.fit(table, *valuations)

    def price(new: ArrayLike) -> Array:
        given = list(getattr(new, "columns", names))
        if names and given != names:
            raise ValueError(f"contexts must have the log's columns {names}, got {given}")
        return post(rule, rows("contexts", new, table.shape[1]))

    return Replay(prices, realised_gain(prices, *valuations), price)
