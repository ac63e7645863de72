"""The figures of a k-means run's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from mpiclope.core.text import for_figure
from mpiclope.report import look

_MOST_CENTRES = 1000


def scatter(
    points: np.ndarray, labels: np.ndarray, centres: np.ndarray, named: np.ndarray, names: Sequence[str]
) -> Figure:
    """Two columns as they are; one against the label; more, along their two principal components."""
    titles = [for_figure(name, 60) for name in names]
    if len(names) == 1:
        points, centres = np.column_stack((points, labels)), np.column_stack((centres, range(len(centres))))
        titles.append("cluster")
    elif len(names) > 2:
        mean = points.mean(axis=0)
        directions = np.linalg.svd(np.vstack((points, mean)) - mean, full_matrices=False).Vh[:2].T
        points, centres = (points - mean) @ directions, (centres - mean) @ directions
        titles = ["first principal component", "second principal component"]
    figure, axes = look.subplots(height=5.5)
    for shade, colour in enumerate(look.COLOURS):
        mine = points[labels % len(look.COLOURS) == shade]
        axes.plot(*mine.T, ".", color=colour, alpha=0.6, markeredgewidth=0, markersize=6)
    axes.plot(*centres[:_MOST_CENTRES].T, "+", color=look.INK, markersize=7)
    for label in named:
        axes.annotate(str(label), centres[label], (4, 3), textcoords="offset points", weight="bold")
    axes.set(xlabel=titles[0], ylabel=titles[1])
    return figure


def heat_map(deviations: np.ndarray, names: Sequence[str], clusters: np.ndarray) -> Figure:
    """`deviations` is [columns, clusters]."""
    figure, axes = look.subplots(height=max(1.8, 0.9 + 0.22 * len(names)))
    mesh = axes.pcolormesh(deviations, cmap="RdBu_r", norm=CenteredNorm(), edgecolors="white", linewidth=0.5)
    axes.set_xticks(np.arange(len(clusters)) + 0.5, list(map(str, clusters)))
    axes.set_yticks(np.arange(len(names)) + 0.5, [for_figure(name, 38) for name in names])
    axes.tick_params(length=0, labelsize=8)
    axes.set(xlabel="cluster", ylim=(len(names), 0), frame_on=False)
    axes.grid(False)
    figure.colorbar(mesh, pad=0.02, aspect=12).outline.set(visible=False)
    return figure


def convergence(series: dict[str, np.ndarray]) -> Figure:
    figure, panels = look.subplots(1, len(series), height=2.4)
    for axes, (title, values) in zip(panels, series.items(), strict=True):
        axes.plot(range(1, len(values) + 1), values, marker="o" if len(values) <= 40 else "", clip_on=False)
        axes.set(title=title, xlabel="labelling")
        look.whole_numbers(axes.xaxis)
        if values.dtype.kind == "i":
            axes.set_yscale("symlog", linthresh=1)
            axes.minorticks_off()
            look.plain_numbers(axes.yaxis)
        axes.set_ylim(bottom=0)
    return figure
