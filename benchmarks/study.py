"""The study's projection against the measured time on 2 ranks. The goal is an error within 15%.

It is traced twice: with a core for each rank, and with both on one core, as in an oversubscribed study.
"""

import os
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import command_cost, launcher, print_table
from mpiclope.study.analysis import analyse
from mpiclope.study.record import load_study

GRID = ["study", "--series", "published,strong", "--letters", "2000", "--ranks", "2"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        free, squeezed = Path(folder, "free.h5"), Path(folder, "squeezed.h5")
        command_cost(*GRID, "-o", free)
        # taskset goes inside the launcher, which may bind ranks as it likes.
        one_core = Path(folder, "one-core")
        core = min(os.sched_getaffinity(0))
        one_core.write_text(f'exec {shlex.quote(launcher(2)[0])} -n "$2" taskset -c {core} "${{@:3}}"\n')
        command_cost(*GRID, "-o", squeezed, "--launcher", shlex.join(["bash", str(one_core)]))
        study = load_study(free)
        shared = analyse(replace(load_study(squeezed), costs=study.costs))

    rows = []
    for point, scaling in analyse(study).items():
        if point.ranks == 2:
            case, seconds = point.case, scaling.wall.median
            errors = (f"{s.projection.median / seconds - 1:+.1%}" for s in (scaling, shared[point]))
            rows.append([case.data, case.rows, case.window or "default", seconds, *errors])
    print_table(["Input", "Rows", "Window", "Measured, s", "Error, traced on 2 cores", "On 1 core"], rows)


if __name__ == "__main__":
    main()
