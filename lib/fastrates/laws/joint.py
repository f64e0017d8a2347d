"""The law of a vector. A distribution and a sample look alike, so one solver serves both."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrates.experiment import Seed, generator
from fastrates.inputs import Array, column, count, labels_of, rows, same_rows
from fastrates.laws.atoms import observed
from fastrates.laws.bumps import SUM_TOLERANCE
from fastrates.laws.law import Blend, Law
from fastrates.laws.marginal import Marginal
from fastrates.laws.read import ONE_EACH, as_law, is_law

MAX_PARTS = 10_000


class Mixture:
    """A mixture of laws with independent coordinates; the shared choice correlates them.

    Parameters
    ----------
    components
        Each is the law of one variable, or a list with one for each coordinate.
    weights
        Their probabilities, equal by default.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from fastrates.control import Mixture
    >>> calm, busy = stats.gamma(2, scale=0.3), stats.gamma(2, scale=0.7)
    >>> arrivals = Mixture([[calm, calm], [busy, busy]])
    >>> round(float(np.corrcoef(arrivals.sample(100_000, rng=0).T)[0, 1]), 1)
    0.2
    """

    def __init__(self, components: Sequence[Any], weights: ArrayLike | None = None) -> None:
        components, weights = same_rows(components=components, weights=weights)
        given = components if np.iterable(components) else []
        listed = [c if isinstance(c, list | tuple) else [c] for c in given]
        if len({len(c) for c in listed}) != 1 or not all(c and all(map(is_law, c)) for c in listed):
            raise ValueError("components must be a list of laws, or of equally long lists of laws")
        equal = np.full(len(listed), 1 / len(listed))
        chances = equal if weights is None else column("weights", weights)
        unbalanced = abs(chances.sum() - 1) > SUM_TOLERANCE
        if len(chances) != len(listed) or unbalanced or chances.min() < 0:
            raise ValueError(f"weights must be {len(listed)} probabilities that sum to 1")
        self._chances = chances[chances > 0] / chances.sum()
        self._laws = [list(map(_coordinate, c)) for c in itertools.compress(listed, chances)]
        self.coordinates = [
            Blend(self._chances, laws) if len(laws) > 1 else laws[0]
            for laws in zip(*self._laws, strict=True)
        ]

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        """Draw `size` observations, one a row."""
        source = generator(rng)
        chosen = source.choice(len(self._laws), count("size", size), p=self._chances)
        draws = np.empty((len(chosen), len(self.coordinates)))
        for index, laws in enumerate(self._laws):
            here = np.flatnonzero(chosen == index)
            draws[here] = np.column_stack([law.sample(source, len(here)) for law in laws])
        return draws

    @cached_property
    def marginals(self) -> list[Marginal]:
        return list(map(Marginal, self.coordinates))

    @cached_property
    def _pure(self) -> list[tuple[float, list[Marginal]]]:
        """The components, with each coordinate that is itself a mixture multiplied out."""
        options = [[law.components() for law in laws] for laws in self._laws]
        total = sum(math.prod(map(len, each)) for each in options)
        count("the number of combinations of components", total, at_most=MAX_PARTS)
        return [
            (chance * math.prod(w for w, _ in choice), [Marginal(law) for _, law in choice])
            for chance, each in zip(self._chances, options, strict=True)
            for choice in itertools.product(*each)
        ]

    @property
    def weights(self) -> Array:
        return np.array([weight for weight, _ in self._pure])

    @property
    def parts(self) -> list[list[Marginal]]:
        # For each of the weights, independent coordinates, each discrete or else continuous.
        return [parts for _, parts in self._pure]

    def tabulate(self, masses: Callable[[int, Marginal], Array]) -> Any:
        # The joint table, from ``masses(axis, part)``, a table for each independent part.
        return sum(
            weight * reduce(np.multiply.outer, [masses(*pair) for pair in enumerate(parts)])
            for weight, parts in self._pure
        )


def _coordinate(given: Any) -> Law:
    if (law := as_law("noise", given)).shape:
        raise ValueError(f"noise needs valid scalar parameters; {ONE_EACH}")
    return law


class Sample:
    """The empirical law of a table of observations, whose columns may have `labels`."""

    def __init__(self, table: Array, labels: tuple[Any, ...] | None = None) -> None:
        self.table, self.labels = table, labels

    @cached_property
    def marginals(self) -> list[Marginal]:
        return [Marginal(observed(values)) for values in self.table.T]


Joint = Mixture | Sample


@lru_cache(maxsize=64)
def _independent(*laws: Any) -> Mixture:
    return Mixture([laws])


def as_joint(noise: Any, width: int | None = None) -> Joint:
    """Read a law, a list of independent ones, a `Mixture`, or observations with one a row."""
    listed = noise if isinstance(noise, list | tuple) else [noise]
    if isinstance(noise, Joint):
        law = noise
    elif any(map(is_law, [*listed[:1], *listed[-1:]])):
        if not all(map(is_law, listed)):
            raise TypeError("noise must be a law, a list of these, a Mixture, or observations")
        law = _independent(*listed)
    elif len(table := rows("noise", noise, width)):
        return Sample(table, labels_of(noise) if np.ndim(noise) == 2 else None)
    else:
        raise ValueError("noise holds no observations")
    if width not in (None, len(law.marginals)):
        raise ValueError(f"noise must have {width} coordinates, got {len(law.marginals)}")
    return law
