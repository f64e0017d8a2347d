"""What a learner is, and the one epoch loop that runs every learner."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import (
    Array,
    column,
    count,
    finite,
    in_order,
    labels_of,
    number,
    rows,
    same_rows,
)
from fastrates.trade.gain import realised_gain
from fastrates.trade.regression import LinearRule

Rule = Callable[[Array], ArrayLike]

MAX_HORIZON = 2**26
MAX_STORED = 2**29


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


class History:
    """The rounds that a learner is fitted to, as read-only arrays. Give it arrays, lists or tables.

    Attributes
    ----------
    contexts : ndarray
        :math:`x_s`, of shape ``(n, d)``.
    first, second : ndarray
        The valuations :math:`V_s` and :math:`W_s`.
    horizon : int
        :math:`T`.

    Examples
    --------
    >>> from fastrates.trade import History
    >>> History([0.2, 0.7], first=[1, 2], second=[3, 6], horizon=100).midpoints.tolist()
    [2.0, 4.0]
    """

    def __init__(
        self, contexts: ArrayLike, first: ArrayLike, second: ArrayLike, horizon: int
    ) -> None:
        contexts, first, second = same_rows(contexts=contexts, first=first, second=second)
        self.contexts = read_only(rows("contexts", contexts))
        if not self.contexts.size:
            raise ValueError("contexts must hold at least one round, and one column")
        self.first = read_only(one_each("first", first, self.contexts))
        self.second = read_only(one_each("second", second, self.contexts))
        self.horizon = count("horizon", horizon)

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
    >>> from fastrates.trade import Learner, replay
    >>> class LastMidpoint(Learner):
    ...     def fit(self, history):
    ...         return lambda contexts: [history.midpoints[-1]] * len(contexts)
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


def _opening_rule(contexts: Array) -> Array:
    return np.zeros(len(contexts))


def _post(rule: Rule, contexts: Array) -> Array:
    return one_each("the learner's prices", rule(read_only(contexts)), contexts)


def _by_name(name: str, context: Mapping[Any, Any], names: tuple[Any, ...]) -> list[float]:
    if set(context) != set(names):
        raise ValueError(f"{name} must have the names {list(names)}, got {list(context)}")
    return [number(f"{name}[{key!r}]", context[key]) for key in names]


class FittedRule:
    """A learner's rule, as `replay` and `Broker` hand it out. Call it on contexts to price them.

    The columns of a frame are matched by name to those that it was fitted to. A dict, or one
    row of a frame, is one context.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastrates.trade import Adaptive, replay
    >>> flats = pd.DataFrame({"rooms": [1, 2, 3, 4], "floor": [0, 5, 1, 2]})
    >>> values = 50 + 20 * flats.rooms + 3 * flats.floor
    >>> rule = replay(Adaptive(), flats, values, values).rule
    >>> rule
    FittedRule(intercept=50, coefficients={'rooms': 20, 'floor': 3})
    >>> rule(pd.DataFrame({"floor": [10], "rooms": [2]})).round(6).tolist()
    [120.0]
    """

    def __init__(self, rule: Rule, width: int | None, names: tuple[Any, ...] | None) -> None:
        self._rule, self._width, self._names = rule, width, names

    def __call__(self, contexts: Any) -> Array:
        if isinstance(contexts, Mapping):
            contexts = [_by_name("contexts", contexts, self._names or tuple(contexts))]
        elif (labels := labels_of(contexts)) is not None and contexts.ndim == 1:
            contexts = contexts.to_frame().T if self._is_row(labels) else contexts.to_frame()
        matched = in_order("contexts", contexts, self._names, "the log's columns")
        return _post(self._rule, rows("contexts", matched, self._width))

    def _is_row(self, index: tuple[Any, ...]) -> bool:
        # A column's index may share numbers with the columns' names by chance, but not words.
        names = set(self._names or ())
        return names == set(index) or any(isinstance(n, str) for n in names.intersection(index))

    @property
    def coefficients(self) -> dict[Any, float]:
        """The slopes of a linear rule, by column name, or by position if there were no names."""
        slopes = self._linear().slopes.tolist()
        return dict(zip(self._names or range(len(slopes)), slopes, strict=True))

    @property
    def intercept(self) -> float:
        """The price that a linear rule posts at the zero context. Only `Adaptive` fits one."""
        return self._linear().intercept

    def _linear(self) -> LinearRule:
        if self._rule is _opening_rule:
            raise AttributeError("no coefficients yet: the learner has not been fitted to a round")
        if not isinstance(self._rule, LinearRule):
            raise AttributeError("only a rule fitted by a linear learner has coefficients")
        return self._rule

    def __repr__(self) -> str:
        if not isinstance(self._rule, LinearRule):
            return "FittedRule(no coefficients)"
        slopes = ", ".join(f"{name!r}: {slope:.6g}" for name, slope in self.coefficients.items())
        return f"FittedRule(intercept={self.intercept:.6g}, coefficients={{{slopes}}})"


class Broker:
    """Run a learner one round at a time: call `price`, then `update`, from an empty history on.

    Its prices are exactly those of `replay` on the same rounds. A call that is refused changes
    nothing, so it can be put right and repeated.

    Parameters
    ----------
    learner
        Who sets the prices. The broker works on a copy.
    horizon
        :math:`T`, the number of rounds: at most ``2**26``, with :math:`T (d + 2)` at most
        ``2**29``. The adaptive learners ignore it, so they can be given more than they will need.

    Examples
    --------
    >>> from fastrates.trade import Broker, LeastSquares
    >>> broker = Broker(LeastSquares(), horizon=100)
    >>> broker.price({"size": 2})
    0.0
    >>> broker.update(first=9, second=11)
    >>> broker.price({"size": 3}), broker.rule.coefficients
    (15.0, {'size': 5.0})
    """

    def __init__(self, learner: Learner, horizon: int) -> None:
        if not isinstance(learner, Learner):
            raise TypeError(f"learner must be an instance of a trade.Learner, got {learner!r}")
        self.learner = copy.deepcopy(learner)
        self.horizon = count("horizon", horizon, at_most=MAX_HORIZON)
        self.played = 0
        self._rule: Rule = _opening_rule
        self._epoch_end = self._end_of_epoch()
        self._kept: list[Array] = []
        self._pending: Array | None = None
        self._width: int | None = None
        self._names: tuple[Any, ...] | None = None

    def price(self, context: Any) -> float:
        """Price one context: a number, a sequence, a dict, or one row of a frame.

        Names are matched to those of the first context that had any.
        """
        if self._pending is not None:
            raise RuntimeError("call update(first, second) for the last context before the next")
        if self.played == self.horizon:
            raise RuntimeError(f"all {self.horizon:,} rounds of the horizon have been played")
        names = self._names
        if isinstance(context, Mapping):
            names = names or tuple(context)
            context = _by_name("context", context, names)
        else:
            context = in_order("context", context, names, "the earlier contexts")
            names = names or labels_of(context)
        row = np.array(finite("context", context), ndmin=2)
        if not row.size or row.shape != (1, self._width or row.size):
            wanted = f"{self._width or 'one or more'} numbers"
            raise ValueError(f"context must be one row of {wanted}, got shape {np.shape(context)}")
        self._admit(row)
        price = float(_post(self._current_rule(), row)[0])
        self._pending, self._width, self._names = row, row.size, names
        return price

    def update(self, first: float, second: float) -> None:
        """Take the two valuations, :math:`V_t` and :math:`W_t`, of the context just priced."""
        if self._pending is None:
            raise RuntimeError("call price(context) before update: no context awaits valuations")
        valuations = np.array([[number("first", first)], [number("second", second)]])
        self._record([self._pending, *valuations])
        self._pending = None

    @property
    def rule(self) -> FittedRule:
        """The rule in force, which does not count as pricing a round when it is called."""
        return FittedRule(self._current_rule(), self._width, self._names)

    @property
    def learning(self) -> bool:
        # True if a refit is still to come that will use the next round's valuations.
        self._current_rule()
        return self._epoch_end < self.horizon

    def play(self, contexts: Array, *valuations: Array) -> Array:
        # Many rounds at once, from clean arrays. The valuations are needed only while `learning`.
        self._admit(contexts)
        prices, done = np.empty(len(contexts)), 0
        while done < len(contexts):
            rule = self._current_rule()
            part = slice(done, done := min(len(contexts), done + self._epoch_end - self.played))
            prices[part] = _post(rule, contexts[part])
            self._record([array[part] for array in (contexts, *valuations)])
        return prices

    def _end_of_epoch(self) -> int:
        following = self.learner.next_epoch(self.played + 1)
        return count("next_epoch", following, at_least=self.played + 2) - 1

    def _admit(self, contexts: Array) -> None:
        if self.horizon * (contexts.shape[1] + 2) > MAX_STORED:
            raise ValueError(f"horizon times (d + 2) must be at most {MAX_STORED:,}")

    def _record(self, arrays: list[Array]) -> None:
        left = self._epoch_end - self.played
        if self._epoch_end < self.horizon:
            self._kept = self._kept or [np.zeros((left, *array.shape[1:])) for array in arrays]
            for store, array in zip(self._kept, arrays, strict=True):
                store[-left:][: len(array)] = array
        self.played += len(arrays[0])

    def _current_rule(self) -> Rule:
        """Refit if an epoch has just ended, and make room for the next one."""
        if self.played == self._epoch_end < self.horizon:
            contexts, first, second = self._kept
            self._rule = _fit(self.learner, History(contexts, first, second, self.horizon))
            self._epoch_end, kept, self._kept = self._end_of_epoch(), self._kept, []
            if self.learner.pooled and self._epoch_end < self.horizon:
                room = (0, self._epoch_end - self.played)
                self._kept = [np.pad(store, [room, (0, 0)][: store.ndim]) for store in kept]
        return self._rule


def _fit(learner: Learner, history: History) -> Rule:
    rule = learner.fit(history)
    if not callable(rule):
        raise TypeError(f"the learner's fit must return a function of contexts, got {rule!r}")
    return rule


@dataclass(frozen=True, eq=False)
class Replay:
    """What `replay` found.

    Attributes
    ----------
    prices, gains : ndarray
        The price posted in each round, from earlier rounds alone, and the gain it realised.
    rule : FittedRule
        The learner fitted to the whole log: it maps new contexts to prices.
    """

    prices: Array
    gains: Array
    rule: FittedRule


def replay(learner: Learner, contexts: Any, first: ArrayLike, second: ArrayLike) -> Replay:
    """Run a learner through a log of contexts and both traders' valuations, in the log's order.

    The rows of pandas objects are matched by their index, in the order of `contexts`.

    Examples
    --------
    >>> from fastrates.trade import LeastSquares, replay
    >>> log = replay(LeastSquares(), [1, 2, 3], first=[1, 3, 5], second=[3, 5, 7])
    >>> log.prices.round(6).tolist(), log.gains.tolist(), log.rule([10]).round(6).tolist()
    ([0.0, 4.0, 6.0], [0.0, 2.0, 2.0], [20.0])
    """
    given = History(contexts, first, second, horizon=1)
    # A rule may hold on to its history, which the caller must then be free to overwrite.
    table, first, second = given.contexts.copy(), given.first.copy(), given.second.copy()
    broker = Broker(learner, len(table))
    prices = broker.play(table, first, second)
    rule = _fit(broker.learner, History(table, first, second, len(table)))
    if labels_of(contexts) is not None and contexts.ndim == 1:
        contexts = contexts.to_frame()
    fitted = FittedRule(rule, table.shape[1], labels_of(contexts))
    return Replay(prices, realised_gain(prices, first, second), fitted)
