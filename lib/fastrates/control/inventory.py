"""Example 1: lost-sales inventory, with linear costs."""

import math
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy import fft

from fastrates.control.grid import Walk, discounted_visits
from fastrates.control.policy import Model, Policy, Rule, Visits, check_workload, parameters
from fastrates.formula import Formula
from fastrates.inputs import Array, number
from fastrates.laws import Joint, Marginal, Mixture, common_unit

c, h, l, gamma, y, left, short, G, f = sp.symbols("c h ell gamma y I L G f", real=True)
COSTS = {"order_cost": c, "holding_cost": h, "shortage_cost": l, "discount": gamma}
WORTH_ORDERING = (c >= 0, h >= 0, l > c, gamma > 0, gamma < 1)

#: The chance that demand does not exceed the best order-up-to level.
critical_ratio = Formula((l - c) / (l + h - gamma * c), WORTH_ORDERING, **COSTS)
#: G(y), the cost of a day that starts with y, if stock left over is credited at its order cost.
daily_cost = Formula(
    c * y + (h - gamma * c) * left + l * short, level=y, leftover=left, shortage=short, **COSTS
)
#: The value of an empty shelf, from G at the order-up-to level.
empty_value = Formula(-G / (1 - gamma), (gamma > 0, gamma < 1), daily_cost=G, discount=gamma)
#: The limit of n times the regret of ordering up to the sample quantile; f is the density there.
regret_limit = Formula(
    (l - c) * (1 - critical_ratio.expr) / (2 * (1 - gamma) * f),
    (*WORTH_ORDERING, f > 0),
    **COSTS,
    density=f,
)

LAYER_CELLS = 2**14
MAX_CHAIN_CELLS = 2**16


class Inventory(Model):
    r"""Example 1: order, then meet demand from stock; demand that is not met is lost.

    Ordering :math:`a` raises the stock from :math:`x` to :math:`y = \min(x + a, b)`. With demand
    :math:`D` the day costs :math:`c a + h (y - D)_+ + \ell (D - y)_+`, and :math:`(y - D)_+` is
    left. Costs add over items, so each item is solved alone, however their demands are correlated.

    Parameters
    ----------
    capacity, order_cost, holding_cost, shortage_cost
        :math:`b`, :math:`c`, :math:`h` and :math:`\ell`: numbers, or one for each item.
    discount
        :math:`\gamma`, in (0, 1).

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates.control import solve
    >>> policy = solve(Inventory([20, 7], 0, 1, 4, 0.95), [stats.poisson(6), stats.poisson(6)])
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
        self._table = parameters(
            capacity=capacity,
            order_cost=order_cost,
            holding_cost=holding_cost,
            shortage_cost=shortage_cost,
        )
        number("capacity", self._table[0].min(), above=0)
        box = np.outer([0, 1], self._table[0])
        super().__init__(box, box, discount)
        self._noise_width = box.shape[1]

    @cached_property
    def _items(self) -> list["Inventory"]:
        return [Inventory(b, c, h, l, self.discount) for b, c, h, l in self._table.T]

    def _split(self, law: Joint) -> list[tuple[Model, Joint]]:
        check_workload("demand", law, moments=1)
        if self._noise_width == 1:
            return [(self, law)]
        return [(item, Mixture([d])) for item, d in zip(self._items, law.marginals, strict=True)]

    def _reward(self, law: Joint, states: Array, actions: Array) -> Array:
        capacity, order, holding, shortage = self._table[:, 0]
        stock = np.minimum(states + actions, capacity)[:, 0]
        leftover, unmet = _outcome(law.marginals[0], stock)
        return -order * actions[:, 0] - holding * leftover - shortage * unmet

    def _solve(self, first: Joint, second: Joint, cells: int | None) -> Policy:
        """Write V(x) = worth * x + V(0) + excess(x); the excess is 0 up to the level that is best.

        Above that level nothing is ordered and stock only falls, so the Bellman equation is a
        renewal equation. It is solved directly, and one Bellman sweep bounds the error.
        """
        capacity, order, holding, shortage = self._table[:, 0]
        (demand,), (fresh,), discount = first.marginals, second.marginals, self.discount
        # A unit in stock saves an order, or a lost sale if that is cheaper.
        worth = min(order, shortage)
        costs = (worth, holding, shortage, discount)

        def daily(law: Marginal, stock: Array) -> Array:
            return daily_cost.numeric(stock, *_outcome(law, stock), *costs)

        def best_stock(law: Marginal, slopes: Array) -> Array:
            """Where the daily cost rises as fast as a continuation value with these slopes."""
            if shortage <= order:
                return np.zeros(len(slopes))
            tilt = discount * slopes / (shortage + holding - discount * order)
            ratios = critical_ratio.numeric(*costs) + tilt
            return np.where(ratios > 0, law.quantile(ratios), 0).clip(0, capacity)

        layers, error, covered = [], 0.0, -np.inf
        origin = 0.0 if cells else best_stock(demand, np.zeros(1))[0]
        step = capacity / cells if cells else max(_steps([demand, fresh], capacity))
        # Far above the level the value is large and nearly smooth, so each layer is coarser.
        while covered < capacity * (1 - 1e-12):
            size = cells or int(np.clip(np.ceil((capacity - origin) / step), 1, LAYER_CELLS))
            stock = origin + step * np.arange(size + 1)
            cost = daily(demand, stock)
            level = int(cost.argmin()) if cells else 0
            empty, gain = empty_value.numeric(cost[level], discount), cost[level] - cost
            # The last node may lie past the capacity, where no order can reach.
            gain = np.where(stock > capacity, np.minimum(gain, 0), gain)
            excess, own, future = _renew(gain, level, discount, step, demand, fresh)
            swept = np.maximum.accumulate((gain + discount * own)[::-1])[::-1]
            error = max(error, np.abs(swept - excess).max() / (1 - discount))
            layers.append(np.array([stock, excess, future])[:, stock > covered])
            covered, step = stock[-1], 4 * step
        nodes, excess, future = np.concatenate(layers, axis=1)
        if not error <= 1e-6 * (abs(empty) + np.abs(excess).max() + worth * covered):
            raise RuntimeError(f"the Bellman equation was solved only to {error:.3g}")

        # Q is concave in the stock, and its continuation part is linear on each cell.
        myopic = best_stock(fresh, np.zeros(1))[0]
        near = slice(np.searchsorted(nodes, myopic) + 1)
        peaks = best_stock(fresh, np.diff(future[near]) / np.diff(nodes[near]))
        target = np.minimum(peaks, nodes[near][1:]).max(initial=min(myopic, origin))

        def q(states: Array, actions: Array) -> Array:
            stock = np.minimum(states + actions, capacity)[:, 0]
            later = empty + np.interp(stock, nodes, future)
            return worth * stock - order * actions[:, 0] - daily(fresh, stock) + discount * later

        def greedy(states: Array) -> Array:
            return np.maximum(target - states, 0)

        values = worth * nodes + empty + excess
        return Policy(self, len(nodes) - 1, float(error), nodes[:, None], values, q, greedy)

    def _visits(
        self, law: Joint, rule: Rule, start: Array, cells: int | None, jumps: bool
    ) -> Visits:
        """Count stock downward from the most that is ever held, which puts a node exactly there."""
        capacity, (demand,) = self._table[0, 0], law.marginals
        top = min(capacity, (start + rule(start)).item())
        while True:
            step, unit = _steps([demand], top or capacity)
            # A rule with jumps has a first-order grid error, so it needs more cells.
            step = max(step / 8 if jumps else 2 * step, top / MAX_CHAIN_CELLS)
            if unit >= step and not cells:
                step = unit / 2 ** math.floor(math.log2(unit / step))
            elif top:
                step = top / (cells or math.ceil(top / step))
            size = max(math.ceil(top / step - 1e-9), 1)
            states = np.vstack([start, np.maximum(top - step * np.arange(size + 1), 0)[:, None]])
            actions = rule(states)
            stock = np.minimum(states + actions, capacity)
            # Stock beyond this is reached too late to matter.
            remote = start.item() + actions.max() * (1 + math.log(1e-12, self.discount))
            if min(stock.max(), remote) <= top * (1 + 1e-12):
                break
            top = min(capacity, top + step * math.ceil(max(stock.max() - top, top / 4) / step))
        move = Walk(demand.bins(step, size), [size], [0]).forward((top - stock) / step)
        return states, actions, discounted_visits(move, size + 1, self.discount)


def _outcome(demand: Marginal, stock: Array) -> tuple[Array, Array]:
    """The mean stock left over, and the mean demand not met."""
    leftover = demand.leftover(stock)
    return leftover, demand.mean - stock + leftover


def _steps(laws: list[Marginal], width: float) -> tuple[float, float]:
    """A grid step that resolves demand; and the unit in which it comes, or 0 if there is none."""
    steps = [max(law.spread / 200, law.mean / 10_000) for law in laws]
    step = min((step for step in steps if step > 0), default=width / 1024)
    return step, common_unit(laws, at_least=step / 8)


def _renew(gain: Array, level: int, discount: float, step: float, *laws: Marginal) -> list[Array]:
    """Solve e(y) = gain(y) + discount * E e(y - D) above `level`, with e = 0 up to it.

    The first law is that of D. Also return E e(y - D) under each law.
    """
    # Damping makes the wrap-around of the circular convolution negligible.
    size, damping = fft.next_fast_len(4 * len(gain), real=True), np.geomspace(1, 1e-3, len(gain))
    kernels = [law.bins(step, len(gain) - 1) for law in laws]
    spectra = [fft.rfft(kernel * damping[: len(kernel)], size) for kernel in kernels]
    above = np.arange(len(gain)) > level
    excess = fft.rfft(gain * above * damping, size) / (1 - discount * spectra[0])
    return [fft.irfft(excess * s, size)[: len(gain)] / damping * above for s in (1, *spectra)]
