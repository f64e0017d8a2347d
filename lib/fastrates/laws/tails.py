"""The one test of which moments a law has: how fast its density or mass function falls, far out.

SciPy's own moments cannot tell. Some of its formulas give a finite mean where there is none.
"""

import math
from collections.abc import Callable

import numpy as np

from fastrates.inputs import Array

Curve = Callable[[Array], Array]

NO_MEAN = "its mean is infinite or undefined, or lies too far out for double precision"
# Far above the round-off in a measured index, and far below any margin that a simulation can see.
INDEX_TOLERANCE = 1e-6
# Where the tail is measured. Beyond the last, a square overflows inside many of SciPy's formulas.
REACHES = 2.0 ** np.arange(100, 501, 50)
# Below this a density has begun to underflow, and a survival function computed as 1 - cdf to blur.
LEAST_DENSITY, LEAST_SURVIVAL = 1e-300, 1e-11
# With this margin, a lognormal moment has under 1e-9 of itself beyond the reach.
DEVIATIONS = 6


def both_tails(density: Curve, low: float, high: float) -> list[tuple[float, float]]:
    """Left and right of zero: how far a table of the law must reach, and the tail index beyond."""
    left = _power_tail(lambda s: density(-s)) if np.isinf(low) else (-low, math.inf)
    return [left, _power_tail(density) if np.isinf(high) else (high, math.inf)]


def _power_tail(density: Curve) -> tuple[float, float]:
    """A distance beyond which `density` falls as ``s**-(1 + index)``, and that index.

    The index is infinite if the density vanishes first. One that never settles, as a lognormal's
    does not, is lowered until the moments below it lie well within that distance.
    """
    end, index, drift = REACHES[0], math.inf, 0.0
    for reach in REACHES:
        with np.errstate(all="ignore"):
            near, far = density(np.array([reach / 2, reach]))
        if not (LEAST_DENSITY < near < math.inf and LEAST_DENSITY < far < math.inf):
            break
        measured = math.log2(near / far) - 1
        if abs(measured - index) < INDEX_TOLERANCE:
            return end, index
        if reach > end:
            drift = abs(measured - index) / math.log(reach / end)
        end, index = reach, measured
    return end, index - DEVIATIONS * math.sqrt(drift)


def survival_index(survival: Curve) -> float:
    """The tail index of a law that has only a distribution function, to three decimals."""
    with np.errstate(all="ignore"):
        chances = survival(np.exp2(np.arange(-100.0, 101))).clip(0)
        if not len(clear := np.flatnonzero(chances[:-1] > LEAST_SURVIVAL)):
            return math.inf
        return np.log2(chances[clear[-1]] / chances[clear[-1] + 1]).round(3)
