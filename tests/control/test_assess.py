"""`assess` against laws whose answers are known. The full study is a benchmark."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from fastrates import control

SHOP = control.Inventory(200, 1, 0.5, 4, 0.95)
RATIO = 3 / 3.55


def history(law, n, memory=0.0, seed=0):
    shocks = np.random.default_rng(seed).normal(size=n + 100)
    scores = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)[100:]
    return law.ppf(stats.norm.cdf(scores))


@pytest.fixture(scope="module")
def report():
    return control.assess(SHOP, history(stats.gamma(2), 400))


@pytest.mark.parametrize(
    ("law", "memory"), [(stats.lomax(1.5), 0), (stats.nbinom(3, 0.1), 0), (stats.gamma(2), 0.7)]
)
def test_the_interval_covers_and_the_regret_is_about_right(law, memory):
    histories = [history(law, 200, memory, seed) for seed in range(200)]
    reports = [control.assess(SHOP, days, runs=40) for days in histories[:40]]
    # At a true coverage of 90%, 32 or more of 40 cover in 98% of studies.
    assert sum(low <= law.ppf(RATIO) <= high for low, high in (r.interval for r in reports)) >= 32
    policies = (control.learn(SHOP, days, split=False) for days in histories)
    truth = np.mean([control.regret(SHOP, policy, law) for policy in policies])
    assert 1 / 1.5 < np.mean([r.regret for r in reports]) / truth < 1.5


def test_the_policy_uses_every_day(report):
    level = np.quantile(history(stats.gamma(2), 400), RATIO, method="inverted_cdf")
    assert report.policy.action(0) == pytest.approx(level)
    assert report.interval[0] < level < report.interval[1]


def test_days_that_repeat_count_once():
    days = history(stats.gamma(2), 150)
    once, repeated = (control.assess(SHOP, np.repeat(days, times)) for times in (1, 6))
    assert 0.6 < np.ptp(repeated.interval) / np.ptp(once.interval) < 1.6
    assert 0.6 < repeated.regret / once.regret < 1.6


def test_halving_the_regret_takes_about_twice_the_data(report):
    assert report.samples_for(report.regret) == 400
    assert 800 <= report.samples_for(report.regret / 2) <= 1100
    with pytest.raises(ValueError, match="regret must be above 0"):
        report.samples_for(0)


def test_the_plot_sets_the_measured_slope_beside_both_rates(report):
    measured, fast, slow = report.plot().lines
    assert (
        "{:.2f} [{:.2f}, ".format(report.curve.slope, *report.curve.interval)
        in measured.get_label()
    )
    assert measured.get_xydata()[-1] == pytest.approx([400, report.regret])
    slopes = [np.polyfit(*np.log(line.get_xydata()).T, 1)[0] for line in (fast, slow)]
    assert slopes == pytest.approx([-1, -0.5])


def test_a_report_repeats_with_its_seed_and_can_be_pickled(report):
    again = control.assess(SHOP, pd.DataFrame({"units": history(stats.gamma(2), 400)}))
    assert (again.interval, again.regret) == (report.interval, report.regret)
    assert pickle.loads(pickle.dumps(report)).policy.action(1) == report.policy.action(1)


@pytest.mark.parametrize(("days", "level"), [([7] * 40, 7), ([2, 5] * 40, 5), ([0] * 40, 0)])
def test_a_certain_answer_has_no_regret(days, level):
    report = control.assess(SHOP, days, runs=40)
    assert (*report.interval, report.regret, report.samples_for(0)) == (level, level, 0, len(days))
    assert report.plot().texts


def test_items_are_matched_by_name_and_each_gets_an_interval():
    demand = pd.DataFrame({"b": history(stats.poisson(50), 90), "a": history(stats.poisson(5), 90)})
    shop = control.Inventory(pd.Series({"a": 100, "b": 100}), 1, 0.5, 4, 0.95)
    low, high = control.assess(shop, demand, pd.Series({"b": 10, "a": 0}), runs=40).interval
    best = stats.poisson([5, 50]).ppf(RATIO) - [0, 10]
    assert (low <= best).all() and (best <= high).all() and (high - low < 10).all()


def test_a_readers_problem_gets_about_students_interval_for_a_mean():
    def reward(x, a, w):
        return -((a - w) ** 2)

    noise = history(stats.norm(), 100)
    problem = control.Problem(lambda x, a, w: x, reward, (0, 1), (-3, 3), 0.5)
    report = control.assess(problem, noise, runs=40, cells=2)
    student = stats.ttest_1samp(noise, 0).confidence_interval()
    assert report.interval[0] < noise.mean() < report.interval[1]
    assert 0.8 < np.ptp(report.interval) / np.ptp(student) < 1.6
    assert 0.5 < report.regret / (1 / 100 / (1 - 0.5)) < 2


@pytest.mark.parametrize(
    ("shortage_cost", "days", "words"),
    [
        (4, [3, 1, 2], "at least 30"),
        (4, np.sort(history(stats.gamma(2), 300)), "drift, or are sorted"),
        (200, history(stats.gamma(2), 100), "too few to bound"),
        (4, [1.0] * 40 + [np.nan], "row 40"),
    ],
)
def test_a_history_that_cannot_answer_is_refused(shortage_cost, days, words):
    with pytest.raises(ValueError, match=words):
        control.assess(control.Inventory(200, 1, 0.5, shortage_cost, 0.95), days)
