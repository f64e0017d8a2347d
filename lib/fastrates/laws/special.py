"""Heavy-tailed densities that SciPy computes too inexactly far out, and a faster sampler."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaln, boxcox, boxcox1p

from fastrates.inputs import Array

# A part of a complex sum that is this much smaller than the whole is round-off.
CANCELLED = 1e-12


def stable_density(alpha: float, beta: float, x: Array) -> Array:
    """The density of ``scipy.stats.levy_stable``.

    The Fourier integral is taken along a ray on which it decays, by the trapezoid rule in log t.
    """
    density = np.empty_like(x)
    for side, sign in [(x >= 0, 1), (x < 0, -1)]:
        rate = 1 - 1j * sign * beta * np.tan(np.pi * alpha / 2)
        angle = (np.pi / 2 + min(np.angle(rate), 0)) / (2 * alpha)
        ray = np.exp(np.arange(-32, np.log(80 / angle), angle / 6) - 1j * angle)
        exponent, wave = -rate * ray**alpha, np.exp(-1j * ray) * ray
        transform = np.exp(exponent) * ray
        # Far out, t is ray / |x|, and taking 1 from the transform changes only the imaginary part.
        integral = np.array(
            [
                np.exp(-1j * size * ray) @ transform
                if size < 1
                else np.expm1(exponent * size**-alpha) @ wave / size
                for size in np.abs(x[side])
            ]
        )
        density[side] = integral.real * (integral.real > CANCELLED * np.abs(integral)) * angle / 6
    return density / np.pi


def skew_student_density(a: float, b: float, x: Array) -> Array:
    """The density of ``scipy.stats.jf_skew_t``, in terms of an angle that avoids cancellation."""
    angle = 2 * np.arcsinh(x / np.sqrt(a + b))
    decay = (a + 0.5) * np.logaddexp(0, -angle) + (b + 0.5) * np.logaddexp(0, angle)
    return 4 * np.exp(-decay - betaln(a, b)) / np.sqrt(a + b)


def tukey_density(shape: float, x: Array) -> Array:
    """The density of ``scipy.stats.tukeylambda``, by bisection on the log of the tail's chance."""
    log_chance = np.full_like(x, -512.0)
    for step in 2.0 ** np.arange(8, -53, -1):
        chance = np.exp(log_chance)
        quantile = boxcox(chance, shape) - boxcox1p(-chance, shape)
        log_chance += np.where(quantile < -np.abs(x), step, -step)
    return 1 / (chance ** (shape - 1) + (1 - chance) ** (shape - 1))


DENSITIES: dict[str, Callable[..., Array]] = {
    "levy_stable": stable_density,
    "jf_skew_t": skew_student_density,
    "tukeylambda": tukey_density,
}


def draw_student(tail_index: float, size: int, random_state: np.random.Generator) -> Array:
    """One coordinate of a round Student law in the plane: exact, and faster than NumPy's own."""
    squared_radius = np.expm1(2 / tail_index * random_state.standard_exponential(size))
    return np.sqrt(tail_index * squared_radius) * np.cos(np.pi * random_state.random(size))
