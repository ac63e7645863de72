"""The figures that the pages of CLOPE and k-means runs both have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from mpiclope.core.text import for_figure
from mpiclope.report import look


def sizes(sizes: np.ndarray, largest: np.ndarray, classes: dict[str, list[int]], unit: str) -> Figure:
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


def heat_map(values: np.ndarray, names: Sequence[str], clusters: Sequence[str], **colours: Any) -> Figure:
    """`values` is [names, clusters]. `colours` are options of `pcolormesh`."""
    names, clusters = ([for_figure(text, 40) for text in texts] for texts in (names, clusters))
    is_upright = sum(map(len, clusters)) <= 60 and max(map(len, clusters)) <= 6
    top = 0 if is_upright else 0.065 * max(map(len, clusters))
    width = min(look.WIDTH, 2.4 + 0.085 * max(map(len, names)) + 0.55 * len(clusters) + top / 2)
    figure, axes = look.subplots(height=top + max(2.0, 0.9 + 0.2 * len(names)), width=width)
    mesh = axes.pcolormesh(values, edgecolors="white", linewidth=0.5, **colours)
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.tick_params(length=0, labelsize=8, labeltop=True, labelbottom=False)
    slant: dict[str, Any] = {} if is_upright else {"rotation": 60, "ha": "left", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(clusters)) + 0.5, clusters, **slant)
    axes.xaxis.set_label_position("top")
    axes.set(xlabel="cluster" * is_upright, ylim=(len(names), 0), frame_on=False)
    axes.grid(False)
    bar = figure.colorbar(mesh, shrink=min(1, 12 / len(names)), anchor=(0, 1), pad=0.02, aspect=16)
    bar.outline.set(visible=False)
    return figure


def convergence(series: dict[str, Any], step: str) -> Figure:
    """Three panels over the steps of a fit: its objective, the rows that moved, and a count."""
    figure, panels = look.subplots(1, 3, height=2.4)
    for axes, (title, values) in zip(panels, series.items(), strict=True):
        axes.plot(range(1, len(values) + 1), values, marker="o" if len(values) <= 40 else "", clip_on=False)
        axes.set(title=title, xlabel=step, xlim=(0.6, len(values) + 0.4))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    objective, moves, count = panels
    objective.ticklabel_format(axis="y", useOffset=False)
    moves.set_yscale("symlog", linthresh=1)
    moves.set_ylim(0, 2 * max(1, moves.dataLim.ymax))
    moves.minorticks_off()
    look.plain_numbers(moves.yaxis)
    look.whole_numbers(count.yaxis)
    return figure
