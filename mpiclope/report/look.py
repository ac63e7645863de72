"""The one look that every figure has."""

from functools import partial
from typing import Any

from matplotlib import style
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from mpiclope.report.table import cell_text

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442", "#444444")
INK, MUTED, PALE, FAINT = "#1c2530", "#66707c", "#b8c0ca", "#dde2e8"
SIDES = {1: COLOURS[3], 0: MUTED, -1: COLOURS[0]}  # above the whole, like it, and below it
DIFFERENCES = LinearSegmentedColormap.from_list("differences", [SIDES[-1], "#f7f8fa", SIDES[1]], 255)
WIDTH = 10.0  # inches that fill the page's column

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # equally wide, so the layout holds in either
    "text.color": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, which can be searched and uses the browser's fonts
    "pdf.fonttype": 42,
}

# Make and draw figures inside `applied()`. It sets a personal matplotlibrc aside, which could turn on LaTeX.
applied = partial(style.context, ["default", _STYLE])


def subplots(
    rows: int = 1, columns: int = 1, *, height: float = 3.2, width: float = WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """As `pyplot.subplots`, without pyplot's windows and global state."""
    figure = Figure(figsize=(width, height), dpi=72, layout="constrained")
    FigureCanvasSVG(figure)  # text is measured as it will be drawn
    return figure, figure.subplots(rows, columns, **options)


def plain_numbers(axis: Axis) -> None:
    """1,000 for 10^3 or 1e3. Call it after setting a scale. It also spares loading the formula parser."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: cell_text(value, "" if value >= 1e3 else "g")))
    axis.set_minor_formatter(NullFormatter())


def whole_numbers(axis: Axis) -> None:
    """For counts on a linear scale."""
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    plain_numbers(axis)
