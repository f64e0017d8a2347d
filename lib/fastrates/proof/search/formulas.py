"""Guess antiderivatives and formulas for sums. The caller has each guess proved before use."""

from contextlib import suppress
from itertools import permutations

import sympy as sp
from sympy.concrete.gosper import gosper_term

from fastrates.proof.core.algebra import cancel
from fastrates.proof.core.language import (
    OPAQUE,
    UNKNOWN,
    Erf,
    Floor,
    If,
    Known,
    Log,
    Power,
    Total,
    Undecided,
    Vanishes,
    derivative,
    fresh,
    parts,
)
from fastrates.proof.core.prover import Prover
from fastrates.proof.core.reading import translate
from fastrates.proof.search.plain import plain


def antiderivative(prover: Prover, f: sp.Expr, t: sp.Symbol, known: Known) -> sp.Expr:
    """Suggest one, term by term: by substitution, as a Gaussian, or else by SymPy."""
    if rough := [part for part in parts(f, *OPAQUE) if part.has(t)]:
        name = "a sum" if isinstance(rough[0], Total) else rough[0].func.__name__
        raise Undecided(f"the checker has no rules for the integral of {name}")
    terms = []
    for term in sp.Add.make_args(f):
        if any(power.args[0].has(Power) for power in parts(term, Power)):
            term = prover.normal(term, known)
        guess = _by_substitution(prover, term, t, known) or _gaussian(term, t)
        terms.append(guess or _by_sympy(term, t))
    return sp.Add(*terms)


def _by_substitution(prover: Prover, term: sp.Expr, t: sp.Symbol, known: Known) -> sp.Expr | None:
    """Look for one factor u**a or b**u, where the others make up the derivative of u."""
    for factor in sp.Mul.make_args(term) if not term.is_polynomial(t) else ():
        base, exponent = factor.args if isinstance(factor, sp.Pow | Power) else (factor, sp.S.One)
        if factor.is_Pow and isinstance(base, Power):
            base, exponent = base.args[0], base.args[1] * exponent
        if not factor.has(t):
            continue
        guess, slope = factor, derivative(base, t)
        if not base.has(t):
            slope = derivative(exponent, t) * Log(base)
        elif prover.proves(Vanishes(exponent + 1), known):
            guess = Log((prover.sign(base, known) or 1) * base)
        else:
            raised = Power(base, exponent + 1) if factor.has(Power) else factor * base
            guess = raised / (exponent + 1)
        if slope != 0 and not (weight := cancel(term / factor / slope)).has(t):
            return weight * guess
    return None


def exponential_part(term: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Write a product as rest * exp(exponent)."""
    rest, exponent = sp.S.One, sp.S.Zero
    for factor in sp.Mul.make_args(term):
        power, count = factor.args if factor.is_Pow else (factor, 1)
        if isinstance(power, Power) and power.has(t) and not power.args[0].has(t):
            exponent += count * power.args[1] * Log(power.args[0])
        else:
            rest *= factor
    return rest, exponent


def _gaussian(term: sp.Expr, t: sp.Symbol) -> sp.Expr | None:
    """Integrate a polynomial times exp(q), for q of degree 1 or 2, by parts."""
    rest, q = exponential_part(term, t)
    if not (q.has(t) and _is_polynomial(q, t) and _is_polynomial(rest, t)):
        return None
    slope = derivative(q, t)
    if (bend := cancel(derivative(slope, t))).has(t):
        return None
    found = sp.S.Zero
    while (rest := cancel(rest)).has(t) or (bend == 0 and rest != 0):
        degree = sp.degree(rest, t)
        leading = sp.Poly(rest, t).LC()
        step = leading * (t**degree / slope if bend == 0 else t ** (degree - 1) / bend)
        found, rest = found + step, rest - derivative(step, t) - step * slope
    if rest == 0:
        return found * Power(sp.E, q)
    centre, root = cancel(t - slope / bend), Power(-bend / 2, sp.S.Half)
    peak = Power(sp.E, cancel(q.xreplace({t: centre})))
    bell = peak * Power(sp.pi, sp.S.Half) / (2 * root) * Erf(root * (t - centre))
    return found * Power(sp.E, q) + rest * bell


def _is_polynomial(expr: sp.Expr, t: sp.Symbol) -> bool:
    return bool(expr.is_polynomial(t)) and not any(f.has(t) for f in parts(expr, sp.Function))


def _by_sympy(term: sp.Expr, t: sp.Symbol) -> sp.Expr:
    weight, rest = term.as_independent(t, as_Add=False)
    found = sp.integrate(plain(rest), t, conds="none", meijerg=False)
    with suppress(Undecided):
        return weight * translate(found)
    raise Undecided("no real antiderivative was found")


def antidifference(
    prover: Prover, f: sp.Expr, k: sp.Symbol, known: Known
) -> tuple[sp.Expr, sp.Expr]:
    """Suggest g and a rest, with f(k) = g(k + 1) - g(k) + rest(k)."""
    g, terms = _telescoped(f, k)
    rest = sp.S.Zero
    for term in terms:
        if (guess := _hypergeometric(prover, term, k, known)) is None:
            rest += term
        else:
            g += guess
    return g, rest


def _telescoped(f: sp.Expr, k: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]]:
    """Cancel terms against later values of others. Return what they sum to, and the others."""
    products = (sp.expand_mul(term, deep=False) for term in sp.Add.make_args(f))
    terms = list(sp.Add.make_args(sp.Add(*products)))
    g = sp.S.Zero
    for early, late in permutations(list(terms), 2):
        for shift in (1, 2) if early in terms and late in terms else ():
            if cancel(early.xreplace({k: k + shift}) + late) == 0:
                g -= sum(early.xreplace({k: k + step}) for step in range(shift))
                terms = [term for term in terms if term not in (early, late)]
                break
    return g, terms if g != 0 else list(sp.Add.make_args(f))


def _hypergeometric(prover: Prover, term: sp.Expr, k: sp.Symbol, known: Known) -> sp.Expr | None:
    """Sum a term whose ratio to the next is constant, or rational by Gosper's algorithm."""
    if not term.has(k):
        return k * term
    if term.has(If) or any(part.has(k) for part in parts(term, Floor, Total, *UNKNOWN)):
        return None
    ratio = step_ratio(prover, term, k, known)
    if not ratio.has(k):
        return k * term if prover.proves(Vanishes(ratio - 1), known) else term / (ratio - 1)
    if any(part.has(k) for part in parts(ratio, sp.Function)):
        return None
    # SymPy sees that exp(c*k) is geometric only if it is written as a power of one symbol.
    rest, exponent = exponential_part(term, k)
    rate = prover.normal(Power(sp.E, derivative(exponent, k)), known)
    base = rate if rate.is_Rational else fresh("base")
    with suppress(Undecided, sp.PolynomialError):
        if (multiplier := gosper_term(plain(rest) * base**k, k)) is not None:
            values = {} if rate.is_Rational else {base: rate}
            return cancel(translate(multiplier).xreplace(values) * term)
    return None


def step_ratio(prover: Prover, term: sp.Expr, k: sp.Symbol, known: Known) -> sp.Expr:
    return prover.normal(term.xreplace({k: k + 1}) / term, known)
