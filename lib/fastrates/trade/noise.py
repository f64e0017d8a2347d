"""Turn the noise that a caller gives into a law of mean zero."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.inputs import Array, column
from fastrates.laws import Law, as_law, is_law
from fastrates.laws.law import Stretched
from fastrates.laws.tails import NO_MEAN

# A mean counts as zero up to this share of E[X; X > 0], a tenth of the error promised for a gain.
MEAN_TOLERANCE = 1e-7
# Single precision cannot centre data so finely, and a mean up to this share is subtracted.
SINGLE_TOLERANCE = 1e-3


class Scaled:
    """Noise whose size depends on the context: a draw from `law`, times ``scale(contexts)``.

    Examples
    --------
    >>> import numpy as np
    >>> from fastrates.trade import Scaled
    >>> noise = Scaled([-1, 1], lambda x: 1 + x[:, 0])
    >>> abs(noise(np.array([[0.0], [2.0]])).sample(np.random.default_rng(0), 2)).tolist()
    [1.0, 3.0]
    """

    def __init__(self, law: Any, scale: Callable[[Array], ArrayLike]) -> None:
        if not callable(scale):
            raise TypeError("scale must be a function of the contexts")
        self.law, self.scale = centred_law("law", law), scale

    def __call__(self, contexts: Array) -> Law:
        return Stretched(self.law, column("scale(contexts)", self.scale(contexts)))


def as_noise(name: str, given: Any) -> Callable[[Array], Law]:
    """Convert a law, or a function from contexts to a law, into a checked function of contexts."""
    # A SciPy family that is not frozen can be called too, but not with contexts.
    if callable(given) and not is_law(given):
        return partial(_law_at, name, given)
    return partial(_law_at, name, centred_law(name, given))


def _law_at(name: str, noise: Any, contexts: Array) -> Law:
    law = noise
    if callable(noise):
        if not is_law(given := noise(contexts)):
            raise TypeError(f"{name}(contexts) must return a SciPy law or Bumps, not draws")
        law = centred_law(name, given)
    if law.shape not in [(), (1,), (len(contexts),)]:
        raise ValueError(f"{name} must give one law, or one for each of {len(contexts)} contexts")
    return law


def centred_law(name: str, given: Any) -> Law:
    """Read a law, and insist on a mean of zero."""
    law = as_law(name, given)
    if not law.has_moment(1):
        raise ValueError(f"{name} must have mean zero, but {NO_MEAN}")
    lower, upper = law.halves()
    mean = np.ravel(upper - lower)
    if (np.abs(mean) <= MEAN_TOLERANCE * upper).all():
        return law
    if np.asarray(given).dtype == np.float32 and abs(mean) < SINGLE_TOLERANCE * (lower + upper):
        return as_law(name, column(name, given) - mean)
    worst = mean[np.abs(mean).argmax()]
    raise ValueError(f"{name} must have mean zero, but its mean is {worst:.6g}; subtract it")
