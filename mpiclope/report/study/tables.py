"""The study's tables. A projected figure is never in the same column as a measured one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from mpiclope.options.study import COMMAND, OWN_INPUT, Case, Grid, Point
from mpiclope.records.study import Study
from mpiclope.report.study.analysis import Scaling, Spread
from mpiclope.report.table import ReportTable

_FORMATS = {"Error": "+.1%"} | dict.fromkeys(
    ("Efficiency", "Projected efficiency", "Weak efficiency", "Projected weak efficiency", "Balance"), ".0%"
)
_DATA_NAMES = {"tall": "tall table", "census": "census-like table", "fixed": "fixed-groups table"}


def data_name(grid: Grid, case: Case) -> str:
    if case.data == COMMAND:
        return f"whole command on {grid.own_name or 'a census-like CSV'}"
    return grid.own_name if case.data == OWN_INPUT else _DATA_NAMES.get(case.data, case.data)


def strong_table(grid: Grid, scalings: Iterable[Scaling]) -> ReportTable:
    return _table(_scaling_row(grid, s, {"Efficiency": s.efficiency}) for s in scalings)


def weak_table(
    grid: Grid, scalings: Iterable[Scaling], efficiency: Callable[[Scaling], Spread | None]
) -> ReportTable:
    return _table(_scaling_row(grid, s, {"Weak efficiency": efficiency(s)}) for s in scalings)


def command_table(scalings: Iterable[Scaling]) -> ReportTable:
    return _table(
        {
            "Ranks": s.point.ranks,
            "State": "oversubscribed" if s.projected else "measured",
            "Wall seconds": s.wall.median,
            "Speed-up": _median(s.speed_up),
            **s.command_seconds,
            "Peak MB a rank": int(s.measurement.execution.peak_bytes.max()) >> 20,
        }
        for s in scalings
    )


def _scaling_row(grid: Grid, s: Scaling, efficiency: dict[str, Spread | None]) -> dict[str, Any]:
    figures = _measured_or_projected(s, {"Seconds": s.seconds, "Speed-up": s.speed_up, **efficiency})
    return _identity(grid, s.point, s.measurement.way) | {"Idle ranks": s.idle_ranks} | figures


def projection_table(grid: Grid, scalings: Iterable[Scaling]) -> ReportTable:
    return _table(
        _identity(grid, s.point, s.measurement.way)
        | {"Seconds": s.wall.median, "Projected seconds": _median(s.projection), "Error": s.projection_error}
        for s in scalings
    )


def points_table(study: Study, scalings: Mapping[Point, Scaling]) -> ReportTable:
    """Every point of the grid, whatever became of it, with the range of every figure."""
    rows = []
    for point in study.grid.points():
        s = scalings.get(point)
        row = _identity(study.grid, point, s.measurement.way if s else None)
        row |= {
            "Distribute": point.case.distribute,
            "State": "failed" if point in study.failed else "pending",
        }
        if s:
            row |= {
                "State": "oversubscribed" if s.projected else "measured",
                "Cores": s.measurement.cores,
                "Idle ranks": s.idle_ranks,
                "Clusters": s.measurement.n_clusters,
                "Passes": s.measurement.passes,
                "Repeats": len(s.measurement.seconds),
                **dict(zip(("Wall seconds", "Fastest", "Slowest"), s.wall, strict=True)),
                "Balance": None if point.is_command else s.balance.median,
            }
            ratios = {
                "Speed-up": s.speed_up,
                "Efficiency": s.efficiency,
                "Serial fraction": s.serial_fraction,
            }
            row |= _measured_or_projected(s, ratios) | {"Projected seconds": _median(s.projection)}
        rows.append(row)
    return _table(rows)


def ranks_table(grid: Grid, scalings: Iterable[Scaling]) -> ReportTable:
    rows = []
    for s in scalings:
        work = s.measurement.work_seconds
        columns = {
            "Host": s.measurement.execution.hosts,
            "Clusters held": s.measurement.clusters_held.tolist(),
            **{phase.capitalize(): seconds.tolist() for phase, seconds in s.phase_seconds.items()},
            "CPU outside collectives": np.median(work, axis=0).tolist()
            if len(work)
            else [None] * s.point.ranks,
        }
        for rank in range(s.point.ranks):
            row = _identity(grid, s.point, s.measurement.way) | {"Oversubscribed": s.projected, "Rank": rank}
            rows.append(row | {name: column[rank] for name, column in columns.items()})
    return _table(rows)


def _identity(grid: Grid, point: Point, way: str | None) -> dict[str, Any]:
    """`way` is the one that ran."""
    case, window = point.case, str(point.case.window or "default")
    return {
        "Input": data_name(grid, case),
        "Rows": case.rows,
        "Window": window,
        "Ranks": point.ranks,
        "Way": way,
    }


def _measured_or_projected(scaling: Scaling, figures: Mapping[str, Spread | None]) -> dict[str, float | None]:
    medians = {name: _median(figure) for name, figure in figures.items()}
    measured = {name: None if scaling.projected else value for name, value in medians.items()}
    return measured | {
        f"Projected {name.lower()}": value if scaling.projected else None for name, value in medians.items()
    }


def _median(figure: Spread | None) -> float | None:
    return figure.median if figure else None


def _table(records: Iterable[Mapping[str, Any]]) -> ReportTable:
    """A column that no row fills is left out."""
    rows = list(records)
    names = dict.fromkeys(name for row in rows for name in row)
    header = [name for name in names if any(row.get(name) is not None for row in rows)]
    return ReportTable(header, ([row.get(name) for name in header] for row in rows), _FORMATS)
