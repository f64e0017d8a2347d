"""Solve a problem under a known law, or learn it from data."""

from typing import Any

from numpy.typing import ArrayLike

from fastrates.control.grid import MAX_NODES
from fastrates.control.model import TOLERANCE, Labels, Model, by_label
from fastrates.control.policy import Policy, Separate
from fastrates.inputs import count, number, rows
from fastrates.laws import Joint, Sample, as_joint

# Below this, the search for the best action would be the largest source of error.
MIN_TOLERANCE = 1e-5


def solve(
    problem: Model, noise: Any, cells: int | None = None, *, tolerance: float = TOLERANCE
) -> Policy:
    """Return the optimal policy, with :math:`V^*` and :math:`Q^*` of (2.3)-(2.4).

    Parameters
    ----------
    problem
        An `Inventory`, a `ServiceAllocation` or a `Problem`.
    noise
        A ``scipy.stats`` law, a list of them for independent coordinates, a `Mixture`, or
        observations (one a row), which stand for their empirical law.
    cells
        Equal cells on each axis of the states, for at most 300,000 nodes. That grid is then used
        whatever its error. By default the grid is refined for each state that you ask about.
    tolerance
        The relative error allowed in a value, from the grid and the quadrature together. Where
        gains and losses cancel, it counts against a hundredth of their absolute sum; and an error
        below 1e-12 of the largest value in the box is round-off. An `Inventory` is solved almost
        exactly, whatever the tolerance.

    Raises
    ------
    AccuracyError
        Here or from the policy, if the tolerance is not met within 300 million evaluations of the
        dynamics and the reward (about a minute) and 100,000 nodes.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastrates import control
    >>> policy = control.solve(control.Inventory(10, 1, 0.5, 4, 0.95), stats.gamma(2))
    >>> round(float(policy.action(0)), 4), round(float(policy.value(0)), 4)
    (3.3305, -68.1752)
    """
    law, labels = read_noise(problem, noise)
    return fit(problem, law, law, cells, tolerance, labels)


def learn(
    problem: Model,
    samples: ArrayLike,
    cells: int | None = None,
    *,
    split: bool = True,
    tolerance: float = TOLERANCE,
) -> Policy:
    r"""Return the greedy policy of the split-sample estimator (5.2)-(5.3).

    Parameters
    ----------
    problem, cells, tolerance
        As in `solve`.
    samples
        Observations of the noise, one a row. The first half gives :math:`\widehat V_n` and the
        rest :math:`\widehat Q_n`, so the paper's :math:`n` is half their number.
    split
        If false, all the observations serve both steps.

    Examples
    --------
    >>> from fastrates import control
    >>> shop = control.Inventory(10, 1, 0.5, 4, 0.95)
    >>> float(control.learn(shop, [1, 5, 2, 3, 4, 0]).action(0))
    4.0
    """
    labels = checked(problem).labels_for(samples)
    table = rows("samples", by_label("samples", samples, labels), problem.noise_width)
    half = count("the number of samples", len(table), at_least=2 if split else 1) // 2
    first = Sample(table[:half] if split else table)
    return fit(problem, first, Sample(table[half:]) if split else first, cells, tolerance, labels)


def fit(
    problem: Model,
    first: Joint,
    second: Joint,
    cells: int | None = None,
    tolerance: float = TOLERANCE,
    labels: Labels = None,
) -> Policy:
    """Solve (5.2) under `first`, and return the greedy policy of (5.3) under `second`."""
    cells, tolerance = check_cells(cells), check_tolerance(tolerance)
    firsts = problem.parts(first)
    pairs = zip(firsts, firsts if second is first else problem.parts(second), strict=True)
    items = [
        Policy(part, part.solve(one, other, cells, tolerance), tolerance)
        for (part, one), (_, other) in pairs
    ]
    if len(items) == 1:
        return Policy(problem, items[0].solution, tolerance, labels)
    together = Separate([item.solution for item in items])
    return Policy(problem, together, tolerance, labels, tuple(items))


def read_noise(problem: Model, noise: Any, labels: Labels = None) -> tuple[Joint, Labels]:
    """The law of the noise, ordered by the problem's labels or else by these; and that order."""
    labels = checked(problem).labels or labels or problem.labels_for(noise)
    return as_joint(by_label("noise", noise, labels), problem.noise_width), labels


def checked(problem: Model) -> Model:
    if not isinstance(problem, Model):
        raise TypeError("problem must be an Inventory, a ServiceAllocation or a Problem")
    return problem


def check_cells(cells: int | None) -> int | None:
    return None if cells is None else count("cells", cells, at_most=MAX_NODES - 1)


def check_tolerance(tolerance: float) -> float:
    return number("tolerance", tolerance, at_least=MIN_TOLERANCE, below=1)
