"""Checked derivations and simulators for two papers on fast regret rates."""

from typing import TYPE_CHECKING, Any

from fastrates.proof import Verdict, check

if TYPE_CHECKING:
    from fastrates.experiment import RateFit, fit_rate

__all__ = ["RateFit", "Verdict", "check", "fit_rate"]


def __getattr__(name: str) -> Any:
    # The checker must start fast, and run in a browser, where there is no SciPy.
    if name not in __all__:
        raise AttributeError(f"module 'fastrates' has no attribute {name!r}")
    from fastrates import experiment

    return getattr(experiment, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
