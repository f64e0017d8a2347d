"""One figure style."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from fastrates.intervals import mean_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666"]
THEORY: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.1}
BAND: dict[str, Any] = {"alpha": 0.2, "linewidth": 0}
STYLE: dict[str, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.5,
    "font.size": 10,
    "grid.color": "#e8e8e8",
    "legend.edgecolor": "none",
    "legend.fontsize": 8.5,
    "lines.markersize": 4,
}


def subplots(ncols: int = 1, nrows: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Switch Matplotlib to the book's style, and return a figure as wide as the page and its axes.

    Examples
    --------
    >>> figure, (left, right) = subplots(2)
    >>> len(figure.axes)
    2
    """
    from matplotlib import pyplot, rcsetup

    pyplot.style.use(STYLE | {"axes.prop_cycle": rcsetup.cycler(color=COLORS)})
    size = (6.4, 3.6 * nrows) if ncols == 1 else (8.2, 3.3 * nrows)
    defaults: dict[str, Any] = {"figsize": size, "layout": "constrained"}
    return pyplot.subplots(nrows, ncols, **defaults | options)


def band(ax: Axes, x: ArrayLike, values: ArrayLike, **options: Any) -> None:
    """Plot the mean over runs (axis 0 of `values`) against `x`, with its 95% interval shaded.

    Examples
    --------
    >>> _, ax = subplots()
    >>> band(ax, [1, 2], [[1, 3], [3, 5]], label="regret")
    >>> ax.lines[0].get_ydata().tolist()
    [2.0, 4.0]
    """
    mean, low, high = mean_interval(values)
    (line,) = ax.plot(x, mean, **options)
    ax.fill_between(x, low, high, color=line.get_color(), **BAND)
