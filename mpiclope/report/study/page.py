"""The page of a scalability study."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from mpiclope.options.study import LETTERS_REPULSION, Case, Point
from mpiclope.records.study import Study, load_study
from mpiclope.report import look
from mpiclope.report.page import Page
from mpiclope.report.study import figures, tables
from mpiclope.report.study.analysis import PROJECTION_TOLERANCE, Scaling, analyse, weak_efficiency

Scalings = Mapping[Point, Scaling]

_CURVES = (figures.TIME, figures.SPEED_UP, figures.EFFICIENCY)
_SPREAD = "Markers are medians. A bar spans the repeats, or for a ratio the widest pair of them."


@look.applied()
def page(path: Path) -> Page:
    study = load_study(path)
    scalings = analyse(study)
    page = Page("CLOPE scalability study", path.name)
    _add_summary(page, study, scalings)
    for add in (
        _add_command,
        _add_strong,
        _add_weak,
        _add_published,
        _add_limits,
        _add_projection,
        _add_records,
    ):
        add(page, study, scalings)
    return page


def _add_summary(page: Page, study: Study, scalings: Scalings) -> None:
    real = [s for s in scalings.values() if not s.projected and s.point.ranks > 1 and s.speed_up]
    best = max(real, key=lambda s: s.speed_up or (), default=None)
    compared = any(point.ranks > 1 and s.one_rank for point, s in scalings.items())
    page.headline(
        {
            "Points finished": f"{len(scalings)} of {len(study.grid.points())}",
            "Physical cores": max((s.measurement.cores for s in scalings.values()), default=None),
            "Best measured speed-up": best
            and best.speed_up
            and f"{best.speed_up.median:.2f} on {best.point.ranks} ranks",
            "Labels across ranks": "differ" if study.disagreements() else "identical" if compared else None,
        }
    )
    for case in study.disagreements():
        page.warning(f"The study failed: labels differ between runs on {_input_name(study, case)}.")
    for error in dict.fromkeys(study.failed.values()):
        names = ", ".join(point.name for point in study.failed if study.failed[point] == error)
        page.warning(f"Failed: {names}. {' '.join(error.split())}")
    if pending := study.pending():
        page.warning(
            f"The study was cut short, with {len(pending)} points to go. The same command continues it."
        )
    if crowded := sorted({s.point.ranks for s in scalings.values() if s.projected}):
        instead = "Dashed lines and hollow markers are projections, not measurements." if study.costs else ""
        page.warning(
            f"At {', '.join(map(str, crowded))} ranks there were more ranks than cores, "
            f"so the wall times there give no speed-up. {instead}"
        )
    page.paragraph(
        "Except for the whole command, times are of the clustering alone, with no reading, compiling or "
        "writing. Speed-up is relative to one rank on the same input. "
        "A way is what is dealt across ranks, rows or clusters, and both are "
        "compared with the same plain run, in which the root works alone. An idle rank held no cluster: "
        "by default an input too small to deal stays on rank 0."
    )


def _add_command(page: Page, study: Study, scalings: Scalings) -> None:
    for case, curve in _curves(study, scalings, study.grid.command()).items():
        page.section(
            "The whole command",
            f"What a user waits for: mpiclope fit on {case.rows:,} rows at r = {case.repulsion:g}, from its "
            "launch until the run and the labels are written. Each rank has one thread.",
        )
        caption = "The median repeat. Pale bars include waiting for a turn on a core, and have no projection."
        page.figure("command", figures.command_bars(curve), caption)
        page.table("command", tables.command_table(curve), "Parts are in seconds.")


def _add_strong(page: Page, study: Study, scalings: Scalings) -> None:
    if charts := _by_input(study, scalings, study.grid.strong()):
        page.section("Strong scaling", "The same input on more and more ranks.")
        page.figure("strong", figures.over_ranks(charts, _CURVES), _SPREAD)
        page.table("strong", tables.strong_table(study.grid, _side_by_side(charts)))


def _add_weak(page: Page, study: Study, scalings: Scalings) -> None:
    charts: dict[str, dict[str, list[Scaling]]] = {}
    for case, points in study.grid.weak().items():
        if points[0] in scalings:
            title = f"{tables.data_name(study.grid, case)}, {points[0].case.rows:,} rows a rank"
            charts.setdefault(title, {})[_curve_name(case)] = _finished(scalings, points)
    if charts:
        page.section(
            "Weak scaling",
            "Rows grow with the ranks, and weak efficiency is the first point's time over each point's. "
            "Where the groups are fixed, so is the work for each row, and the ideal time is a flat line. "
            "In other data more rows make more clusters and passes, so the work grows faster than the ranks. "
            "The speed-up, relative to one rank on the same rows, leaves that out.",
        )
        firsts = {s.point: curve[0] for chart in charts.values() for curve in chart.values() for s in curve}
        efficiency = figures.Panel(
            "Weak efficiency", lambda s: weak_efficiency(s, firsts[s.point]), "ideally all"
        )
        page.figure("weak", figures.over_ranks(charts, (figures.TIME, figures.SPEED_UP, efficiency)), _SPREAD)
        page.table("weak", tables.weak_table(study.grid, _side_by_side(charts), efficiency.value))


def _add_published(page: Page, study: Study, scalings: Scalings) -> None:
    schemes = {"window-1": ("Window of 1", 1), "default": ("Default window", None)}
    surfaces: dict[str, figures.Curves] = {}
    for name, (title, window) in schemes.items():
        cases = [case for case in study.grid.published() if case.window == window]
        if curves := _curves(study, scalings, cases):
            if not surfaces:
                page.section(
                    "The published grid",
                    f"Transactions of five Latin letters at r = {LETTERS_REPULSION:g}. A window of 1 is the "
                    "published scheme, with one Allreduce for each transaction, and its speed-up is relative "
                    "to that scheme on one rank. The default deals the work only where that pays.",
                )
            surfaces[title] = {f"{case.rows:,} rows": curve for case, curve in curves.items()}
            page.figure(f"published-{name}", figures.over_ranks({title: surfaces[title]}, _CURVES), _SPREAD)
    if surfaces:
        caption = "Time over size and ranks. The solid part is measured, and any dashed part is a projection."
        page.figure("surface", figures.time_surfaces(surfaces), caption)
        rows = (s for chart in surfaces.values() for curve in chart.values() for s in curve)
        page.table("published", tables.strong_table(study.grid, rows))


def _add_limits(page: Page, study: Study, scalings: Scalings) -> None:
    largest = [case for case in study.grid.published() if case.rows == max(study.grid.letters)]
    if charts := _by_input(study, scalings, study.grid.strong() + largest):
        page.section("Where the time goes")
        page.figure(
            "phases",
            figures.phases_by_rank(charts),
            "Wall time of each rank in the median repeat. Pale bars include waiting for a turn on a core.",
        )
        page.figure(
            "limits",
            figures.over_ranks(charts, (figures.SERIAL_FRACTION, figures.BALANCE)),
            "A serial fraction that rises with the ranks points to communication, and a level one to work "
            "that is not divided. Above 100%, more ranks are slower than one. "
            "Load balance is the mean rank's CPU time outside collectives, over the busiest rank's.",
        )


def _add_projection(page: Page, study: Study, scalings: Scalings) -> None:
    if not study.costs:
        if any(s.projected for s in scalings.values()):
            page.section("No projection", "It needs the cost of collectives on two ranks with a core each.")
        return
    page.section(
        "The projection",
        "A round is the work between two collectives. The projection adds up the CPU time of each round's "
        "slowest rank, from a replay in which no rank waits, and the cost of each collective as timed on "
        f"ranks that had a core each. Past {max(study.costs)} ranks it takes latency, broadcasts and "
        "reductions to grow with log2 of the ranks P, and the transfer of a message that is gathered or "
        "dealt to grow with (P - 1) / P. It knows nothing of another machine's network or memory bandwidth.",
    )
    errors = {point: error for point, s in scalings.items() if (error := s.projection_error) is not None}
    if errors:
        within = sum(abs(error) <= PROJECTION_TOLERANCE for error in errors.values())
        (page.paragraph if within == len(errors) else page.warning)(
            f"Where ranks had a core each, the projection is within {PROJECTION_TOLERANCE:.0%} of the "
            f"measured time at {within} of {len(errors)} points. "
            f"The worst error is {max(errors.values(), key=abs):+.1%}."
        )
        table = tables.projection_table(study.grid, (scalings[point] for point in errors))
        page.table("projection", table, "The projection comes from another run than the measured times.")


def _add_records(page: Page, study: Study, scalings: Scalings) -> None:
    page.section("Records")
    found: dict[str, dict[str, None]] = {}
    for s in scalings.values():
        execution = s.measurement.execution
        facts = [*s.measurement.environment.items(), *execution.versions.items()]
        facts += [*(("hosts", host) for host in execution.hosts), ("date", execution.finished[:10])]
        for name, value in facts:
            found.setdefault(name, {})[value] = None
    page.facts(
        {"command": " ".join(["mpiclope study", *study.grid.options()])}
        | {name: ", ".join(values) for name, values in found.items()}
    )
    page.table("points", tables.points_table(study, scalings), "Every point of the grid.", most=20)
    if scalings:
        page.table(
            "ranks", tables.ranks_table(study.grid, scalings.values()), "Seconds on every rank.", most=10
        )


def _finished(scalings: Scalings, points: Iterable[Point]) -> list[Scaling]:
    return [scalings[point] for point in points if point in scalings]


def _curves(study: Study, scalings: Scalings, cases: Iterable[Case]) -> dict[Case, list[Scaling]]:
    """The finished points of each case that has any."""
    return {case: curve for case in cases if (curve := _finished(scalings, map(case.on, study.grid.ranks)))}


def _by_input(study: Study, scalings: Scalings, cases: Iterable[Case]) -> figures.Charts:
    charts: dict[str, dict[str, list[Scaling]]] = {}
    for case, curve in _curves(study, scalings, cases).items():
        charts.setdefault(_input_name(study, case), {})[_curve_name(case)] = curve
    return charts


def _input_name(study: Study, case: Case) -> str:
    return f"{tables.data_name(study.grid, case)}, {case.rows:,} rows"


def _curve_name(case: Case) -> str:
    way = [] if case.distribute == "auto" else [f"by {case.distribute}"]
    return ", ".join(way + [f"window {case.window}"] * bool(case.window)) or "default"


def _side_by_side(charts: figures.Charts) -> list[Scaling]:
    """Each chart's points once, by rank count, so that the ways are on neighbouring lines of a table."""
    by_chart = ({s.point: s for curve in chart.values() for s in curve} for chart in charts.values())
    return [s for points in by_chart for s in sorted(points.values(), key=lambda s: s.point.ranks)]
