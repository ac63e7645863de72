"""The figures of a CLOPE run's page. A cluster's `title` is its label and name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from mpiclope.core.text import amount, for_figure
from mpiclope.data.tree import MergeTree
from mpiclope.report import figures, look
from mpiclope.report.run.profiles import Profile
from mpiclope.report.table import percent

_MOST_PANELS = 3  # of a category's values, side by side
_WRITTEN_IN = 16  # a heat map with more columns has no room for numbers


def profile(profile: Profile, clusters: np.ndarray, titles: Sequence[str]) -> Figure:
    """The clusters from the highest figure down, each with its interval, against a line for the whole."""
    drawn = profile.telling[: 1 if len(profile.values) <= 2 else _MOST_PANELS]
    order = np.argsort(-profile.figures[clusters, drawn[0]], kind="stable")
    clusters, places = clusters[order], np.arange(len(clusters))
    figure, (panels,) = look.subplots(
        1, len(drawn), height=0.8 + 0.23 * len(places), squeeze=False, sharey=True
    )
    for axes, at in zip(panels, drawn, strict=True):
        if profile.quartiles is not None:
            _quartile_bars(axes, profile.quartiles[clusters])
        sides = profile.sides[clusters, at]
        colours = [look.SIDES[side] for side in sides]
        axes.scatter(profile.figures[clusters, at], places, 22, colours, zorder=4, clip_on=False)
        axes.axvline(profile.figures[-1, at], color=look.INK, linestyle="--", linewidth=0.8)
        # A tiny cluster's interval for a mean can dwarf all the rest, so it does not set the scale.
        limits = axes.get_xlim()
        axes.hlines(
            places, *(ends[clusters, at] for ends in profile.intervals), colours, linewidth=1.6, zorder=3
        )
        axes.xaxis.set_major_locator(MaxNLocator(6 // len(drawn) + 1, steps=[1, 2, 5, 10]))
        if profile.values:
            axes.set_xlim(0, min(axes.get_xlim()[1], 1))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        else:
            axes.set_xlim(limits)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda number, _: amount(number)))
        axes.set_title(for_figure(profile.headings[at], 30 // len(drawn) + 6), size=9)
        axes.tick_params("y", length=0)
    room = 66 - 8 * len(drawn)
    panels[0].set_yticks(places, [for_figure(_clipped(titles[at], room), room) for at in order], size=8)
    panels[0].set_ylim(len(places) - 0.4, -0.6)
    return figure


def _clipped(title: str, most: int) -> str:
    """From the end, since a name's first phrase says most."""
    return title if len(title) <= most else f"{title[: most - 1].rstrip(', ')}…"


def _quartile_bars(axes: Axes, quartiles: np.ndarray) -> None:
    places, (lower, median, upper) = np.arange(len(quartiles)), quartiles.T
    axes.hlines(places, lower, upper, look.FAINT, linewidth=9)
    axes.plot(median, places, "|", color=look.MUTED, markersize=9)


def levels(tree: MergeTree, shown: int) -> Figure:
    """The held-out gain by the number of clusters, with the level of the page marked."""
    figure, axes = look.subplots(height=2.6, width=7)
    counts = np.arange(1, len(tree) + 1)
    axes.fill_between(counts, tree.gains - tree.errors, tree.gains + tree.errors, alpha=0.2, linewidth=0)
    axes.plot(counts, tree.gains, marker="o" if len(counts) <= 40 else "")
    axes.plot(shown, tree.gains[shown - 1], "o", color=look.SIDES[1], markersize=8)
    axes.annotate(
        "this page", (shown, tree.gains[shown - 1]), (0, -16), textcoords="offset points", ha="center"
    )
    axes.set(xlabel="number of clusters", ylabel="score (bits saved)")
    axes.xaxis.set_major_locator(MaxNLocator(12, steps=[1, 2, 5, 10], integer=True))
    return figure


def heat_map(
    shares: np.ndarray, items: Sequence[str], titles: Sequence[str], breaks: Sequence[int]
) -> Figure:
    """`shares` is [items, clusters], and its last column is the whole. Lines go above the `breaks`."""
    differences, has_numbers = shares - shares[:, -1:], len(titles) < _WRITTEN_IN
    reach = max(np.abs(differences).max(), 0.01)
    # The whole differs in nothing from itself, so its column is only there for its numbers.
    headings = [*(_clipped(title, 34) for title in titles), *["all"] * has_numbers]
    drawn = differences[:, : len(headings)]
    figure = figures.heat_map(drawn, items, headings, cmap=look.DIFFERENCES, vmin=-reach, vmax=reach)
    axes, colour_bar = figure.axes
    colour_bar.yaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    colour_bar.set_ylabel("points above the whole", size=8)
    axes.hlines(breaks, 0, len(headings), look.MUTED, linewidth=0.6)
    if has_numbers:
        centred: dict[str, Any] = {"size": 7, "ha": "center", "va": "center", "in_layout": False}
        for (row, column), share in np.ndenumerate(shares):
            ink = "white" if abs(differences[row, column]) > 0.65 * reach else look.INK
            axes.text(column + 0.5, row + 0.55, percent(share), color=ink, **centred)
        axes.axvline(len(titles), color="white", linewidth=4)
    return figure
