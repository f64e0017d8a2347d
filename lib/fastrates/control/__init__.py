"""Policy regret in stochastic control: problems, a solver, a learner and the hard families."""

from fastrates.control import formulas
from fastrates.control.actions import Choices
from fastrates.control.assess import Assessment, assess
from fastrates.control.diagnostics import (
    EstimationError,
    estimation_error,
    grid_error,
    growth_coefficient,
    growth_exponent,
    margin_mass,
    shift_modulus,
)
from fastrates.control.formulas import exponent
from fastrates.control.hard import fair_coin_regret, hard_regret, worst_regret
from fastrates.control.inventory import Inventory
from fastrates.control.model import AccuracyError
from fastrates.control.policy import Policy
from fastrates.control.problem import Problem
from fastrates.control.regret import Occupancy, evaluate, occupancy, regret
from fastrates.control.service import ServiceAllocation
from fastrates.control.solve import learn, solve
from fastrates.laws import Mixture

__all__ = [
    "AccuracyError",
    "Assessment",
    "Choices",
    "EstimationError",
    "Inventory",
    "Mixture",
    "Occupancy",
    "Policy",
    "Problem",
    "ServiceAllocation",
    "assess",
    "estimation_error",
    "evaluate",
    "exponent",
    "fair_coin_regret",
    "formulas",
    "grid_error",
    "growth_coefficient",
    "growth_exponent",
    "hard_regret",
    "learn",
    "margin_mass",
    "occupancy",
    "regret",
    "shift_modulus",
    "solve",
    "worst_regret",
]
