"""The part of a page that says where a job ran and what each rank spent."""

import numpy as np
from matplotlib.figure import Figure

from mpiclope.records.execution import Execution
from mpiclope.report import look
from mpiclope.report.page import Page
from mpiclope.report.table import ReportTable

MOST_RANKS = 32
_PHASES = ("score", "wait", "commit", "read", "prepare", "write", "checkpoint")
PHASE_COLOURS = dict(zip(_PHASES, look.COLOURS, strict=False), other=look.PALE)


def add_timings(
    page: Page, execution: Execution, fit_seconds: float = 0, extra: dict[str, list[int]] | None = None
) -> None:
    """`extra` holds more columns, with one element a rank."""
    page.section("Timings", f"Clustering alone took {fit_seconds:.3g} s." if fit_seconds else "")
    if execution.n_ranks > execution.n_cores:
        page.warning(
            f"{execution.n_ranks} ranks took turns on {execution.n_cores} cores, "
            "so these times say nothing about scaling."
        )
    seconds = {phase: times for phase, times in execution.seconds.items() if times.any()}
    if execution.n_ranks > 1:
        # A first run's compiling would dwarf all the rest.
        drawn = {phase: times for phase, times in seconds.items() if phase != "compile"}
        page.figure(
            "timings", _phase_bars(drawn, execution.n_ranks), "Wall time by phase, without compiling."
        )
    columns = {
        "Rank": range(execution.n_ranks),
        "Host": execution.hosts,
        **seconds,
        "Collectives": sum(execution.collectives.values(), np.zeros(execution.n_ranks, int)),
        "Peak MB": execution.peak_bytes // 2**20,
        **(extra or {}),
    }
    table = ReportTable.of_columns(columns, dict.fromkeys(seconds, ",.3f"))
    page.table("timings", table, "Phases are in seconds.", MOST_RANKS)


def _phase_bars(seconds: dict[str, np.ndarray], n_ranks: int) -> Figure:
    ranks = np.unique(np.linspace(0, n_ranks - 1, MOST_RANKS).round().astype(int))
    figure, axes = look.subplots(height=0.95 + 0.24 * len(ranks))
    names, left = [f"rank {rank}" for rank in ranks], np.zeros(len(ranks))
    for phase, times in seconds.items():
        axes.barh(names, times[ranks], left=left, label=phase, color=PHASE_COLOURS.get(phase, look.MUTED))
        left += times[ranks]
    axes.set(xlabel="seconds", ylim=(len(ranks) - 0.4, -0.6))
    axes.grid(False, axis="y")
    figure.legend(loc="outside upper left", ncols=len(seconds), handlelength=1, columnspacing=1.5)
    return figure
