from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fastrates import fit_rate
from fastrates.experiment import mean_interval, replicate

SIZES = 2 ** np.arange(4, 10)


def test_a_run_depends_on_its_index_and_the_seed_alone():
    def draw(rng):
        return rng.random(3)

    serial = replicate(draw, 6, rng=5)
    with ThreadPoolExecutor(2) as pool:
        assert (replicate(draw, 4, rng=5, workers=pool.map) == serial[:4]).all()
    assert (replicate(lambda rng: rng.random(3), 6, rng=5, workers=2) == serial).all()
    assert len(np.unique([serial, replicate(draw, 6, rng=6)])) == 36


@pytest.mark.parametrize(
    "bad", [{"runs": 0}, {"runs": 10**7}, {"workers": 0}, {"workers": "two"}, {"rng": -1}]
)
def test_replicate_names_a_bad_argument(bad):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(bad))} must"):
        replicate(lambda rng: 0, **{"runs": 2} | bad)


def test_mean_interval_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("container", [list, pd.Series, pd.DataFrame])
def test_one_curve_agrees_with_linregress(container):
    values = SIZES**-0.7 * np.random.default_rng(0).lognormal(0, 0.1, len(SIZES))
    line = stats.linregress(np.log(SIZES), np.log(values))
    margin = stats.t(4).ppf(0.975) * line.stderr
    fit = fit_rate(container(SIZES), container(values), independent=True)
    assert fit.interval == pytest.approx((line.slope - margin, line.slope + margin))


def test_the_interval_covers_the_slope_when_each_run_is_correlated():
    rng, hits, widths = np.random.default_rng(0), [], []
    for _ in range(60):
        shared = rng.lognormal(0, 0.5, (60, 1))
        low, high = fit_rate(SIZES, shared * SIZES**0.5 * rng.gamma(50, size=(60, 6))).interval
        hits.append(low <= 0.5 <= high)
        widths.append(high - low)
    assert np.mean(hits) >= 0.85
    # Resampling each size on its own would count the shared factor as noise, and give about 0.1.
    assert np.mean(widths) < 0.04


def test_the_median_ignores_a_wild_run():
    values = np.array([SIZES, SIZES, SIZES**3])
    assert fit_rate(SIZES, values, statistic=np.median).slope == pytest.approx(1)


def test_a_slope_that_hangs_on_one_run_has_no_finite_interval():
    values = np.zeros((20, len(SIZES)))
    values[0] = SIZES
    assert fit_rate(SIZES, values).interval == (-np.inf, np.inf)


def test_the_theory_line_carries_the_logarithm():
    values = 3 * SIZES**0.25 * np.log(SIZES) ** 2
    measured, theory = fit_rate(SIZES, values, log_power=2).plot(0.25).lines
    assert theory.get_ydata() == pytest.approx(measured.get_ydata())


@pytest.mark.parametrize(
    ("sizes", "values", "culprit"),
    [
        ([4, 4], [1, 2], "sizes"),
        ([0, 4], [1, 2], "sizes"),
        ([2, 4], [1, 0], "values"),
        ([2, 4], [1, np.nan], "values"),
        ([2, 4], np.ones((2, 3)), "values"),
    ],
)
def test_fit_rate_names_a_bad_argument(sizes, values, culprit):
    with pytest.raises(ValueError, match=f"^{culprit} must"):
        fit_rate(sizes, values)


@pytest.mark.parametrize("runs", [3, 6])
def test_the_interval_covers_the_slope_with_few_runs(runs):
    rng = np.random.default_rng(0)
    fits = [fit_rate(SIZES, SIZES * rng.gamma(9, size=(runs, 6))) for _ in range(100)]
    assert np.mean([fit.interval[0] <= 1 <= fit.interval[1] for fit in fits]) >= 0.85
    assert (
        0.85
        <= np.mean([(fit.band[0] <= 9 * SIZES) & (fit.band[1] >= 9 * SIZES) for fit in fits])
        < 0.99
    )


@pytest.mark.parametrize(
    "statistic", ["median", lambda table, axis: table.mean(), lambda table, axis: table[0] * np.nan]
)
def test_fit_rate_names_a_bad_statistic(statistic):
    with pytest.raises((TypeError, ValueError), match="statistic must"):
        fit_rate(SIZES, [SIZES, SIZES], statistic=statistic)


@pytest.mark.parametrize("task", [lambda rng: None, lambda rng: np.ones(rng.integers(1, 99))])
def test_replicate_refuses_missing_and_ragged_results(task):
    with pytest.raises((TypeError, ValueError), match="results of task"):
        replicate(task, 3)


def test_replicate_matches_labelled_results():
    table = replicate(lambda rng: pd.Series({"a": 1, "b": 2}).sample(2, random_state=rng), 20)
    assert (table == table[0]).all()


def test_an_executor_is_not_a_map():
    with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="executor.map"):
        replicate(lambda rng: 0, 2, workers=pool)


@pytest.mark.parametrize("runs", [1, 2])
def test_one_or_two_cumulative_curves_give_no_interval(runs):
    curves = np.random.default_rng(0).exponential(size=(runs, 512)).cumsum(axis=1)[:, SIZES - 1]
    fit = fit_rate(SIZES, curves.squeeze())
    assert fit.interval == (-np.inf, np.inf) and fit.slope == pytest.approx(1, abs=0.2)
    assert "inf" not in fit.plot().get_legend().get_texts()[0].get_text()


def test_the_interval_widens_when_a_few_runs_carry_the_variance():
    rng, steps = np.random.default_rng(0), np.diff(SIZES**0.5, prepend=0)
    tables = (rng.pareto(1.2, (150, 30, len(SIZES))) * steps).cumsum(axis=2)
    intervals = np.array([fit_rate(SIZES, table).interval for table in tables])
    assert np.mean((intervals[:, 0] <= 0.5) & (intervals[:, 1] >= 0.5)) >= 0.9


@pytest.mark.parametrize("label", [int, float, str, "n={}".format])
def test_a_table_labelled_by_size_is_matched(label):
    table = pd.DataFrame({label(n): [n**0.5, 2 * n**0.5, 3 * n**0.5] for n in SIZES[::-1]})
    for sizes in (SIZES, pd.Series(SIZES)):
        for values in (table, table.mean(), table.mean().to_frame()):
            assert fit_rate(sizes, values).slope == pytest.approx(0.5)
    with pytest.raises(ValueError, match="values cannot be matched to sizes"):
        fit_rate(2 * SIZES, table)


def test_columns_of_one_frame_are_matched_by_row():
    frame = pd.DataFrame({"n": [1, 2, 3], "loss": [1, 4, 9]}, index=[3, 1, 2])
    assert fit_rate(frame.n, frame.loss).slope == pytest.approx(2)
    frame.index = ["a", "b", "c"]
    assert fit_rate(frame.n, frame.loss[::-1]).slope == pytest.approx(2)
