"""The figures of a CLOPE run's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from mpiclope.core.text import for_figure
from mpiclope.data.clustering import Pass
from mpiclope.report import look
from mpiclope.report.profiles import Profiles
from mpiclope.report.table import percent

ACROSS = 4  # histograms in a row


def sizes(
    sizes: np.ndarray, largest: np.ndarray, classes: dict[str, list[int]], unit: str = "transactions"
) -> Figure:
    """Bars for the largest clusters, split by `classes`, and a curve for all where there are more."""
    partial = len(largest) < len(sizes)
    figure, (axes,) = look.subplots(1, 1 + partial, squeeze=False, width_ratios=[5, 2][: 1 + partial])
    bars, names, placed = axes[0], list(map(str, largest)), np.zeros(len(largest))
    stacks = []
    for counts in classes.values():
        stacks.append(bars.bar(names, counts, bottom=placed, width=0.75))
        placed += counts
    if (rest := sizes[largest] - placed).any():
        stacks.append(bars.bar(names, rest, 0.75, placed, color=look.PALE if classes else look.COLOURS[0]))
    if classes:
        legend = [*(for_figure(name, 22) for name in classes), "other"][: len(stacks)]
        across = 4 if max(map(len, legend)) <= 15 else 3  # so that even the widest letters fit
        figure.legend(stacks, legend, loc="outside upper left", ncols=across, handlelength=1)
    margin = max(0, 8 - len(names)) / 2 + 0.7
    bars.set(xlabel="cluster", ylabel=unit, xlim=(-margin, len(names) - 1 + margin))
    bars.set_ylim(0, 1.04 * sizes.max())
    bars.grid(False, axis="x")
    bars.tick_params("x", length=0, labelsize=8, rotation=90 * (sum(map(len, names)) > 60))
    look.whole_numbers(bars.yaxis)
    if partial:
        _coverage(axes[1], sizes, unit)
    return figure


def _coverage(axes: Axes, sizes: np.ndarray, unit: str) -> None:
    held = np.cumsum(np.sort(sizes)[::-1]) / sizes.sum()
    counts = np.unique(np.geomspace(1, len(sizes), 300).round().astype(int))
    axes.semilogx(counts, held[counts - 1])
    axes.set(xlabel="number of clusters, largest first", ylabel=f"{unit} held", ylim=(0, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(LogLocator(numticks=5))
    look.plain_numbers(axes.xaxis)
    axes.minorticks_off()


def heat_map(shares: np.ndarray, items: Sequence[str], clusters: Sequence[str]) -> Figure:
    """`shares` is [items, clusters], and its last column is the whole input."""
    names = [for_figure(item, 38) for item in items]
    width = min(look.WIDTH, 2.4 + 0.085 * max(map(len, names)) + 0.55 * len(clusters))
    figure, axes = look.subplots(height=max(2.0, 0.9 + 0.2 * len(items)), width=width)
    mesh = axes.pcolormesh(shares, cmap=look.SHADES, vmin=0, edgecolors="white", linewidth=0.5)
    if len(clusters) <= 13:
        for (row, column), share in np.ndenumerate(shares):
            ink = "white" if share > 0.5 * shares.max() else look.INK
            text = percent(share) if share else ""
            axes.text(
                column + 0.5, row + 0.55, text, color=ink, size=7, ha="center", va="center", in_layout=False
            )
    axes.axvline(len(clusters) - 1, color="white", linewidth=4)
    axes.set_xticks(np.arange(len(clusters)) + 0.5, clusters, rotation=90 * (sum(map(len, clusters)) > 60))
    axes.set_yticks(np.arange(len(items)) + 0.5, names)
    axes.tick_params(length=0, labelsize=8, labeltop=True, labelbottom=False)
    axes.xaxis.set_label_position("top")
    axes.set(xlabel="cluster", ylim=(len(items), 0), frame_on=False)
    axes.grid(False)
    bar = figure.colorbar(mesh, shrink=min(1, 12 / len(items)), anchor=(0, 1), pad=0.02, aspect=16)
    bar.formatter = PercentFormatter(1)
    bar.outline.set(visible=False)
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


def convergence(passes: Sequence[Pass]) -> Figure:
    figure, panels = look.subplots(1, 3, height=2.4)
    series = {
        "Profit": [each.profit for each in passes],
        "Transactions placed or moved": [each.moves for each in passes],
        "Clusters": [each.n_clusters for each in passes],
    }
    for axes, (title, values) in zip(panels, series.items(), strict=True):
        axes.plot(range(1, len(passes) + 1), values, marker="o" if len(passes) <= 40 else "", clip_on=False)
        axes.set(title=title, xlabel="pass", xlim=(0.6, len(passes) + 0.4))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    profit, moves, clusters = panels
    profit.ticklabel_format(axis="y", useOffset=False)
    moves.set_yscale("symlog", linthresh=1)
    moves.set_ylim(0, 2 * max(1, *(each.moves for each in passes)))
    moves.minorticks_off()
    look.plain_numbers(moves.yaxis)
    look.whole_numbers(clusters.yaxis)
    return figure
