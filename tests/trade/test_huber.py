import numpy as np
import pytest
from scipy import optimize, special, stats

from fastrates.trade import huber, huber_fit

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
    monkeypatch.setattr(huber, "MAX_STEPS", 1)
    with pytest.raises(RuntimeError, match="did not converge"):
        huber_fit(*sample(4), 1)


def test_a_huge_threshold_gives_least_squares():
    rng = np.random.default_rng(0)
    contexts, responses = rng.random((50, 2)), rng.standard_t(1.5, 50)
    expected = np.linalg.lstsq(contexts, responses)[0]
    assert huber_fit(contexts, responses, 1e300) == pytest.approx(expected)
