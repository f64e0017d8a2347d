"""Does `control.assess` tell the truth? Draw histories from known laws, and count.

The method was settled on gamma(2), pareto(1.5) and Poisson demands of mean 1, 6 and 20. The panel
below was listed afterwards; its last case is built to defeat the estimate of regret.
"""

import time

import numpy as np
from scipy import signal, stats
from timing import best_time, sizes_row

from fastrates import control

HISTORIES = 100
# The true mean regret needs no resampling, so it can afford many more.
TRUTH_HISTORIES = 1000
WEEK = np.array([0.7, 0.8, 0.85, 0.9, 1.1, 1.65, 1.0])
SHOP = control.Inventory(1000, 1, 0.3, 3, 0.9)


def days(law, memory=0.0):
    """Days of this law, whose normal scores follow an autoregression with coefficient `memory`."""

    def draw(n, rng):
        if law.dist.name == "yulesimon":
            return law.rvs(n, random_state=rng)  # SciPy's quantiles fail far out in this tail
        shocks = rng.normal(size=n) * np.r_[1, np.full(n - 1, np.sqrt(1 - memory**2))]
        return law.ppf(stats.norm.cdf(signal.lfilter([1], [1, -memory], shocks)))

    return law, draw


def restaurant():
    """A weekly cycle, times a factor that wanders over a few days."""
    _, wander = days(stats.gamma(9, scale=3), 0.4)
    law = control.Mixture([stats.gamma(9, scale=3 * level) for level in WEEK])
    return law, lambda n, rng: wander(n, rng) * np.resize(np.roll(WEEK, rng.integers(7)), n)


PANEL = {
    "lognormal, 45 days": (*days(stats.lognorm(0.6, scale=20)), 45),
    "Weibull, 365 days": (*days(stats.weibull_min(1.5, scale=30)), 365),
    "Lomax of index 1.3, 120 days": (*days(stats.lomax(1.3, scale=10)), 120),
    "negative binomial, 90 days": (*days(stats.nbinom(4, 0.15)), 90),
    "Poisson 12, 90 days": (*days(stats.poisson(12)), 90),
    "Poisson 3, 200 days": (*days(stats.poisson(3)), 200),
    "Yule–Simon of index 1.2, 150 days": (*days(stats.yulesimon(1.2)), 150),
    "lognormal with memory 0.5, 120 days": (*days(stats.lognorm(0.6, scale=20), 0.5), 120),
    "negative binomial with memory 0.8, 365 days": (*days(stats.nbinom(4, 0.15), 0.8), 365),
    "a weekly cycle with memory, 365 days": (*restaurant(), 365),
    # Two levels are all but equally good, so the true regret is tiny, and no history can show it.
    "Poisson 6.1, a near tie on purpose, 180 days": (*days(stats.poisson(6.1)), 180),
}


def true_regret(law, draw, n, rng):
    policies = (control.learn(SHOP, draw(n, rng), split=False) for _ in range(TRUTH_HISTORIES))
    return np.mean([control.regret(SHOP, policy, law) for policy in policies])


def study(case, law, draw, n):
    rng, best = np.random.default_rng(0), control.solve(SHOP, law).action(0)
    reports, started = [], time.process_time()
    for _ in range(HISTORIES):
        try:
            reports.append(control.assess(SHOP, draw(n, rng), rng=rng))
        except ValueError:
            continue
    seconds = (time.process_time() - started) / HISTORIES
    covered = np.mean([report.interval[0] <= best <= report.interval[1] for report in reports])
    truth = true_regret(law, draw, n, rng)
    ratio = np.mean([report.regret for report in reports]) / truth
    falling = [report for report in reports if report.curve and report.curve.slope < -0.25]
    asked = int(np.median([report.samples_for(report.regret / 2) for report in falling]))
    left = true_regret(law, draw, asked, rng) / truth
    yield {
        "case": f"{case}: coverage",
        "measured": 100 * covered,
        "unit": "%",
        "target": ">= 90",
        "detail": f"{len(reports)} of {HISTORIES} histories answered, in {seconds:.2f} s each",
    }
    yield {
        "case": f"{case}: regret off by",
        "measured": max(ratio, 1 / ratio),
        "unit": "times",
        "target": "<= 1.5",
        "detail": f"estimate over truth {ratio:.2f}; the {asked} days to halve it leave {left:.0%}",
    }


def measure():
    rng = np.random.default_rng(0)
    histories = {n: rng.gamma(3, 10, n) for n in (60, 730, 20_000)}
    seconds = {n: best_time(lambda h=h: control.assess(SHOP, h)) for n, h in histories.items()}
    rows = [sizes_row("One item", "days", seconds) | {"target": "< 1000"}]
    return rows + [row for case, market in PANEL.items() for row in study(case, *market)]
