import numpy as np
import pytest
from scipy import stats

from fastrates import control
from fastrates.laws import as_joint

TABLE = stats.rv_discrete(values=([0.5, 2, 7], [0.2, 0.5, 0.3]))
LAWS = [
    stats.gamma(0.5),
    stats.norm(50, 2),
    stats.lognorm(1),
    stats.triang(0.3, 1, 4),
    stats.expon,
    stats.poisson(3, loc=0.1),
    stats.poisson(1e5),
    stats.geom(0.01),
    stats.randint(2, 9),
    TABLE,
    TABLE(loc=1),
]


@pytest.mark.parametrize("law", LAWS)
def test_tables_and_bins_keep_the_moments(law):
    (marginal,) = as_joint(law).marginals
    levels = np.array([0.01, 0.37, 0.9])
    assert marginal.quantile(levels) == pytest.approx(law.ppf(levels), rel=1e-7)
    step = law.ppf(1 - 1e-12) / 500
    mass = marginal.bins(step, 600)
    assert mass.min() > -1e-9
    assert mass @ np.arange(len(mass)) * step == pytest.approx(law.mean(), rel=1e-7)
    top = marginal.knots[-1]
    assert marginal.leftover_square(top) == pytest.approx((top - law.mean()) ** 2 + law.var())
    assert marginal.mean_square == pytest.approx(law.mean() ** 2 + law.var())


def test_a_law_with_no_skewness_raises_no_warning():
    assert as_joint(stats.yulesimon(1.5)).marginals[0].mean == pytest.approx(3)


def test_draws_keep_a_fractional_shift():
    draws = control.Mixture([stats.poisson(2, loc=0.5)]).sample(10_000, rng=0)
    assert (draws % 1 == 0.5).all() and draws.mean() == pytest.approx(2.5, abs=0.06)


def test_a_mixture_of_an_atom_and_a_density():
    demand = control.Mixture([stats.randint(0, 1), stats.expon()], [0.6, 0.4])
    (marginal,) = demand.marginals
    assert marginal.quantile(np.array([0.5, 0.8])) == pytest.approx([0, np.log(2)], abs=1e-9)
    assert marginal.leftover(2) == pytest.approx(2 - 0.4 * (1 - np.exp(-2)))
    assert (demand.sample(10_000, rng=0) == 0).mean() == pytest.approx(0.6, abs=0.02)


def test_a_correlated_law_and_its_sample_give_the_same_answer():
    calm, busy = stats.uniform(0, 0.2), stats.uniform(2, 0.2)
    together = control.Mixture([[calm, calm], [busy, busy]])
    opposed = control.Mixture([[calm, busy], [busy, calm]])
    problem = control.ServiceAllocation(6, 2.5, 1, [1, 2], 0.9)
    laws = (together, together.sample(100_000, rng=0), opposed)
    exact, sampled, other = (control.solve(problem, law, 24).value(0) for law in laws)
    assert sampled == pytest.approx(exact, rel=0.02)
    assert exact < 1.1 * other


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: as_joint(stats.gamma), "needs its parameters"),
        (lambda: as_joint(stats.gamma(-1)), "not valid for gamma"),
        (lambda: as_joint(stats.gamma([1, 2])), "list one law for each"),
        (lambda: as_joint(stats.multivariate_normal([0, 0])), "one variable"),
        (lambda: as_joint([stats.expon(), [1, 2]]), "a list of these"),
        (lambda: as_joint(stats.ecdf([1, 2])), "noise must hold real numbers"),
        (lambda: control.Mixture(stats.expon()), "components"),
        (lambda: as_joint(stats.randint(0, 10**9)), "likely values"),
        (lambda: control.Mixture([stats.expon()] * 2, [0.5, 0.6]), "weights"),
        (lambda: control.Mixture([[stats.expon()], [stats.expon()] * 2]), "components"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
