"""Probability laws, as both papers' simulators read them.

A `Law` is that of one real variable, and `as_law` reads one. A `Joint` is that of a vector, and
`as_joint` reads one. A `Marginal` is a `Law` with the tables that the control solvers use.
"""

from fastrates.laws.bumps import Bumps
from fastrates.laws.joint import Joint, Mixture, Sample, as_joint
from fastrates.laws.law import Law
from fastrates.laws.marginal import Marginal, common_unit
from fastrates.laws.read import as_law, is_law

__all__ = [
    "Bumps",
    "Joint",
    "Law",
    "Marginal",
    "Mixture",
    "Sample",
    "as_joint",
    "as_law",
    "common_unit",
    "is_law",
]
