"""What the two adaptive brokers are measured with: laws of noise, scikit-learn's peers, ratios."""

import warnings

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import HuberRegressor
from sklearn.neighbors import KNeighborsRegressor

from fastrates import trade


def centred(family, *shapes, scale=1):
    return family(*shapes, loc=-scale * family.mean(*shapes), scale=scale)


def mirrored(law):
    shapes = dict(zip(law.dist.shapes.split(), law.args, strict=True))
    return -law.kwds["scale"] * stats.make_distribution(law.dist)(**shapes) - law.kwds["loc"]


def norm(law, order):
    if isinstance(law, trade.Bumps):
        return law.absolute_moment(order) ** (1 / order)
    if isinstance(law, np.ndarray):
        return np.mean(np.abs(law) ** order) ** (1 / order)
    with np.errstate(over="ignore"):
        halves = [law.expect(lambda x: abs(x) ** order, **s) for s in ({"ub": 0}, {"lb": 0})]
    return sum(halves) ** (1 / order)


def noise_and_norm(law, order, left, scale, coordinate):
    """The law, mirrored if `left` and scaled by a uniform `coordinate`, with its true norm."""
    noise, size = mirrored(law) if left else law, norm(law, order)
    if scale is None:
        return noise, size
    size *= np.mean(scale(np.linspace(0, 1, 1001)) ** order) ** (1 / order)
    return trade.Scaled(noise, lambda x: scale(coordinate(x))), size


class Peer(trade.Learner):
    """A scikit-learn model, refitted to all the data whenever `ours` refits."""

    pooled = True

    def __init__(self, ours, model):
        self.next_epoch, self.model = ours.next_epoch, model

    def fit(self, history):
        both = np.r_[history.contexts, history.contexts], np.r_[history.first, history.second]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return self.model(*both).predict


def huber(contexts, valuations):
    return HuberRegressor().fit(contexts, valuations)


def neighbours(contexts, valuations):
    """The two valuations of each of the sqrt(n) nearest rounds."""
    return KNeighborsRegressor(2 * round((len(contexts) / 2) ** 0.5)).fit(contexts, valuations)


def boosting(loss):
    def model(contexts, valuations):
        # Early stopping, which by default waits for 10,000 rows, keeps it from fitting the noise.
        trees = HistGradientBoostingRegressor(
            loss=loss, early_stopping=len(contexts) >= 40, random_state=0
        )
        return trees.fit(contexts, valuations)

    return model


def ratio(top, bottom):
    """The ratio of two mean regrets, with a 95% interval from resampling pairs of runs."""
    picks = np.random.default_rng(0).integers(len(top), size=(2000, len(top)))
    resampled = top[picks].mean(axis=1) / bottom[picks].mean(axis=1)
    return top.mean() / bottom.mean(), *np.quantile(resampled, [0.025, 0.975])


def final_regrets(market, learners, horizon, runs):
    return {
        name: trade.simulate(market, learner, horizon, runs, rng=1).regret[:, -1]
        for name, learner in learners.items()
    }


def mean_row(panel, markets, ours, rival, target=""):
    """The geometric mean over `markets` of the rival's regret over ours, resampling their runs."""
    rng, ratios, logs = np.random.default_rng(0), [], []
    for found in markets:
        top, bottom = found[rival], found[ours]
        picks = rng.integers(len(top), size=(2000, len(top)))
        ratios.append(top.mean() / bottom.mean())
        logs.append(np.log(top[picks].mean(axis=1) / bottom[picks].mean(axis=1)))
    low, high = np.exp(np.quantile(np.mean(logs, axis=0), [0.025, 0.975]))
    return {
        "case": f"{panel}: geometric mean against {rival}",
        "measured": stats.gmean(ratios),
        "unit": "times less regret",
        "target": target,
        "detail": f"{low:.1f} to {high:.1f}; {len(ratios)} markets; least {min(ratios):.2f}",
    }
