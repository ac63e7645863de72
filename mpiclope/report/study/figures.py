"""The study's figures. What is projected is always dashed and hollow, and what is measured never is."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, PercentFormatter

from mpiclope.core.text import counted, for_figure
from mpiclope.report import look
from mpiclope.report.study.analysis import MAIN_PHASES, Scaling, Spread
from mpiclope.report.timings import PHASE_COLOURS

Curves = Mapping[str, Sequence[Scaling]]  # by name, in rising order of ranks
Charts = Mapping[str, Curves]  # by title, the curves that are drawn together

_MEASURED: dict[str, Any] = {"marker": "o", "linestyle": "-"}
_PROJECTED: dict[str, Any] = {"marker": "o", "linestyle": "--", "markerfacecolor": "white"}
_CROWDED: dict[str, Any] = {"marker": "x", "linestyle": "none"}
_IDEAL: dict[str, Any] = {"color": look.MUTED, "linestyle": ":", "linewidth": 1}


class Panel(NamedTuple):
    title: str
    value: Callable[[Scaling], Spread | None]
    scale: Literal["time", "speed-up", "ideally all", "ideally none"]  # the last two are percentages


TIME = Panel("Time, s", lambda scaling: scaling.seconds, "time")
SPEED_UP = Panel("Speed-up", lambda scaling: scaling.speed_up, "speed-up")
EFFICIENCY = Panel("Efficiency", lambda scaling: scaling.efficiency, "ideally all")
SERIAL_FRACTION = Panel("Karp-Flatt serial fraction", lambda scaling: scaling.serial_fraction, "ideally none")
BALANCE = Panel("Load balance", lambda scaling: scaling.balance, "ideally all")


def over_ranks(charts: Charts, panels: Sequence[Panel]) -> Figure:
    """A row of panels for each chart. Curves of the same name have the same colour in every row."""
    figure, rows = look.subplots(len(charts), len(panels), height=0.8 + 2.6 * len(charts), squeeze=False)
    everything = [scaling for curves in charts.values() for curve in curves.values() for scaling in curve]
    ranks = sorted({scaling.point.ranks for scaling in everything})
    names = dict.fromkeys(name for curves in charts.values() for name in curves)
    colours = dict(zip(names, cycle(look.COLOURS)))
    for row, (title, curves) in zip(rows, charts.items(), strict=True):
        for axes, panel in zip(row, panels, strict=True):
            for name, curve in curves.items():
                _draw_curve(axes, curve, panel, colours[name])
            axes.set_xscale("log", base=2)
            axes.set_xticks(ranks, map(str, ranks))
            axes.set(title=panel.title, xlabel="ranks", xlim=(ranks[0] / 1.2, ranks[-1] * 1.2))
            _set_scale(axes, panel.scale, ranks)
        row[0].set_title(f"{for_figure(title, 48)}\n{panels[0].title}")

    lines = {name: {"color": colour, "linewidth": 3} for name, colour in colours.items()}
    figure.legend(handles=_keys(lines), loc="outside upper left", ncols=5)
    styles = {"measured": _MEASURED}
    if any(scaling.projected for scaling in everything):
        styles["projection"] = _PROJECTED
        if TIME in panels:
            styles["wall time with more ranks than cores"] = _CROWDED
    figure.legend(
        handles=_keys(styles | {"ideal": _IDEAL}), loc="outside lower left", ncols=4, handlelength=3
    )
    return figure


def _keys(styles: Mapping[str, dict[str, Any]]) -> list[Line2D]:
    black: dict[str, Any] = {"color": look.INK}
    return [Line2D([], [], label=label, **black | style) for label, style in styles.items()]


def _draw_curve(axes: Any, curve: Sequence[Scaling], panel: Panel, colour: str) -> None:
    shown = [(scaling, value) for scaling in curve if (value := panel.value(scaling))]
    for (left, start), (right, end) in pairwise(shown):
        style = _PROJECTED if left.projected or right.projected else _MEASURED
        ranks = left.point.ranks, right.point.ranks
        axes.plot(ranks, (start.median, end.median), color=colour, **style | {"marker": None})
    for scaling, value in shown:
        axes.vlines(scaling.point.ranks, value.least, value.most, color=colour, linewidth=1)
        style = _PROJECTED if scaling.projected else _MEASURED
        axes.plot(scaling.point.ranks, value.median, color=colour, **style)
    if panel is TIME:
        crowded = [scaling for scaling in curve if scaling.projected]
        axes.plot(
            [s.point.ranks for s in crowded], [s.wall.median for s in crowded], color=colour, **_CROWDED
        )


def _set_scale(axes: Any, scale: str, ranks: Sequence[int]) -> None:
    if scale == "time":
        axes.set_yscale("log")
        least, most = axes.get_ylim()
        if most < 100 * least:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        look.plain_numbers(axes.yaxis)
    elif scale == "speed-up":
        axes.plot(ranks, ranks, **_IDEAL)
        axes.set_yscale("log", base=2)
        look.plain_numbers(axes.yaxis)
    else:
        axes.axhline(1 if scale == "ideally all" else 0, **_IDEAL)
        least, most = axes.get_ylim()
        axes.set_ylim(min(0, least), max(0.01, 1.04 * most))
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def time_surfaces(surfaces: Charts) -> Figure:
    """One surface for each title, with one curve for each input size."""
    figure, row = look.subplots(1, len(surfaces), height=4.4, squeeze=False, subplot_kw={"projection": "3d"})
    for axes, (title, curves) in zip(row[0], surfaces.items(), strict=True):
        timed = [scaling for curve in curves.values() for scaling in curve if scaling.seconds]
        sizes, ranks = sorted({s.point.case.rows for s in timed}), sorted({s.point.ranks for s in timed})
        y, x = np.meshgrid(sizes, np.log2(ranks), indexing="ij")
        seconds, projected = np.full(x.shape, np.nan), np.zeros(x.shape, bool)
        for scaling in timed:
            place = sizes.index(scaling.point.case.rows), ranks.index(scaling.point.ranks)
            seconds[place], projected[place] = scaling.seconds and scaling.seconds.median, scaling.projected
        measured = np.where(projected, np.nan, seconds)
        if projected.any():
            axes.plot_wireframe(x, y, seconds, color=look.MUTED, linestyle="--", linewidth=0.7)
            hollow = _PROJECTED | {"linestyle": "none"}
            axes.plot(x[projected], y[projected], seconds[projected], color=look.MUTED, **hollow)
        if timed:
            axes.plot_surface(x, y, measured, color=look.COLOURS[5], edgecolor=look.COLOURS[0], alpha=0.7)
            axes.plot(x.ravel(), y.ravel(), measured.ravel(), "o", color=look.COLOURS[0])
        axes.set_xticks(np.log2(ranks), map(str, ranks))
        axes.set_yticks(sizes)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda rows, _: f"{rows:,.0f}"))
        axes.set(title=title, xlabel="ranks")
        axes.set_zlim(bottom=0)
        axes.set_ylabel("transactions", labelpad=8)
        axes.set_zlabel("seconds", labelpad=8)
        axes.set_box_aspect(None, zoom=0.88)
        axes.view_init(elev=22, azim=-55)
    return figure


def phases_by_rank(charts: Charts) -> Figure:
    """A row for each curve, a panel for each of its points, and a bar for each rank."""
    curves = {(title, name): curve for title, chart in charts.items() for name, curve in chart.items()}
    ranks = sorted({scaling.point.ranks for curve in curves.values() for scaling in curve})
    figure, rows = look.subplots(
        len(curves),
        len(ranks),
        height=0.5 + 1.8 * len(curves),
        squeeze=False,
        width_ratios=np.sqrt(ranks),
    )
    for row, ((title, name), curve) in zip(rows, curves.items(), strict=True):
        row[0].set_ylabel(f"{for_figure(title, 48)}, {name}, seconds".replace(", ", "\n"))
        for axes in row:
            axes.grid(False, axis="x")
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        for scaling in curve:
            count = scaling.point.ranks
            axes, bottom = row[ranks.index(count)], np.zeros(count)
            for phase, seconds in scaling.phase_seconds.items():
                style = {"color": PHASE_COLOURS[phase], "alpha": 0.4 if scaling.projected else 1}
                axes.bar(range(count), seconds, bottom=bottom, **style)
                bottom += seconds
            remarks = ["oversubscribed"] * scaling.projected + [f"{scaling.idle_ranks} idle"] * bool(
                scaling.idle_ranks
            )
            axes.set_title("\n".join([f"{count} rank{'s' * (count > 1)}", ", ".join(remarks)]), fontsize=8)
            axes.set_xlim(-0.6, count - 0.4)
    keys = [Patch(color=PHASE_COLOURS[phase], label=phase) for phase in (*MAIN_PHASES, "other")]
    figure.legend(handles=keys, loc="outside upper left", ncols=len(keys), handlelength=1)
    return figure


def command_bars(curve: Sequence[Scaling]) -> Figure:
    """A bar for each rank count, cut into the parts of the command."""
    figure, axes = look.subplots(height=1.1 + 0.36 * len(curve))
    colours = [PHASE_COLOURS[phase] for phase in ("read", "score", "write", "other")]
    for scaling in curve:
        name, seconds = counted(scaling.point.ranks, "rank"), np.array([*scaling.command_seconds.values()])
        name += ", oversubscribed" * scaling.projected
        alpha = 0.4 if scaling.projected else 1
        axes.barh([name] * len(seconds), seconds, left=seconds.cumsum() - seconds, color=colours, alpha=alpha)
    axes.set(xlabel="seconds", ylim=(len(curve) - 0.4, -0.6))
    axes.grid(False, axis="y")
    keys = [
        Patch(color=colour, label=part)
        for part, colour in zip(curve[0].command_seconds, colours, strict=True)
    ]
    figure.legend(handles=keys, loc="outside upper left", ncols=len(keys), handlelength=1)
    return figure
