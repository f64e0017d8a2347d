"""What the supervisor asks of a worker."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

# CPU seconds past a job's own budget, in which the rules may still notice that it has run out.
GRACE = 1.0


@dataclass(frozen=True)
class Job:
    """A claim to decide in so many seconds of CPU time; or, with a `point`, to evaluate there."""

    claim: sp.Basic
    where: tuple[sp.Basic, ...]
    symbols: list[sp.Symbol]
    seconds: float
    vacuous: bool = False
    point: dict[Any, sp.Basic] | None = None
    # How many workers have already crashed on it.
    crashes: int = 0
