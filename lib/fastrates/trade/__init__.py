"""Bilateral trade under heavy-tailed valuations: gains, learners, markets and exponents."""

from fastrates.laws import Bumps
from fastrates.trade import formulas
from fastrates.trade.adaptive import Adaptive, PooledSquares
from fastrates.trade.broker import Broker, FittedRule, History, Learner, Replay, replay
from fastrates.trade.formulas import linear_exponent, smooth_exponent, two_stage_exponent
from fastrates.trade.gain import expected_gain, price_regret, realised_gain
from fastrates.trade.hard import linear_lower_bound, smooth_lower_bound
from fastrates.trade.learners import (
    LeastSquares,
    MedianOfMeans,
    TruncatedCells,
    TruncatedLinear,
    TwoStage,
    truncated_mean,
)
from fastrates.trade.market import Market, Simulation, simulate
from fastrates.trade.noise import Scaled
from fastrates.trade.regression import huber_fit
from fastrates.trade.smooth import AdaptiveSmooth

__all__ = [
    "Adaptive",
    "AdaptiveSmooth",
    "Broker",
    "Bumps",
    "FittedRule",
    "History",
    "Learner",
    "LeastSquares",
    "Market",
    "MedianOfMeans",
    "PooledSquares",
    "Replay",
    "Scaled",
    "Simulation",
    "TruncatedCells",
    "TruncatedLinear",
    "TwoStage",
    "expected_gain",
    "formulas",
    "huber_fit",
    "linear_exponent",
    "linear_lower_bound",
    "price_regret",
    "realised_gain",
    "replay",
    "simulate",
    "smooth_exponent",
    "smooth_lower_bound",
    "truncated_mean",
    "two_stage_exponent",
]
