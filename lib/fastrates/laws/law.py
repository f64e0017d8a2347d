"""What the simulators ask of a law, and the two ways to build one from others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.interpolate import PPoly

from fastrates.inputs import Array
from fastrates.laws.tails import INDEX_TOLERANCE

# The seventh power of a scale, which a twice integrated quintic holds, must fit in a float.
WIDEST = 1e40


class Law(ABC):
    """The law of one real variable X.

    "Beyond" an offset means away from zero, and includes the offset itself.
    """

    #: ``(n,)`` if each of n contexts has its own law.
    shape: tuple[int, ...] = ()
    #: The labels of those contexts, if the parameters came with any.
    labels: tuple[Any, ...] | None = None
    has_atoms = False

    @abstractmethod
    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` independent values."""

    @abstractmethod
    def moment(self, order: int) -> Any:
        """E[X] or E[X**2], which the caller knows to exist."""

    @abstractmethod
    def distribution(self) -> PPoly:
        """The distribution function, piece by piece."""

    @abstractmethod
    def inner(self, offset: Array) -> Array:
        """E[abs(X); X strictly between 0 and the offset]."""

    @abstractmethod
    def outer(self, offset: Array) -> Array:
        """E[abs(X); X beyond the offset]."""

    @abstractmethod
    def beyond(self, offset: Array) -> Array:
        """P(X beyond the offset)."""

    def atom(self, offset: Array) -> Array:
        """P(X = offset)."""
        return np.zeros_like(offset)

    def halves(self) -> tuple[Any, Any]:
        """E[abs(X); X < 0] and E[X; X > 0]."""
        upper = self.outer(np.zeros(1))
        return upper - self.moment(1), upper

    def inverse(self, levels: Array, upper: bool) -> Array:
        """Quantiles, counted from above if `upper`; NaN where the law has no formula for them."""
        return np.full_like(levels, np.nan)

    def components(self) -> list[tuple[float, "Law"]]:
        """The law as a mixture of purely discrete and purely continuous ones."""
        return [(1.0, self)]

    def tail_index(self) -> float:
        """The order below which moments exist."""
        return math.inf

    def has_moment(self, order: float) -> bool:
        return order < self.tail_index() - INDEX_TOLERANCE


# The seventh power of a scale, which a twice integrated quintic holds, must fit in a float.
WIDEST = 1e40


def piecewise(knots: Array, pieces: Array) -> PPoly:
    """A distribution function: 0 below the knots, `pieces` between them, and 1 from the last on."""
    pad = np.abs(knots[[0, -1]]).max() or 1.0
    table = np.zeros((len(pieces), len(knots) + 1))
    table[:, 1:-1] = pieces[:, : len(knots) - 1]
    table[-1, -1] = 1
    return PPoly.construct_fast(table, np.r_[knots[0] - pad, knots, knots[-1] + pad])


class Stretched(Law):
    """`law` times a positive `scale`, which may have one entry for each context."""

    def __init__(self, law: Law, scale: Array) -> None:
        if (scale <= 0).any():
            raise ValueError(f"the scale of the noise must be positive, got {scale.min()}")
        self.law, self.scale = law, scale.squeeze().copy()
        self.shape = np.broadcast_shapes(law.shape, self.scale.shape)
        self.has_atoms = law.has_atoms

    def shrunk(self, offset: Array) -> Array:
        """The offset in the units of `law`, kept finite."""
        with np.errstate(over="ignore"):
            return (offset / self.scale).clip(-1e300, 1e300)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.scale * self.law.sample(rng, size)

    def moment(self, order: int) -> Any:
        return self.scale**order * self.law.moment(order)

    def distribution(self) -> PPoly:
        standard = self.law.distribution()
        powers = np.arange(len(standard.c))[::-1, None]
        if not 1 / WIDEST < self.scale < WIDEST:
            raise ValueError(f"the scale of the noise is {self.scale:g}; use other units")
        return PPoly.construct_fast(standard.c / self.scale**powers, self.scale * standard.x)

    def inner(self, offset: Array) -> Array:
        return self.scale * self.law.inner(self.shrunk(offset))

    def outer(self, offset: Array) -> Array:
        return self.scale * self.law.outer(self.shrunk(offset))

    def beyond(self, offset: Array) -> Array:
        return self.law.beyond(self.shrunk(offset))

    def atom(self, offset: Array) -> Array:
        return self.law.atom(self.shrunk(offset))

    def halves(self) -> tuple[Any, Any]:
        lower, upper = self.law.halves()
        return self.scale * lower, self.scale * upper

    def inverse(self, levels: Array, upper: bool) -> Array:
        return self.scale * self.law.inverse(levels, upper)

    def tail_index(self) -> float:
        return self.law.tail_index()


class Blend(Law):
    """A draw from one of `laws`, chosen with probabilities `weights`."""

    def __init__(self, weights: Array, laws: Sequence[Law]) -> None:
        self.weights, self.laws = weights, laws
        self.has_atoms = any(law.has_atoms for law in laws)

    def _mean(self, of_law: Callable[[Law], Any]) -> Any:
        return sum(w * of_law(law) for w, law in zip(self.weights, self.laws, strict=True))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        chosen, draws = rng.choice(len(self.laws), size, p=self.weights), np.empty(size)
        for index, law in enumerate(self.laws):
            draws[chosen == index] = law.sample(rng, int((chosen == index).sum()))
        return draws

    def moment(self, order: int) -> Any:
        return self._mean(lambda law: law.moment(order))

    def distribution(self) -> PPoly:
        parts = [law.distribution() for law in self.laws]
        knots = np.unique(np.concatenate([part.x[1:-1] for part in parts]))
        orders = range(max(len(part.c) for part in parts))
        taylor = [self.weights @ [p(knots, k) for p in parts] / math.factorial(k) for k in orders]
        return piecewise(knots, np.array(taylor[::-1]))

    def inner(self, offset: Array) -> Array:
        return self._mean(lambda law: law.inner(offset))

    def outer(self, offset: Array) -> Array:
        return self._mean(lambda law: law.outer(offset))

    def beyond(self, offset: Array) -> Array:
        return self._mean(lambda law: law.beyond(offset))

    def atom(self, offset: Array) -> Array:
        return self._mean(lambda law: law.atom(offset))

    def halves(self) -> tuple[Any, Any]:
        return tuple(self._mean(lambda law: np.ravel(law.halves())))

    def components(self) -> list[tuple[float, Law]]:
        pairs = zip(self.weights, self.laws, strict=True)
        return [(w * share, part) for w, law in pairs for share, part in law.components()]

    def tail_index(self) -> float:
        return min(law.tail_index() for law in self.laws)
