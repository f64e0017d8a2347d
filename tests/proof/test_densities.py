import numpy as np
import pytest
import sympy as sp
from scipy.integrate import cumulative_trapezoid

from fastrates.proof.checker import check
from fastrates.proof.densities import density, integrate_densities, tents

x, y, delta, mu = sp.symbols("x y delta mu", real=True)


def gain(f, g, low=-sp.oo, high=sp.oo):
    above = sp.Integral((x - y) * f(x) * g(y), (x, delta, high), (y, low, delta))
    return above + sp.Integral((y - x) * f(x) * g(y), (x, low, delta), (y, delta, high))


def test_rewriting_matches_direct_integration_of_two_laws():
    f, g = density("xi", mean=sp.Rational(1, 2)), density("zeta", mean=sp.Rational(2, 3))
    values = {
        f.cdf(delta): delta,
        f.lower_mean(delta): delta**2 / 2,
        g.cdf(delta): delta**2,
        g.lower_mean(delta): 2 * delta**3 / 3,
    }
    direct = gain(lambda t: 1, lambda t: 2 * t, 0, 1).doit()
    assert sp.expand(integrate_densities(gain(f, g)).subs(values) - direct) == 0


def test_the_derivative_formula_needs_zero_means():
    f, g = density("xi", mean=mu), density("zeta")
    claim = sp.Eq(sp.Derivative(gain(f, g), delta), -delta * (f(delta) + g(delta)))
    assert check(claim).status == "refuted"
    verdict = check(claim, [sp.Eq(mu, 0)])
    assert verdict and "almost everywhere" in verdict.method


def test_bounds():
    f = density("xi")
    assert check(sp.And(f(x) >= 0, f.cdf(x) >= 0, f.cdf(x) <= 1))
    assert check(f(x) <= 1).status == "refuted"


def test_a_density_cannot_be_differentiated_in_its_mean():
    f = density("xi", mean=mu)
    assert check(sp.Eq(sp.Derivative(sp.Integral(f(x), (x, 0, 1)), mu), 0)).status == "undecided"


def test_other_integrands_are_refused():
    f = density("xi")
    for body in (x**2 * f(x), f(x) ** 2, f(2 * x), sp.exp(x) * f(x), f(x) + 1, f.cdf(x)):
        with pytest.raises(ValueError, match="only definite integrals"):
            integrate_densities(sp.Integral(body, (x, 0, 1)))


def test_names_and_means():
    assert sp.latex(density("xi")(x)).startswith(r"f_{\xi}")
    assert density("xi") is density("xi", 0) is not density("xi", 1)
    with pytest.raises(ValueError, match="mean must be exact"):
        density("xi", 0.5)


def test_the_concrete_density_has_its_mass_mean_cdf_and_lower_mean():
    f, mean = density("xi"), sp.Rational(1, 5)
    formulas = tents(f, mean, width=sp.Rational(3, 2), skew=sp.Rational(1, 2))
    pdf, cdf, lower = (sp.lambdify(*formulas[g].args, "math") for g in (f, f.cdf, f.lower_mean))
    grid = np.linspace(-3, 4, 7001)
    heights = np.array([pdf(t) for t in grid])
    for formula, body in ((cdf, heights), (lower, grid * heights)):
        areas = cumulative_trapezoid(body, grid, initial=0)
        assert [formula(t) for t in grid[::100]] == pytest.approx(areas[::100], abs=1e-6)
    assert heights.min() == 0 and (cdf(4), lower(4)) == pytest.approx((1, 0.2))
