"""The study's projection against the measured time on 2 ranks. The goal is an error within 15%."""

import tempfile
from pathlib import Path

from benchmarks.timing import command_cost, print_table
from mpiclope.records.study import load_study
from mpiclope.report.study.analysis import analyse


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.h5")
        command_cost("study", "--series", "published,strong", "--letters", 2000, "--ranks", 2, "-o", path)
        scalings = analyse(load_study(path))
    print_table(
        ["Input", "Rows", "Window", "Way", "1 rank, s", "2 ranks, s", "Projected, s", "Error"],
        (
            [
                *(case.data, case.rows, case.window or "default", scaling.measurement.way),
                *(scaling.one_rank.median, scaling.wall.median, scaling.projection.median),
                f"{scaling.projection_error:+.1%}",
            ]
            for (case, ranks), scaling in scalings.items()
            if ranks == 2
        ),
    )


if __name__ == "__main__":
    main()
