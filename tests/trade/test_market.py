"""The epoch loop: what learners see, and how regret is added up."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastrates import trade
from fastrates.trade.market import BLOCK


def market(noise=None, other=None, **changes):
    parts = {"value": lambda x: x[:, 0], "contexts": lambda rng, n: rng.random((n, 1))} | changes
    return trade.Market(**parts, noise=stats.t(1.5) if noise is None else noise, other=other)


class Custom(trade.Learner):
    def __init__(self, fit, pooled=False, next_epoch=lambda start: 2 * start):
        self.make_rule, self.pooled, self.next_epoch = fit, pooled, next_epoch

    def fit(self, history):
        return self.make_rule(history)


def histories(horizon, traders=None, **options):
    seen = []
    learner = Custom(lambda history: seen.append(history) or (lambda x: x[:, 0]), **options)
    trade.simulate(traders or market(), learner, horizon, runs=1)
    return seen


@pytest.mark.parametrize("horizon", [1, 2, 3, 100, BLOCK - 1, BLOCK, 2 * BLOCK + 5])
def test_regret_adds_up_at_any_horizon(horizon):
    laws = stats.expon(-1), stats.norm()
    constant = market(*laws, contexts=lambda rng, n: np.ones(n))
    result = trade.simulate(constant, Custom(lambda history: lambda x: 1.5 * x), horizon, runs=2)
    opening, later = trade.price_regret([-1, 0.5], *laws)
    assert result.rounds[-1] == horizon
    assert_allclose(result.regret, [opening + later * (result.rounds - 1)] * 2)


def test_epochs_double_and_cover_the_last_round():
    assert [len(history.first) for history in histories(16)] == [1, 2, 4, 8]
    assert [len(history.first) for history in histories(15, pooled=True)] == [1, 3, 7]


def test_every_schedule_meets_the_same_traders():
    horizon = 3 * BLOCK
    pooled = histories(horizon, pooled=True, next_epoch=lambda start: start + 1 + start // 7)[-1]
    for part in ("contexts", "first", "second"):
        joined = np.concatenate([getattr(history, part) for history in histories(horizon)])
        assert_array_equal(joined, getattr(pooled, part)[: len(joined)])


def test_runs_depend_on_their_index_alone():
    def regret(**options):
        return trade.simulate(market(), trade.TruncatedLinear(1.4, 6, 1), 50, **options).regret

    expected = regret(runs=3)
    assert len(set(expected[:, -1])) == 3
    assert_array_equal(regret(runs=5)[:3], expected)
    assert_array_equal(regret(runs=3, workers=2), expected)
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(regret(runs=3, workers=pool.map), expected)
    assert (regret(runs=3, rng=1)[:, -1] != expected[:, -1]).all()


def test_no_state_survives_a_run():
    class Counter(trade.Learner):
        def __init__(self):
            self.fits = []

        def fit(self, history):
            self.fits.append(len(history.first))
            return lambda x: x[:, 0] + len(self.fits)

    learner = Counter()
    regret = trade.simulate(market(value=lambda x: x[:, 0]), learner, 9, runs=2).regret
    assert_allclose(*np.diff(regret))
    assert learner.fits == []


@pytest.mark.parametrize(
    "fit", [lambda history: history.first.fill(0), lambda history: lambda x: x.fill(0)]
)
def test_learners_cannot_write_to_the_data(fit):
    with pytest.raises(ValueError, match="read-only"):
        trade.simulate(market(), Custom(fit), 4)


def test_prices_ignore_the_present_and_the_future():
    contexts, first, second = market().sample(40)
    changed = first + 5 * (np.arange(40) >= 15)
    before, after = (
        trade.replay(trade.LeastSquares(), contexts, v, second) for v in (first, changed)
    )
    assert_array_equal(before.prices[:31], after.prices[:31])
    assert (before.prices[31:] != after.prices[31:]).all()


@pytest.mark.parametrize(
    "noise",
    [
        trade.Scaled(stats.expon(-1), lambda x: 1 + 3 * x[:, 0]),
        trade.Scaled([-2, -1, 3], lambda x: 0.2 + x),
        lambda x: stats.gamma(2, loc=-2 * (0.3 + x[:, 0]), scale=0.3 + x[:, 0]),
        lambda x: stats.logistic(scale=0.3 + x),
        lambda x: trade.Bumps([0, 3], np.hstack([1 - x / 2, x / 2])).centred(),
    ],
)
def test_exact_regret_matches_realised_gains(noise):
    traders, size = market(noise, stats.laplace()), 200_000
    learner = Custom(lambda history: lambda x: 2 * x[:, 0] + 0.5)
    contexts, *valuations = traders.sample(size)
    lost = trade.realised_gain(contexts[:, 0], *valuations)
    lost -= trade.replay(learner, contexts, *valuations).gains
    exact = trade.simulate(traders, learner, size, runs=1).regret[0, -1] / size
    assert abs(lost.mean() - exact) < 4 * stats.sem(lost) < exact / 10


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2.5}, "horizon"),
        ({"horizon": 10**12}, "horizon"),
        ({"horizon": 2**26, "market": market(contexts=lambda rng, n: np.ones((n, 9)))}, "horizon"),
        ({"rounds": [11]}, "rounds"),
        ({"horizon": 1000, "rounds": range(1, 1000), "runs": 10**6}, "runs times"),
        ({"market": market(lambda x: x[:, 0] - x.mean())}, "not draws"),
        ({"learner": trade.LeastSquares}, "instance"),
        ({"learner": Custom(lambda history: 1.0)}, "function of contexts"),
        ({"learner": Custom(lambda history: lambda x: x * np.nan)}, "prices must be finite"),
        ({"learner": Custom(lambda history: lambda x: 1.0)}, "prices must have shape"),
        ({"learner": Custom(None, next_epoch=lambda start: start)}, "next_epoch"),
        ({"market": market(value=lambda x: x[1:, 0])}, "value"),
        ({"market": market(contexts=lambda rng, n: np.ones((1, n)))}, "contexts"),
        ({"market": market(lambda x: stats.norm(x[:, 0]))}, "mean zero"),
        ({"market": market(lambda x: stats.norm(0, [1, 2]))}, "one law"),
        ({"market": market(trade.Scaled([-1, 1], lambda x: -x))}, "scale"),
        (
            {
                "learner": trade.TruncatedCells(2, 1, 1),
                "market": market(contexts=lambda rng, n: -np.ones(n)),
            },
            "cube",
        ),
    ],
)
def test_bad_input(changes, message):
    arguments = {"market": market(), "learner": trade.LeastSquares(), "horizon": 10} | changes
    with pytest.raises((TypeError, ValueError), match=message):
        trade.simulate(**arguments)
