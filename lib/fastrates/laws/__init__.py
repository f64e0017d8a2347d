"""Probability laws, as both papers' simulators read them."""

from fastrates.laws.joint import Joint, Marginal, Mixture, Sample, as_joint, common_unit
from fastrates.laws.kinds import Bumps, Law

__all__ = ["Bumps", "Joint", "Law", "Marginal", "Mixture", "Sample", "as_joint", "common_unit"]
