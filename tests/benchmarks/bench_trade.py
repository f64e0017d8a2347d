"""Speed and memory of the trade simulator.

Theorem 2's algorithm runs at d = 5 through `trade.simulate`. The floor is NumPy drawing the same
contexts and noise in cache-sized blocks and doing nothing else. The horizon is a power of 2, so the
simulator needs every draw. The simulator has a faster Student sampler than NumPy's ``standard_t``,
so a second row takes that sampler as the floor. The loop is the same algorithm written round by
round, with a closed-form regret; it meets the same traders and must return the same regret. Times
are one-thread CPU time, best of several. Memory is the peak resident size of a fresh process.
"""

import math
import subprocess
import sys
import time

import numpy as np
from scipy import stats
from timing import best_time

from fastrates import trade
from fastrates.experiment import replicate
from fastrates.laws.special import draw_student
from fastrates.trade.market import BLOCK

DIMENSION, TAIL_INDEX, ORDER, NOISE_NORM = 5, 1.5, 1.4, 6.0
COEFFICIENTS = np.full(DIMENSION, DIMENSION**-0.5)


def draw_contexts(rng, size):
    contexts = rng.random((size, DIMENSION))
    contexts *= DIMENSION**-0.5
    return contexts


# These keep one epoch. `Adaptive` keeps every round, which alone comes to 0.9 GB at 2^24 rounds.
LEARNERS = {
    "TruncatedLinear": trade.TruncatedLinear(ORDER, NOISE_NORM, 1),
    "TruncatedCells": trade.TruncatedCells(ORDER, NOISE_NORM, 1),
    "LeastSquares": trade.LeastSquares(),
    "MedianOfMeans": trade.MedianOfMeans(),
    "TwoStage": trade.TwoStage(ORDER, NOISE_NORM),
}


def simulate(noise, horizon, learner=LEARNERS["TruncatedLinear"]):
    market = trade.Market(lambda x: x.dot(COEFFICIENTS), draw_contexts, noise)
    return trade.simulate(market, learner, horizon, runs=1).regret[:, -1]


def times_floor(noise, draw_noise, horizon=2**20):
    def draw():
        rng = np.random.default_rng(0)
        for _ in range(horizon // BLOCK):
            draw_contexts(rng, BLOCK), draw_noise(rng), draw_noise(rng)

    # Alternating the two keeps a slow spell of the machine from landing on one of them.
    pairs = [(best_time(lambda: simulate(noise, horizon), 1), best_time(draw, 1)) for _ in range(9)]
    ours, floor = np.min(pairs, axis=0)
    return float(ours / floor), f"{horizon / ours / 1e6:.1f} million rounds a second"


def round_by_round(rng, horizon):
    context_rng, noise_rng = rng.spawn(2)
    cap = stats.t.pdf(0, TAIL_INDEX) * 2 * TAIL_INDEX / (TAIL_INDEX - 1)
    estimate, regret, samples, noise = np.zeros(DIMENSION), 0.0, 1, iter(())
    gram, scores = np.zeros((DIMENSION, DIMENSION)), np.zeros(DIMENSION)
    for t in range(1, horizon + 1):
        if t == 1 or t % BLOCK == 0:
            draws = [draw_student(TAIL_INDEX, BLOCK - (t == 1), noise_rng) for _ in range(2)]
            noise = zip(*draws, strict=True)
        if t == 2 * samples:
            estimate, samples = np.linalg.pinv(gram) @ scores, t
            gram[:], scores[:] = 0, 0
        threshold = (1 + NOISE_NORM) * (samples / math.log(DIMENSION * horizon)) ** (1 / ORDER)
        x = draw_contexts(context_rng, 1)[0]
        value = x @ COEFFICIENTS
        regret += cap * (
            1 - (1 + (x @ estimate - value) ** 2 / TAIL_INDEX) ** (0.5 - TAIL_INDEX / 2)
        )
        first, second = next(noise)
        score = x * (value + (first + second) / 2)
        scores += score * (np.abs(score) <= threshold)
        gram += np.outer(x, x)
    return regret


def times_faster_than_loop(horizon=2**17):
    def loop():
        return replicate(lambda rng: round_by_round(rng, horizon), 1)

    student = stats.t(TAIL_INDEX)
    np.testing.assert_allclose(simulate(student, horizon), loop(), rtol=1e-6)
    return best_time(loop, 2) / best_time(lambda: simulate(student, horizon), 5)


def peak_megabytes(learner):
    return float(subprocess.check_output([sys.executable, __file__, learner]))


def first_call_seconds(law):
    start = time.process_time()
    trade.price_regret(0.5, law)
    return time.process_time() - start


def measure():
    student, student_rate = times_floor(stats.t(1.5), lambda rng: rng.standard_t(1.5, BLOCK))
    own, _ = times_floor(stats.t(1.5), lambda rng: draw_student(1.5, BLOCK, rng))
    skewed, skewed_rate = times_floor(stats.f(3, 3, loc=-3), lambda rng: rng.f(3, 3, BLOCK))
    cheap, cheap_rate = times_floor(stats.logistic(), lambda rng: rng.logistic(size=BLOCK))
    peaks = {name: peak_megabytes(name) for name in LEARNERS}
    each = ", ".join(f"{name} {peak:.0f}" for name, peak in peaks.items())
    rows = [
        ("Theorem 2, Student noise", student, "times the drawing time", "<= 1.3", student_rate),
        ("The same, against its own sampler", own, "times the drawing time", "", "T = 2^20"),
        (
            "Theorem 2, against a loop",
            times_faster_than_loop(),
            "times faster",
            ">= 20",
            "T = 2^17",
        ),
        ("No closed form: F(3, 3) noise", skewed, "times the drawing time", "<= 3", skewed_rate),
        ("No closed form: logistic noise", cheap, "times the drawing time", "<= 3", cheap_rate),
        ("Tabulating a new law", first_call_seconds(stats.gamma(2, loc=-2)), "s", "", "gamma(2)"),
        ("One run of 2^24 rounds", max(peaks.values()), "MB", "<= 1000", f"d = 5: {each}"),
        ("The same, Adaptive", peak_megabytes("Adaptive"), "MB", "", "it keeps every round"),
    ]
    keys = ["case", "measured", "unit", "target", "detail"]
    return [dict(zip(keys, row, strict=True)) for row in rows]


if __name__ == "__main__":
    import resource

    simulate(stats.t(TAIL_INDEX), 2**24, (LEARNERS | {"Adaptive": trade.Adaptive()})[sys.argv[1]])
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6)
