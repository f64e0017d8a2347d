import numpy as np
import pytest
from scipy import stats

from fastrates import trade

NOISES = {
    "symmetric": lambda rng, shape: rng.standard_t(1.5, shape),
    "right": lambda rng, shape: rng.pareto(1.5, shape) - 2,
    "left": lambda rng, shape: 2 - rng.pareto(1.5, shape),
    "tied": lambda rng, shape: rng.poisson(0.1, shape) - 0.1,
    "spikes": lambda rng, shape: rng.random(shape) + 200 * (rng.random(shape) < 0.005) - 1.5,
}


def log(noise, size, width=4, seed=0):
    rng = np.random.default_rng(seed)
    contexts = rng.random((size, width))
    return contexts, contexts.sum(axis=1) + NOISES[noise](rng, (2, size))


def prices(contexts, valuations):
    return trade.replay(trade.Adaptive(), contexts, *valuations).prices[1:]


def fitted(contexts, valuations):
    return trade.Adaptive().fit(trade.History(contexts, *valuations, len(contexts)))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(("unit", "shift"), [(1, 100), (1e-9, 0), (1e9, 0), (-3.7, 1e4)])
def test_prices_follow_the_unit_and_origin_of_valuations(noise, constant, unit, shift):
    contexts, valuations = log(noise, 600)
    if constant:
        contexts = np.c_[contexts, np.full(600, 0.3)]
    moved = prices(contexts, unit * valuations + shift)
    assert (moved - shift) / unit == pytest.approx(prices(contexts, valuations), abs=1e-6)


@pytest.mark.parametrize("noise", NOISES)
def test_any_affine_description_of_the_contexts_gives_the_same_prices(noise):
    contexts, valuations = log(noise, 500)
    mixed = contexts @ np.random.default_rng(1).standard_normal((4, 6)) * np.logspace(-6, 9, 6)
    other = np.c_[mixed, np.zeros(500), np.full(500, 2e9)]
    expected = fitted(contexts, valuations)(contexts)
    assert fitted(other, valuations)(other) == pytest.approx(expected, abs=1e-6)
    assert fitted(contexts + 1e6, valuations)(contexts + 1e6) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("noise", "tolerance"),
    [("symmetric", 0.03), ("right", 0.2), ("left", 0.2), ("tied", 0.005), ("spikes", 0.12)],
)
def test_it_finds_the_mean_and_not_the_bulk(noise, tolerance):
    # Each skewed law has its median at least seven tolerances away from its mean.
    contexts, valuations = log(noise, 100_000, width=2)
    errors = fitted(contexts, valuations)(contexts) - contexts.sum(axis=1)
    assert np.abs(errors).max() < tolerance


@pytest.mark.parametrize("scale", [lambda x: 3 * x, lambda x: 2 * x - 1])
def test_skew_that_depends_on_the_context_corrects_the_slope(scale):
    rng = np.random.default_rng(0)
    x = rng.random(100_000)
    valuations = x + scale(x) * (rng.pareto(2.5, (2, len(x))) - 2 / 3)
    assert fitted(x[:, None], valuations)(np.eye(2)[:, 1:]) == pytest.approx([0, 1], abs=0.04)


@pytest.mark.parametrize(
    ("spikes", "price"), [(1, 0), (3, 0), (5, 5), (16, 16), (17, 17), (40, 40)]
)
def test_far_values_count_once_there_are_five(spikes, price):
    valuations = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 5000))
    valuations[0, :spikes] = 10_000
    ones = np.ones((5000, 1))
    assert fitted(ones, valuations)(ones[:1]) == pytest.approx([price], abs=0.02)


@pytest.mark.parametrize(("up", "down"), [(6, 2), (12, 7), (30, 40)])
def test_jumps_in_both_directions_are_taken_to_cancel(up, down):
    valuations = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 5000))
    valuations[0, :up], valuations[1, :down] = 1000, -1000
    assert fitted(np.ones((5000, 1)), valuations).intercept == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("noise", ["symmetric", "right", "left"])
@pytest.mark.parametrize("size", [60, 3000])
def test_one_freak_value_in_either_tail_costs_no_more_than_sampling_error(noise, size):
    contexts, valuations = log(noise, size, width=1)
    clean = fitted(contexts, valuations)(contexts)
    for freak in (1e12, -1e12):
        valuations[0, 0] = freak
        # With a tail index of 1.5, the sampling error itself is of order size ** (-1 / 3).
        assert np.abs(fitted(contexts, valuations)(contexts) - clean).max() < 4 * size ** (-1 / 3)


def test_without_noise_it_is_exact_once_the_contexts_span():
    contexts = np.random.default_rng(0).random((40, 5))
    values = 7 + contexts @ [1, -2, 3, 0, 5]
    assert prices(contexts, [values, values])[8:] == pytest.approx(values[9:])
    assert prices(contexts, np.full((2, 40), 5.0)) == pytest.approx(5)
    assert prices(np.zeros((40, 2)), np.zeros((2, 40))) == pytest.approx(0)


@pytest.mark.parametrize(
    ("law", "efficient"), [(stats.t(1.3), 2.05), (stats.norm(), 1), (stats.uniform(-1, 2), 1 / 3)]
)
def test_under_symmetry_it_is_about_as_precise_as_the_best_huber_fit(law, efficient):
    # `efficient` is the least of E min(r^2, c^2) / P(|r| <= c)^2 over all thresholds c.
    rng, ones = np.random.default_rng(0), np.ones((2000, 1))
    errors = [fitted(ones, law.rvs((2, 2000), random_state=rng)).intercept for _ in range(400)]
    assert 4000 * np.mean(np.square(errors)) < 1.25 * efficient


def test_awkward_logs_give_finite_prices():
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = int(2 ** rng.uniform(0, 8)), rng.choice([1, 3, 30])
        contexts = rng.choice([rng.standard_cauchy(shape), rng.integers(2, size=shape)])
        common = rng.choice([0, 1, 1e6]) * rng.standard_t(0.5, len(contexts))
        own = rng.choice([0, 1e-7, 1]) * rng.standard_t(0.5, (2, len(contexts)))
        assert np.isfinite(fitted(contexts, common + own)(contexts)).all()


@pytest.mark.parametrize(
    ("law", "order", "norm", "factor"),
    [(stats.t(1.5), 1.4, 6, 5), (stats.pareto(1.5, loc=-3), 1.4, 6, 5), (stats.norm(), 2, 1, 2)],
)
def test_it_has_less_regret_than_the_papers_algorithm(law, order, norm, factor):
    market = trade.Market(
        lambda x: x.sum(axis=1) / 5**0.5,
        lambda rng, n: np.c_[np.ones(n), rng.random((n, 4))] / 5**0.5,
        law,
    )
    ours, theirs = (
        trade.simulate(market, learner, 4095, runs=12).regret[:, -1].mean()
        for learner in (trade.Adaptive(), trade.TruncatedLinear(order, norm, 1))
    )
    assert factor * ours < theirs


def test_the_refits_together_read_each_round_a_bounded_number_of_times():
    starts = [1]
    while starts[-1] < 2**26:
        starts.append(trade.Adaptive().next_epoch(starts[-1]))
    assert sum(starts) < 6.1 * starts[-1]


@pytest.mark.parametrize("wild", [999, -30, 1e12])
@pytest.mark.parametrize(("size", "count"), [(5000, 1), (5000, 100), (200, 1)])
@pytest.mark.parametrize("kind", ["uniform", "indicator"])
def test_wild_contexts_leave_the_slopes_alone(wild, size, count, kind):
    rng = np.random.default_rng(0)
    contexts = rng.random((size, 2))
    if kind == "indicator":
        contexts[:, 0] = contexts[:, 0] < 0.2
    valuations = contexts @ [10, 1] + 0.3 * rng.standard_t(1.5, (2, size))
    contexts[:count, 0] = wild
    assert fitted(contexts, valuations).slopes == pytest.approx([10, 1], abs=3.5 / size**0.5)


def test_far_contexts_that_fit_the_line_still_sharpen_it():
    rng = np.random.default_rng(0)
    contexts = np.r_[rng.random(500), 1000 + rng.random(5)][:, None]
    valuations = 2 * contexts[:, 0] + rng.standard_normal((2, 505))
    assert fitted(contexts, valuations).slopes == pytest.approx([2], abs=1e-3)
