"""The figures of a CLOPE run's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mpiclope.report import figures, look
from mpiclope.report.run.profiles import Profiles
from mpiclope.report.table import percent

ACROSS = 4  # histograms in a row


def heat_map(shares: np.ndarray, items: Sequence[str], clusters: Sequence[str]) -> Figure:
    """`shares` is [items, clusters], and its last column is the whole input."""
    figure = figures.heat_map(shares, items, clusters, cmap=look.SHADES, vmin=0)
    axes, colour_bar = figure.axes
    colour_bar.yaxis.set_major_formatter(PercentFormatter(1))
    if len(clusters) <= 13:
        for (row, column), share in np.ndenumerate(shares):
            ink = "white" if share > 0.5 * shares.max() else look.INK
            text = percent(share) if share else ""
            axes.text(
                column + 0.5, row + 0.55, text, color=ink, size=7, ha="center", va="center", in_layout=False
            )
    axes.axvline(len(clusters) - 1, color="white", linewidth=4)
    return figure


def histograms(profiles: Profiles, clusters: np.ndarray) -> Figure:
    rows = -(-len(clusters) // ACROSS)
    inches = 0.3 + 1.7 * rows
    figure, grid = look.subplots(rows, ACROSS, height=inches, squeeze=False)
    # Fixed margins, since measuring a dozen panels takes longer than drawing them.
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.1, 0.55 / inches, 0.97, 1 - 0.25 / inches, wspace=0.42, hspace=0.5)
    for axes, cluster in zip(grid.flat, clusters, strict=False):
        # One step for all items of a count, as a cluster may have a million items.
        counts, repeats = np.unique(profiles.counts(cluster)[1], return_counts=True)
        axes.stairs(
            counts[::-1], np.cumsum([0, *repeats[::-1]]), fill=True, edgecolor=look.COLOURS[0], linewidth=1
        )
        size, width, height = profiles.sizes[cluster], profiles.widths[cluster], profiles.heights[cluster]
        axes.plot([0, width, width], [height, height, 0], color=look.COLOURS[1], linewidth=1.3)
        axes.set_title(f"Cluster {cluster}: N = {size:,}", size=9, y=1)
        axes.set(xlim=(-0.02 * width, 1.03 * width), ylim=(0, 1.04 * counts[-1]))
        for axis, end in ((axes.xaxis, width), (axes.yaxis, counts[-1])):
            axis.set_ticks([0, end], ["0", f"{end:,}"], size=8)
        axes.grid(False)
    for unused in grid.flat[len(clusters) :]:
        unused.set_visible(False)
    figure.supxlabel("items, most common first", size=9, x=0.5 * min(1, len(clusters) / ACROSS))
    figure.supylabel("occurrences", size=9, x=0.002)
    return figure
