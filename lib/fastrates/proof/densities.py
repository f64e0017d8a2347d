"""Arbitrary probability densities, and their integrals against straight lines."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import sympy as sp

from fastrates.proof.core.language import OfDensity, parts
from fastrates.proof.verbatim import build


class _Antiderivative(OfDensity):
    is_continuous = True

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {-sp.oo: sp.S.Zero, sp.oo: cls.mean if cls.degree else sp.S.One}.get(x)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.args[0] ** self.degree * type(self).integrand(self.args[0])


def density(name: str | sp.Symbol, mean: Any = 0) -> Any:
    """Return a SymPy function that stands for any probability density with this mean.

    Parameters
    ----------
    name
        The subscript: ``density("xi")`` prints as :math:`f_\\xi`.
    mean
        An exact number or an expression.

    Returns
    -------
    function
        The density ``f``. ``f.cdf(x)`` is the integral of ``f(t)`` up to ``x``, and
        ``f.lower_mean(x)`` is that of ``t * f(t)``.

    Examples
    --------
    >>> import sympy as sp
    >>> from fastrates.proof.densities import density
    >>> f, x = density("xi"), sp.Symbol("x", real=True)
    >>> f.lower_mean(x).diff(x)
    x*f_xi(x)
    """
    mean = sp.sympify(mean, strict=True)
    if mean.has(sp.Float, sp.oo, -sp.oo, sp.zoo, sp.nan) or mean.is_real is False:
        raise ValueError(f"mean must be exact, real and finite, such as Rational(1, 2), not {mean}")
    return named_density(f"f_{name}", mean)


@cache
def named_density(name: str, mean: sp.Expr) -> Any:
    """Return the one density with this whole name and this exact mean."""
    subscript = name.removeprefix("f_")
    f: Any = type(name, (OfDensity,), {"mean": mean, "bounds": (0, None)})
    shared = {"mean": mean, "integrand": f}
    f.cdf = type(f"F_{subscript}", (_Antiderivative,), {**shared, "degree": 0, "bounds": (0, 1)})
    f.lower_mean = type(f"M_{subscript}", (_Antiderivative,), {**shared, "degree": 1})
    return f


def integrate_densities(expr: sp.Expr) -> sp.Expr:
    """Evaluate each integral of ``(a + b * t) * f(t)``, innermost first, for densities ``f``.

    Any other integrand that holds a density raises ``ValueError``. Integrals with no density are
    left as they are.

    Examples
    --------
    >>> import sympy as sp
    >>> from fastrates.proof.densities import density, integrate_densities
    >>> f, (t, x) = density("xi"), sp.symbols("t x", real=True)
    >>> integrate_densities(sp.Integral(t * f(t), (t, x, sp.oo)))
    -M_xi(x)
    """
    return expr.replace(lambda e: isinstance(e, sp.Integral) and e.has(OfDensity), _integrate)


def _integrate(integral: sp.Integral) -> sp.Expr:
    body = integral.function
    for t, *ends in integral.limits:
        if len(ends) != 2:
            raise _refusal(t)
        terms = antiderivatives(body, t)
        body = sp.Add(*(weight * (F(ends[1]) - F(ends[0])) for weight, F in terms))
    return body


def antiderivatives(body: sp.Expr, t: sp.Symbol) -> Iterator[tuple[sp.Expr, Any]]:
    """Yield constants, each with an ``f.cdf`` or ``f.lower_mean``, whose slopes add to the body."""
    densities = [f for f in parts(body, OfDensity) if f.args == (t,) and not f.is_continuous]
    try:
        terms = sp.Poly(body, t, *densities).terms()
    except sp.PolynomialError:
        raise _refusal(t) from None
    for (degree, *powers), weight in terms:
        if degree > 1 or sum(powers) != 1:
            raise _refusal(t)
        f = densities[powers.index(1)]
        yield weight, f.lower_mean if degree else f.cdf


def _refusal(t: sp.Symbol) -> ValueError:
    return ValueError(f"only definite integrals of (a + b*{t.name})*f({t.name}) are known")


def tents(f: Any, mean: sp.Expr, width: sp.Expr, skew: sp.Expr) -> dict[Any, sp.Lambda]:
    """Return formulas for one continuous density with this mean, its cdf and its lower mean.

    Two thirds of its mass are in a triangle at mean - skew, and the rest in one at mean + 2*skew.
    Each has a base of twice the width, which must be positive.
    """
    t, third = sp.Symbol("t", real=True), sp.Rational(1, 3)
    formulas = dict.fromkeys((f, f.cdf, f.lower_mean), sp.S.Zero)
    for mass, peak in ((2 * third, mean - skew), (third, mean + 2 * skew)):
        z = (t - peak) / width
        clipped = build(sp.Max, sp.S.NegativeOne, build(sp.Min, sp.S.One, z))
        size = build(sp.Min, sp.S.One, build(sp.Abs, z))
        share = sp.S.Half + clipped * (1 - size / 2)
        formulas[f] += mass * build(sp.Max, sp.S.Zero, 1 - build(sp.Abs, z)) / width
        formulas[f.cdf] += mass * share
        formulas[f.lower_mean] += mass * (
            peak * share - width * (1 - size) ** 2 * (1 + 2 * size) / 6
        )
    return {function: sp.Lambda(t, formula) for function, formula in formulas.items()}
