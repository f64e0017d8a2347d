"""Arbitrary probability densities, and their integrals against straight lines."""

from functools import cache
from typing import Any

import sympy as sp


class OfDensity(sp.Function):
    """A density, its distribution function or its lower mean, at a point."""

    nargs = 1
    is_real = True
    # True of the two antiderivatives, which are also differentiable almost everywhere.
    is_continuous = False
    bounds: tuple[int | None, int | None] = (None, None)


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
    >>> f, (t, x) = density("xi"), sp.symbols("t x", real=True)
    >>> integrate_densities(sp.Integral(t * f(t), (t, x, sp.oo)))
    -M_xi(x)
    """
    return expr.replace(lambda e: isinstance(e, sp.Integral) and e.has(OfDensity), _integrate)


def _integrate(integral: sp.Integral) -> sp.Expr:
    body = integral.function
    for t, *ends in integral.limits:
        refusal = ValueError(f"only definite integrals of (a + b*{t})*f({t}) are known, not {body}")
        densities = [f for f in sp.ordered(body.atoms(OfDensity)) if f.args == (t,)]
        try:
            terms = sp.Poly(body, t, *densities).terms()
        except sp.PolynomialError:
            raise refusal from None
        body = sp.S.Zero
        for (degree, *powers), weight in terms:
            if len(ends) != 2 or degree > 1 or sum(powers) != 1:
                raise refusal
            f = densities[powers.index(1)]
            if f.is_continuous:
                raise refusal
            antiderivative = f.lower_mean if degree else f.cdf
            body += weight * (antiderivative(ends[1]) - antiderivative(ends[0]))
    return body
