import numpy as np
import pytest
from scipy import optimize, special, stats

from fastrates import trade
from fastrates.trade import huber_fit, regression

# Brownlee's stack loss data: air flow, water temperature, acid concentration, stack loss.
STACK_LOSS = np.array(
    [
        [80, 80, 75, 62, 62, 62, 62, 62, 58, 58, 58, 58, 58, 58, 50, 50, 50, 50, 50, 56, 70],
        [27, 27, 25, 24, 22, 23, 24, 24, 23, 18, 18, 17, 18, 19, 18, 18, 19, 19, 20, 20, 20],
        [89, 88, 90, 87, 87, 87, 93, 93, 87, 80, 89, 88, 82, 93, 89, 86, 72, 79, 80, 82, 91],
        [42, 37, 37, 28, 18, 18, 19, 20, 15, 14, 14, 13, 11, 12, 8, 7, 8, 8, 9, 15, 15],
    ]
)


def sample(seed, size=300, width=4):
    rng = np.random.default_rng(seed)
    x = np.c_[np.ones(size), rng.standard_normal((size, width - 1))]
    return x, x @ rng.standard_normal(width) + rng.standard_t(1.2, size)


def test_stack_loss_matches_statsmodels_rlm():
    x, y = np.c_[np.ones(21), STACK_LOSS[:3].T], STACK_LOSS[3]
    scale = 1.0
    for _ in range(60):
        fit = huber_fit(x, y, 1.345 * scale)
        scale = np.median(np.abs(y - x @ fit)) / stats.norm.ppf(0.75)
    assert fit == pytest.approx([-41.0265, 0.8294, 0.9261, -0.1278], abs=5e-5)


@pytest.mark.parametrize("threshold", [0.05, 1, 20])
@pytest.mark.parametrize("size", [30, 20_000])
def test_agrees_with_a_general_minimiser(threshold, size):
    x, y = sample(0, size)

    def loss(coefficients):
        return special.huber(threshold, y - x @ coefficients).mean()

    best, fit = optimize.minimize(loss, np.zeros(4), tol=1e-10), huber_fit(x, y, threshold)
    assert loss(fit) <= best.fun + 1e-12
    assert fit == pytest.approx(best.x, abs=1e-3)


def test_extreme_thresholds_give_least_squares_and_least_deviations():
    x, y = sample(1)
    assert huber_fit(x, y, 1e15) == pytest.approx(np.linalg.lstsq(x, y)[0])
    dual = optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(4), bounds=(-1, 1))
    assert huber_fit(x, y, 1e-8) == pytest.approx(-dual.eqlin.marginals, abs=1e-6)


def test_the_size_of_an_outlier_does_not_matter():
    x, y = sample(2)
    near, far = (huber_fit(x, np.r_[outlier, y[1:]], 1) for outlier in (1e3, 1e200))
    assert far == pytest.approx(near)


def test_columns_may_be_collinear_zero_or_in_any_unit():
    x, y = sample(3)
    awkward = np.c_[x * [1e-12, 1, 1e12, 1], x[:, 1] + x[:, 3], np.zeros(len(x))]
    assert awkward @ huber_fit(awkward, y, 1) == pytest.approx(x @ huber_fit(x, y, 1))
    assert x[:2] @ huber_fit(x[:2], y[:2], 1) == pytest.approx(y[:2])
    assert huber_fit(np.zeros((3, 2)), [1, 2, 3], 1).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 1], [1, 2], 0), "threshold"),
        (([1, 1], [1, np.nan], 1), "responses"),
        (([1, np.inf], [1, 2], 1), "contexts"),
        (([1, 1], [1, 2, 3], 1), "shapes"),
        (([], [], 1), "at least one"),
    ],
)
def test_bad_input_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        huber_fit(*arguments)


def test_an_unconverged_fit_raises(monkeypatch):
    monkeypatch.setattr(regression, "MAX_STEPS", 1)
    with pytest.raises(RuntimeError, match="did not converge"):
        huber_fit(*sample(4), 1)


def test_a_huge_threshold_gives_least_squares():
    rng = np.random.default_rng(0)
    contexts, responses = rng.random((50, 2)), rng.standard_t(1.5, 50)
    expected = np.linalg.lstsq(contexts, responses)[0]
    assert huber_fit(contexts, responses, 1e300) == pytest.approx(expected)


def fits(contexts, responses):
    """The fitted values of each regression that has no intercept of its own, then of `Adaptive`."""
    history = trade.History(contexts, responses, responses, 1000)
    learners = [trade.LeastSquares(), trade.TruncatedLinear(2, 1e3, 1e3), trade.Adaptive()]
    return [learner.fit(history)(history.contexts) for learner in learners]


@pytest.mark.parametrize("start", [1.7e9, 1.7e12, -1.7e14])
def test_a_line_in_a_clock_keeps_its_slope(start):
    ticks = np.arange(500.0)
    contexts, line = np.c_[np.ones(500), start + ticks], 3 + 0.08 * ticks
    assert huber_fit(contexts, line, 1) == pytest.approx([3 - 0.08 * start, 0.08], rel=1e-9)
    assert np.array(fits(contexts, line)) == pytest.approx(np.array([line] * 3), abs=1e-8)
    rule = trade.replay(trade.MedianOfMeans(), contexts, line, line).rule
    assert rule.coefficients[1] == pytest.approx(0.08, rel=0.02)


@pytest.mark.parametrize("constant", ["one column", "two columns", "indicators", "round-off"])
@pytest.mark.parametrize("seed", range(8))
def test_no_shift_or_scale_of_a_column_changes_a_fit(constant, seed):
    rng = np.random.default_rng(seed)
    x, group = rng.integers(1000, size=(200, 3)), rng.integers(3, size=200)
    ones = {
        "one column": np.ones(200),
        "two columns": np.ones((200, 2)),
        "indicators": np.eye(3)[group],
        "round-off": np.where(group, 0.3, 0.1 + 0.2),
    }[constant]
    y = x @ [0.01, -0.02, 0.03] + rng.standard_normal(200)
    plain = np.c_[ones, x, x[:, 0] - x[:, 1]]
    moved = plain + np.r_[np.zeros(plain.shape[1] - 4), np.round(10 ** rng.uniform(0, 12, 4))]
    moved *= 2.0 ** rng.integers(-300, 300, plain.shape[1])
    expected = plain @ np.linalg.lstsq(plain, y, rcond=1e-12)[0]
    squares, _, adaptive = fits(moved, y)
    assert squares == pytest.approx(expected, abs=1e-4)
    assert adaptive == pytest.approx(fits(plain, y)[2], abs=1e-6)


def test_two_clocks_and_no_constant_keep_their_difference():
    rng = np.random.default_rng(0)
    opened, lasted = 1.7e12 + np.arange(300.0), rng.integers(100, size=300)
    contexts = np.c_[opened, opened + lasted]
    assert huber_fit(contexts, 2 * lasted, 1) == pytest.approx([-2, 2])
    assert fits(contexts, 2 * lasted)[0] == pytest.approx(2 * lasted, abs=1e-6)


def test_one_clock_in_two_units_is_no_intercept():
    clock = 1.7e12 + np.arange(300.0)
    assert fits(np.c_[clock, clock / 1000], np.arange(300))[0] == pytest.approx(149.5, abs=1e-3)
