"""The checker, and the steps that chapters record with it. Knows nothing of either paper."""

from fastrates.proof.checker import Verdict, check
from fastrates.proof.steps import Steps

__all__ = ["Steps", "Verdict", "check"]
