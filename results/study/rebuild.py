"""Rebuilds this folder by submitting the study to Slurm with the scripts in slurm/.

    python results/study/rebuild.py [--cluster SCRIPT] [STUDY_OPTION...]

SCRIPT, if given, runs a Slurm of its own: it takes `start`, `exec COMMAND...` and `stop`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mpiclope.records.study import load_study
from mpiclope.report.study.analysis import analyse
from mpiclope.report.study.page import page

HERE = Path(__file__).resolve().parent
README = """# Scalability study

`study.h5` is a [study](../../docs/study.md) that `slurm/submit.sh` ran under Slurm.
`mpiclope report study.h5` gives its whole page, whose tables are here as CSV. This rewrites the folder:

```console
python results/study/rebuild.py{options}
```

Hardware: {processor}, {cores} physical cores. {mpi}, Python {python}.

Only rank counts up to {cores} are measured. **Dashed lines and hollow markers are projections.**
On 2 ranks, the projection's error against the measured time runs from {least:+.0%} to {most:+.0%}
(`projection.csv`).

## The whole command

```text
{command}
```

![The whole command by phase](command.svg)

## Strong scaling

Each input runs by rows and by clusters, and both are compared with the same plain run on one rank.

```text
{strong}
```

![Strong scaling](strong.svg)
![Serial fraction and load balance](limits.svg)
![Time by phase and rank](phases.svg)

## Weak scaling

The groups are fixed, so the ideal time is a flat line.

![Weak scaling](weak.svg)

## The published grid

With a window of 1, and then with the default:

![A window of 1](published-window-1.svg)
![The default window](published-default.svg)
![Time over size and ranks](surface.svg)
"""


def run_study(inside: list[str], options: list[str], folder: Path) -> None:
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    said = subprocess.check_output(
        [*inside, HERE.parents[1] / "slurm/submit.sh", "study", *options], cwd=folder, text=True
    )
    print(said, end="", flush=True)
    while subprocess.check_output(
        [*inside, "squeue", "--me", "--noheader", "--name=mpiclope-study,mpiclope-report"]
    ):
        time.sleep(5)  # rarely, since squeue shares the cores that are being timed
    print(*(log.read_text() for log in folder.glob("slurm-*.out")), sep="\n")


def publish(path: Path, options: list[str]) -> None:
    study = load_study(path)
    if study.failed or study.pending() or study.disagreements():
        sys.exit("the study did not pass, so the results are left as they were")
    report = page(path)
    shutil.copyfile(path, HERE / "study.h5")
    report.export(HERE, formats=("svg",))
    widest = max(study.measured.values(), key=lambda measurement: measurement.cores)
    errors = [s.projection_error for point, s in analyse(study).items() if point.ranks == 2 and s.projection]
    text = README.format(
        **widest.environment,
        **widest.execution.versions,
        options="".join(f" {word}" for word in options),
        cores=widest.cores,
        least=min(errors),
        most=max(errors),
        command="\n".join(report.tables["command"].lines()),
        strong="\n".join(report.tables["strong"].lines()),
    )
    (HERE / "README.md").write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--cluster", type=Path, metavar="SCRIPT")
    args, options = parser.parse_known_args()
    cluster = [str(args.cluster.resolve())] if args.cluster else []
    with tempfile.TemporaryDirectory(prefix=".rebuild-", dir=HERE) as folder:  # compute nodes must see it
        if cluster:
            subprocess.run([*cluster, "start"], check=True)
        try:
            run_study(cluster and [*cluster, "exec"], options, Path(folder))
        finally:
            if cluster:
                subprocess.run([*cluster, "stop"], check=True)
        publish(Path(folder, "study.h5"), options)


if __name__ == "__main__":
    main()
