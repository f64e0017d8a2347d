"""Checked derivations and simulators for two papers on fast regret rates."""

from fastrates.experiment import RateFit, fit_rate
from fastrates.proof import Verdict, check

__all__ = ["RateFit", "Verdict", "check", "fit_rate"]
