"""Example 1: lost-sales inventory, with linear costs."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from fastrates.control.actions import Box, Strategy
from fastrates.control.formulas import critical_ratio, daily_cost, empty_value
from fastrates.control.grid import ON_NODE, ROUND_OFF
from fastrates.control.model import (
    TOLERANCE,
    Model,
    Solution,
    Tolerance,
    Visits,
    check_workload,
    parameters,
)
from fastrates.control.optimise import Objective
from fastrates.control.problem import Problem
from fastrates.control.walk import Walk, discounted_visits
from fastrates.inputs import Array, number
from fastrates.laws import Joint, Marginal, Mixture, common_unit

# A step is this share of the demand's deviation, or of its mean if that is far larger.
STEP_OF_SPREAD, STEP_OF_MEAN = 1 / 200, 1e-4
LAYER_CELLS, MAX_CHAIN_CELLS = 2**14, 2**16
# The renewal equation is solved directly, so a larger relative residual means a fault.
BELLMAN_ERROR = 1e-6
# Damping a sequence by this much makes the wrap-around of a fourfold padded convolution vanish.
DAMPING = 1e-3
# A demand this likely can carry stock to just where a strategy jumps, often enough to matter.
HEAVY_ATOM = 1e-3


class Inventory(Model):
    r"""Example 1: order, then meet demand from stock; demand that is not met is lost.

    Ordering :math:`a` raises the stock from :math:`x` to :math:`y = \min(x + a, b)`. With demand
    :math:`D` the day costs :math:`c a + h (y - D)_+ + \ell (D - y)_+`, and :math:`(y - D)_+` is
    left. Costs add over items, so each item is solved alone, however their demands are correlated.

    Parameters
    ----------
    capacity, order_cost, holding_cost, shortage_cost
        :math:`b`, :math:`c`, :math:`h` and :math:`\ell`: numbers, or one for each item.
        Series are matched to each other, and to the columns of demand, by label.
    discount
        :math:`\gamma`, in (0, 1).

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates import control
    >>> shop = control.Inventory([20, 7], 0, 1, 4, 0.95)
    >>> policy = control.solve(shop, [stats.poisson(6), stats.poisson(6)])
    >>> policy.action([3, 3]).tolist()
    [5.0, 4.0]
    """

    def __init__(
        self,
        capacity: ArrayLike,
        order_cost: ArrayLike,
        holding_cost: ArrayLike,
        shortage_cost: ArrayLike,
        discount: float,
    ) -> None:
        self._table, self.labels = parameters(
            capacity=capacity,
            order_cost=order_cost,
            holding_cost=holding_cost,
            shortage_cost=shortage_cost,
        )
        number("capacity", self._table[0].min(), above=0)
        box = np.outer([0, 1], self._table[0])
        super().__init__(box, Box(box), discount)
        self.noise_width = box.shape[1]

    @cached_property
    def _items(self) -> list["Inventory"]:
        return [Inventory(b, c, h, l, self.discount) for b, c, h, l in self._table.T]

    def parts(self, law: Joint) -> list[tuple[Model, Joint]]:
        check_workload("demand", law, moments=1)
        if self.noise_width == 1:
            return [(self, law)]
        return list(zip(self._items, _each_alone(law), strict=True))

    def solve(
        self, first: Joint, second: Joint, cells: int | None, tolerance: float = TOLERANCE
    ) -> Solution:
        return _OrderUpTo(
            self._table[:, 0], self.discount, first.marginals[0], second.marginals[0], cells
        )

    def optimum(self, law: Joint, cells: int | None) -> Solution:
        return _optimum(self, law)

    def total(
        self,
        law: Joint,
        strategy: Strategy,
        start: Array,
        cells: int | None,
        tolerance: Tolerance,
        payoff: Objective | None = None,
    ) -> tuple[float, Visits]:
        (x, a, mass), smeared = self._walk(law.marginals[0], strategy, start, cells)
        if smeared and not cells:
            general = Problem(self._left, self._reward, self.states, self.actions, self.discount)
            return general.total(law, strategy, start, cells, tolerance, payoff)
        if payoff:
            each = payoff(x, a)
        else:
            stock = np.minimum(x + a, self._table[0, 0])[:, 0]
            each = -self._table[1:, 0] @ [a[:, 0], *_outcome(law.marginals[0], stock)]
        return float(mass @ each / (1 - self.discount)), Visits(x, a, mass)

    def _left(self, x: Array, a: Array, demand: Array) -> Array:
        return np.maximum(np.minimum(x + a, self._table[0, 0]) - demand, 0)

    def _reward(self, x: Array, a: Array, demand: Array) -> Array:
        unmet = np.maximum(demand - np.minimum(x + a, self._table[0, 0]), 0)
        return -self._table[1:, 0] @ [a, self._left(x, a, demand), unmet]

    def visits(self, law: Joint, strategy: Strategy, start: Array, cells: int | None) -> Visits:
        return self._walk(law.marginals[0], strategy, start, cells)[0]

    def _walk(
        self, demand: Marginal, strategy: Strategy, start: Array, cells: int | None
    ) -> tuple[Visits, bool]:
        """Count stock downward from the most that is ever held, which puts a node exactly there.

        Also say whether the grid smears atoms of stock across a jump of the strategy.
        """
        capacity, jumps = self._table[0, 0], False
        top = min(capacity, (start + strategy(start)).item())
        while True:
            step = _step(demand) or (top or capacity) / 1024
            unit = common_unit([demand], at_least=step / 8)
            # A strategy with jumps has a first-order grid error, so it needs more cells.
            step = max(step / 8 if jumps else 2 * step, top / MAX_CHAIN_CELLS)
            if aligned := unit >= step and not cells:
                step = unit / 2 ** math.floor(math.log2(unit / step))
            elif top:
                step = top / (cells or math.ceil(top / step))
            size = max(math.ceil(top / step - ON_NODE), 1)
            states = np.vstack([start, np.maximum(top - step * np.arange(size + 1), 0)[:, None]])
            actions = strategy(states)
            stock = np.minimum(states + actions, capacity)
            # Stock beyond this is reached too late to matter.
            remote = start.item() + actions.max() * (1 + math.log(ROUND_OFF, self.discount))
            if min(stock.max(), remote) > top * (1 + ROUND_OFF):
                top = min(capacity, top + step * math.ceil(max(stock.max() - top, top / 4) / step))
            elif jumps or np.abs(np.diff(actions[1:, 0])).max() <= 2 * step:
                break
            else:
                jumps = True
        positions = (top - stock) / step
        move = Walk(demand.bins(step, size), [size], [0]).forward(positions)
        mass = discounted_visits(move, size + 1, self.discount)
        exact = aligned and mass @ np.abs(positions - positions.round())[:, 0] < ON_NODE
        smeared = jumps and not exact and demand.atoms[1].max(initial=0) > HEAVY_ATOM
        return Visits(states, actions, mass), smeared


@lru_cache(maxsize=8)
def _each_alone(law: Joint) -> list[Joint]:
    return [Mixture([demand.law]) for demand in law.marginals]


@lru_cache(maxsize=32)
def _optimum(item: Inventory, law: Joint) -> Solution:
    return item.solve(law, law, None)


class _Renewal(NamedTuple):
    """Stocks from the best level up; V there; the mean of V - worth * x a day later; an error."""

    stock: Array
    values: Array
    later: Array
    error: float


class _OrderUpTo(Solution):
    """Write V(x) = worth * x + V(0) + excess(x); the excess is 0 up to the level that is best.

    Above that level nothing is ordered and stock only falls, so the Bellman equation is a
    renewal equation. It is solved directly, and one Bellman sweep bounds the error.
    """

    def __init__(
        self,
        item: Array,
        discount: float,
        demand: Marginal,
        fresh: Marginal,
        cells: int | None,
        fineness: int = 1,
    ) -> None:
        self._given, self._fresh, self._discount = (item, discount, demand, fresh), fresh, discount
        self._capacity, self._order, holding, shortage = item
        # A unit in stock saves an order, or a lost sale if that is cheaper.
        self._worth = min(self._order, shortage)
        self._costs = (self._worth, holding, shortage, discount)
        origin = 0.0 if cells else self._best_stock(demand, np.zeros(1))[0]
        steps = [step for law in (demand, fresh) if (step := _step(law))]
        step = min(steps, default=self._capacity / 1024)
        step = max(step, common_unit([demand, fresh], at_least=step / 8)) / fineness
        self._layout = demand, origin, self._capacity / cells if cells else step, cells
        if fresh is demand and not cells:
            # The level is then a quantile, so the equation can wait until a value is asked for.
            self._level = origin
            return

        nodes, _, later, _ = self._renewal
        # Q is concave in the stock, and its continuation part is linear on each cell.
        myopic = self._best_stock(fresh, np.zeros(1))[0]
        near = slice(np.searchsorted(nodes, myopic) + 1)
        peaks = self._best_stock(fresh, np.diff(later[near]) / np.diff(nodes[near]))
        self._level = np.minimum(peaks, nodes[near][1:]).max(initial=min(myopic, origin))

    nodes = property(lambda self: self._renewal.stock[:, None])
    cells = property(lambda self: len(self.nodes) - 1)
    values = property(lambda self: self._renewal.values)
    bellman_error = property(lambda self: self._renewal.error)

    def _daily(self, law: Marginal, stock: Array) -> Array:
        return daily_cost.numeric(stock, *_outcome(law, stock), *self._costs)

    def _best_stock(self, law: Marginal, slopes: Array) -> Array:
        """Where the daily cost rises as fast as a continuation value with these slopes."""
        order, holding, shortage, discount = self._costs
        if shortage <= order:
            return np.zeros(len(slopes))
        tilt = discount * slopes / (shortage + holding - discount * order)
        ratios = critical_ratio.numeric(*self._costs) + tilt
        return np.where(ratios > 0, law.quantile(ratios.clip(0, 1)), 0).clip(0, self._capacity)

    @cached_property
    def _renewal(self) -> _Renewal:
        demand, origin, step, cells = self._layout
        capacity, discount = self._capacity, self._discount
        layers, error, covered = [], 0.0, -np.inf
        # Far above the level the value is large and nearly smooth, so each layer is coarser.
        while covered < capacity * (1 - ROUND_OFF):
            size = cells or int(np.clip(np.ceil((capacity - origin) / step), 1, LAYER_CELLS))
            stock = origin + step * np.arange(size + 1)
            cost = self._daily(demand, stock)
            level = int(cost.argmin()) if cells else 0
            empty, gain = empty_value.numeric(cost[level], discount), cost[level] - cost
            # The last node may lie past the capacity, where no order can reach.
            gain = np.where(stock > capacity, np.minimum(gain, 0), gain)
            excess, own, future = _renew(gain, level, discount, step, demand, self._fresh)
            swept = np.maximum.accumulate((gain + discount * own)[::-1])[::-1]
            error = max(error, np.abs(swept - excess).max() / (1 - discount))
            layers.append(np.array([stock, excess, future])[:, stock > covered])
            covered, step = stock[-1], 4 * step
        nodes, excess, future = np.concatenate(layers, axis=1)
        if not error <= BELLMAN_ERROR * (abs(empty) + np.abs(excess).max() + self._worth * covered):
            raise RuntimeError(f"the Bellman equation was solved only to {error:.3g}")
        return _Renewal(nodes, self._worth * nodes + empty + excess, empty + future, float(error))

    def q(self, states: Array, actions: Array) -> Array:
        stock = np.minimum(states + actions, self._capacity)[:, 0]
        later = np.interp(stock, self._renewal.stock, self._renewal.later)
        today = self._worth * stock - self._order * actions[:, 0] - self._daily(self._fresh, stock)
        return today + self._discount * later

    def greedy(self, states: Array) -> Array:
        return np.maximum(self._level - states, 0)

    def error(self, states: Array) -> Array:
        finer = _OrderUpTo(*self._given, None, fineness=4)
        return 2 * np.abs(
            self.q(states, self.greedy(states)) - finer.q(states, finer.greedy(states))
        )


def _outcome(demand: Marginal, stock: Array) -> tuple[Array, Array]:
    """The mean stock left over, and the mean demand not met."""
    leftover = demand.leftover(stock)
    return leftover, demand.mean - stock + leftover


def _step(demand: Marginal) -> float:
    """A grid step that resolves demand, or 0 if there is never any."""
    return max(STEP_OF_SPREAD * demand.spread, STEP_OF_MEAN * demand.mean)


def _renew(gain: Array, level: int, discount: float, step: float, *laws: Marginal) -> list[Array]:
    """Solve e(y) = gain(y) + discount * E e(y - D) above `level`, with e = 0 up to it.

    The first law is that of D. Also return E e(y - D) under each law.
    """
    size, damping = fft.next_fast_len(4 * len(gain), real=True), np.geomspace(1, DAMPING, len(gain))
    kernels = [law.bins(step, len(gain) - 1) for law in laws]
    spectra = [fft.rfft(kernel * damping[: len(kernel)], size) for kernel in kernels]
    above = np.arange(len(gain)) > level
    excess = fft.rfft(gain * above * damping, size) / (1 - discount * spectra[0])
    return [fft.irfft(excess * s, size)[: len(gain)] / damping * above for s in (1, *spectra)]
