"""The data behind the figures with sliders, from the library. ``explorer.js`` draws them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import execution

Data = dict[str, Any]


def _listed(values: ArrayLike) -> Any:
    return np.asarray(values).round(4).tolist()


def _slider(label: str, values: ArrayLike, start: float) -> Data:
    return {"label": label, "values": _listed(values), "start": start}


def self_bounding() -> Data:
    from scipy import stats

    from fastrates import trade

    offsets, shapes = np.linspace(-2, 2, 161), np.linspace(0, 1, 21)

    def student(shape: float) -> tuple[Any, float, str]:
        law = stats.t(index := 5 - 3.9 * shape)
        return law, law.pdf(0), f"Tail index {index:.2f}"

    def pareto(shape: float) -> tuple[Any, float, str]:
        index = 3 - 1.8 * shape
        return stats.pareto(index, loc=-index / (index - 1)), index, f"Tail index {index:.2f}"

    def camps(shape: float) -> tuple[Any, float, str]:
        law = trade.Bumps([-0.5 - shape, 0.5 + shape], [0.5, 0.5])
        return law, 0.5, f"A gap of width {2 * shape:.1f}"

    def frame(law: Any, peak: float, words: str) -> Data:
        return {
            "regret": _listed(trade.price_regret(offsets, law)),
            "parabola": _listed(peak * offsets**2),
            "readout": f"{words}: L = {peak:.2f}, and h(0) = {trade.expected_gain(0, law):.2f}.",
        }

    families = {"Student": student, "centred Pareto": pareto, "uniform, with a gap": camps}
    return {
        "controls": [
            {"label": "noise law", "values": list(families)},
            _slider("tail weight or gap", shapes, 0.5),
        ],
        "offsets": _listed(offsets),
        "laws": [[frame(*family(shape)) for shape in shapes] for family in families.values()],
        "alt": "Regret against the pricing error, under its parabola.",
        "caption": "Change the law and its shape. The regret never crosses the parabola. It hugs "
        "the parabola when the density peaks at zero, and meets it for uniform noise with no gap.",
    }


def trade_exponent() -> Data:
    from fastrates import trade

    orders, smoothness = np.arange(51, 101) / 50, np.arange(1, 11) / 10
    dimensions = np.arange(1, 11)
    return {
        "controls": [
            _slider("moment order p", orders, 1.5),
            _slider("smoothness β", smoothness, 0.8),
            _slider("dimension d", dimensions, 1),
        ],
        "linear": _listed(trade.linear_exponent(orders)),
        "smooth": _listed(
            trade.smooth_exponent(orders, smoothness[:, None, None], dimensions[:, None])
        ),
        "alt": "The regret exponent against the moment order, for smooth and linear markets.",
        "caption": "Regret grows as T to this power, so lower is better. Both curves reach 1 as p "
        "falls to 1. Raise d or lower β, and the tails matter less and less beside the dimension.",
    }


def phase_diagram() -> Data:
    from matplotlib import colormaps, colors

    from fastrates import control

    growth, regularity = np.arange(8, 49) / 8, np.arange(9) / 8
    margin = np.arange(1, 33) / 4
    p, q = growth[:, None], regularity[:, None, None]
    exponents = control.exponent(p, q, margin)
    shades = 64
    return {
        "controls": [
            _slider("growth p", growth, 2),
            _slider("regularity q", regularity, 0.75),
            _slider("margin m", margin, 1),
        ],
        "exponent": _listed(exponents),
        "shade": np.rint((shades - 1) * np.clip(exponents - 0.5, 0, 1) ** 0.5).astype(int).tolist(),
        "colors": [colors.to_hex(c) for c in colormaps["Blues"](np.linspace(0.05, 1, shades))],
        "critical": _listed(regularity[:, None] * (margin + 1)),
        "regime": (1 + np.sign(p - q * (margin + 1))).astype(int).tolist(),
        "regimes": ["limited by margin mass", "critical, with a logarithm", "limited by growth"],
        "alt": "The exponent over growth and margin, with the critical line.",
        "caption": "Darker is faster, from exponent ½ (palest) to 1½ and above. Below the line "
        "only m matters; above it, only p and q. Slide q to 0, and every fast rate is gone.",
    }


BUILDERS: dict[str, Callable[[], Data]] = {
    "self-bounding": self_bounding,
    "trade-exponent": trade_exponent,
    "phase-diagram": phase_diagram,
}


def markup(name: str) -> str:
    """Return the MyST for one figure, with its data inside."""
    data = execution.remembered(f"explorers/{name}", Path(__file__).read_bytes(), BUILDERS[name])
    script = f'<script type="application/json">{json.dumps(data, separators=(",", ":"))}</script>'
    return (
        f'```{{raw}} html\n<figure class="explorer" data-explorer="{name}">{script}</figure>\n```'
    )
