"""The checker, chains of facts, and the steps that chapters record. Knows neither paper."""

from fastrates.proof.chain.proof import Proof
from fastrates.proof.chain.reading import Expect, Prob
from fastrates.proof.chain.rules import Fact
from fastrates.proof.checker import Verdict, check
from fastrates.proof.steps import StepFailed, Steps

__all__ = ["Expect", "Fact", "Prob", "Proof", "StepFailed", "Steps", "Verdict", "check"]
