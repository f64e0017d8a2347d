"""Checked derivations and simulators for two papers on fast regret rates."""

from fastrates.experiment import RateFit, fit_rate

__all__ = ["RateFit", "fit_rate"]
